"""`outfit train-look`: from a parser and photos to its `look.safetensors`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from retrieval.datasets import Example, open_dataset
from retrieval.datasets.checks import checked
from retrieval.datasets.everyday import read_nothing_worn
from retrieval.datasets.shops import read_pairs
from retrieval.errors import OutfitError
from retrieval.parsing.look.heads import LOOK_FILE, LookHeads
from retrieval.parsing.parser import Parser
from retrieval.progress import SILENT, Progress
from retrieval.tags import UPPER_GARMENTS
from retrieval.training.look.fitting import TooFewGarmentsError, fit_projection, with_tags
from retrieval.training.look.photos import Masker
from retrieval.training.look.samples import collect_samples
from retrieval.training.look.targets import make_targets
from retrieval.training.look.views import Viewer
from retrieval.training.workspace import clear_workspace, open_workspace
from retrieval.tuning.folders import copy_model
from retrieval.tuning.metric import calibrate
from retrieval.tuning.pairs import pool_garments, stacked

_PHOTOS_PER_DRAWING = 4
_MOST_PHOTOS_UNASKED = 1500


@dataclass(frozen=True)
class LookRecipe:
    model: str
    data: tuple[Path, ...]
    nothing: tuple[Path, ...] = ()
    masks: str | None = None  # the model that masks photos which have none; by default, `model`
    calibrate: Path | None = None
    tags: bool = True
    share: float = 1.0


def train_look(recipe: LookRecipe, out: Path, progress: Progress = SILENT) -> LookHeads:
    """Write a copy of the model, with new heads, into `out`. It learns from `train` splits."""
    parser = Parser(recipe.model)
    if parser.config.format == 1:
        raise OutfitError(
            f"{recipe.model} is a model of the first release, whose graph gives no features. "
            f"Renew it first: outfit train DATA --from {recipe.model} --epochs 0.01 --out NEW"
        )
    datasets = [open_dataset(folder, labelled=False) for folder in recipe.data]
    datasets += map(read_nothing_worn, recipe.nothing)
    examples = [e for d in datasets for e in d.relabelled(parser.labels).required_split("train")]
    pairs = read_pairs(recipe.calibrate, "val") if recipe.calibrate else None
    masking = Parser(recipe.masks) if recipe.masks else parser
    if masking.labels != parser.labels:
        raise OutfitError(f"{recipe.masks} has other classes than {recipe.model}. Omit --masks.")
    work = open_workspace(out, asdict(recipe))
    examples = checked(_thinned(examples, recipe.share), progress)
    masker = Masker(masking, work / "masks", with_teacher=recipe.tags)
    heads = fit_heads(parser, masker, examples, work, progress)
    if pairs:
        heads = calibrated(heads, parser, *pairs, progress)
    copy_model(parser, heads, out)
    clear_workspace(work)
    return heads


def add_look_vectors(
    folder: Path, examples: Sequence[Example], work: Path, progress: Progress
) -> None:
    """Give a model just trained its look vectors, from its own photos and with no teacher."""
    parser = Parser(folder)
    examples = _thinned(examples, _MOST_PHOTOS_UNASKED / len(examples))
    try:
        heads = fit_heads(parser, Masker(parser, work / "masks"), examples, work, progress)
    except TooFewGarmentsError as error:
        return progress.note(f"The model has no look vectors. {error.message}")
    heads.save(folder / LOOK_FILE)
    progress.note("The model gives look vectors. For tags as well, see: outfit train-look --help")


def fit_heads(
    parser: Parser, masker: Masker, examples: Sequence[Example], work: Path, progress: Progress
) -> LookHeads:
    photos = masker.masked(examples, progress)
    drawings = len(photos) // _PHOTOS_PER_DRAWING * masker.with_teacher
    samples = collect_samples(parser, Viewer(photos, parser.labels), drawings, progress)
    heads, reduction = fit_projection(samples)
    if not masker.with_teacher:
        return heads
    (prompts := work / "prompts").mkdir(exist_ok=True)
    targets = make_targets(samples.rows, photos, parser.labels, prompts)
    return with_tags(heads, samples, reduction, targets, prompts, progress)


def calibrated(
    heads: LookHeads, parser: Parser, worn: list[Path], products: list[Path], progress: Progress
) -> LookHeads:
    """On real pairs, by each photo's largest upper garment."""

    def looks(paths: list[Path]) -> np.ndarray:
        photos = (
            pool_garments(parser, p) for p in progress.track(paths, "Calibrating", len(paths))
        )
        upper = [max(garments, key=lambda g: g.family in UPPER_GARMENTS) for garments in photos]
        return heads.apply(stacked(upper))[0]

    return heads.configured(calibration=calibrate(looks(worn), looks(products)))


def _thinned(examples: Sequence[Example], share: float) -> list[Example]:
    kept = np.diff(np.floor(np.arange(len(examples) + 1) * share)) > 0
    return [example for example, keep in zip(examples, kept, strict=True) if keep]
