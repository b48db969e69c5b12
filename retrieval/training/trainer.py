"""`outfit train`: from data sets to a model folder."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from retrieval.datasets import Dataset, Example, open_dataset
from retrieval.datasets.checks import checked
from retrieval.datasets.examples import UNCONFIRMED_SPLIT
from retrieval.errors import OutfitError
from retrieval.models.config import (
    CONFIG_FILE,
    PYRAMID,
    SIGLIP_BACKBONE,
    STAGES_FOLDER,
    ModelConfig,
    model_folder,
)
from retrieval.parsing.parser import Parser
from retrieval.progress import SILENT, Progress
from retrieval.taxonomy import CLASSES, MERGED_INTO, OUTFIT_CLASSES
from retrieval.training.calibration import calibrate
from retrieval.training.crf_fitting import fit_crf
from retrieval.training.data import FULL, MIDDLE, SMALL, TrainingData
from retrieval.training.export import read_weights, save_parser
from retrieval.training.loop import choose_device, fit
from retrieval.training.networks.backbones import TimmBackbone, input_size
from retrieval.training.networks.parser import CLASS_LAYERS, ParserNet
from retrieval.training.recipe import DEFAULT_BACKBONE, PAPER, PAPER_BACKBONE, Recipe
from retrieval.training.stages import Stage, plan_stages
from retrieval.training.validation import validate
from retrieval.training.workspace import clear_workspace, open_workspace

_MOST_VALIDATED = 300


def train(
    recipe: Recipe,
    out: Path,
    *,
    device: str = "auto",
    pretrained: bool = True,
    keep_work: bool = False,
    progress: Progress = SILENT,
) -> ModelConfig:
    """Train, or resume, and write the model into `out`. Only `train` splits are learned from."""
    target = choose_device(device)
    dataset = open_dataset(recipe.dataset)
    dataset = dataset.relabelled(CLASSES) if recipe.standard_classes else dataset
    config = _configure(recipe, dataset, out.resolve().name)
    teacher = _open_teacher(recipe, config)
    examples = checked(_training_examples(recipe, dataset), progress)
    held_out = checked(dataset.split("val")[:_MOST_VALIDATED], progress)
    outfits = np.array([dataset.outfit(e) for e in held_out]).reshape(-1, len(OUTFIT_CLASSES))
    earlier = model_folder(recipe.start_from) if recipe.start_from else None
    _network(config, earlier, pretrained)  # a bad backbone is refused before anything is written
    work = open_workspace(out, asdict(recipe) | {"photos": len(examples)})
    feed = TrainingData(recipe, config, examples, held_out, teacher, work, target, progress)

    def run(stage: Stage, start: Path | None, folder: Path, first_step: int) -> None:
        torch.manual_seed(recipe.seed)
        network = _network(stage.config, start, pretrained).to(target)
        if not (start and ModelConfig.load(start).gated):
            network.encoder.start_at(feed.class_frequencies())
        if stage.encoder_alone:
            network.requires_grad_(False).encoder.requires_grad_(True)

        def losses_at(step: int) -> dict[str, torch.Tensor]:
            if stage.encoder_alone:
                network.eval().encoder.train()
            # The last steps of a run that began small still alternate between two sizes.
            later = MIDDLE if stage.small_steps and step % 2 == 0 else FULL
            inputs, targets = feed.at(
                first_step + step, SMALL if step < stage.small_steps else later
            )
            return stage.lessons(network(*inputs), targets)

        folder.mkdir(parents=True, exist_ok=True)
        checkpoint = work / f"{stage.name}.safetensors"
        history = fit(
            network, losses_at, stage.schedule, checkpoint, folder / "loss.png", progress,
            lambda: validate(network, feed.unseen(), outfits),
        )  # fmt: skip
        calibrate(network, feed.plain, taught=teacher is not None)
        record = _public_record(recipe) | {"stage": stage.name, "photos": len(examples)}
        record |= asdict(stage.schedule) | {"last": history[-1]}
        network.config = replace(stage.config, training=record)
        save_parser(network, folder)
        if folder != out:
            checkpoint.unlink()

    *preparing, last = plan_stages(recipe, config, feed.epoch)
    steps = 0
    for stage in preparing:
        folder = out / STAGES_FOLDER / stage.name
        if not (folder / CONFIG_FILE).exists():  # it is written last
            run(stage, earlier, folder, steps)
        earlier, steps = folder, steps + stage.schedule.steps
    run(last, earlier, out, steps)
    config = ModelConfig.load(out)
    if masked := [example for example in held_out if example.read_mask]:
        config = replace(config, crf=fit_crf(Parser(out), masked, progress)._asdict())
        config.save(out)
    if not keep_work:
        clear_workspace(work)
    return config


def _configure(recipe: Recipe, dataset: Dataset, name: str) -> ModelConfig:
    paper, size = recipe.method == PAPER, recipe.size
    backbone = recipe.backbone or (PAPER_BACKBONE if paper else DEFAULT_BACKBONE)
    if paper and (recipe.start_from or recipe.teacher or backbone == SIGLIP_BACKBONE):
        raise OutfitError(
            "The paper's recipe starts from a timm backbone, untaught. "
            "Leave out --from, --teacher and --backbone siglip."
        )
    decoder, crf = "fcn-8s" if paper else PYRAMID, {}
    if recipe.start_from:
        earlier = ModelConfig.load(model_folder(recipe.start_from))
        if recipe.backbone not in (None, earlier.backbone):
            raise OutfitError(
                f"--from {recipe.start_from} fixes the backbone. Leave out --backbone."
            )
        backbone, size = earlier.backbone, recipe.size or earlier.input_size
        decoder, crf = earlier.decoder, earlier.crf
    on_tower = backbone == SIGLIP_BACKBONE
    if on_tower and recipe.teacher:
        raise OutfitError(
            "The SigLIP tower is frozen, so it cannot be taught. Leave out --teacher."
        )
    size = input_size(backbone, size, (400, 608) if paper else (192, 288))
    aspect = 0.42 if on_tower else 0.62
    return ModelConfig(
        name,
        dataset.labels,
        backbone,
        size,
        aspect,
        decoder=decoder,
        crf=crf,
        augments_masks=decoder == PYRAMID,
    )


def _open_teacher(recipe: Recipe, config: ModelConfig) -> Parser | None:
    teacher = Parser(recipe.teacher, alone=True) if recipe.teacher else None
    if teacher and teacher.labels != config.labels:
        raise OutfitError(
            f"The teacher {recipe.teacher} has other classes than {recipe.dataset}. "
            "Add --standard-classes, or train a teacher on this data set first."
        )
    return teacher


def _training_examples(recipe: Recipe, dataset: Dataset) -> list[Example]:
    examples = dataset.split(UNCONFIRMED_SPLIT) if recipe.unconfirmed else []
    examples = dataset.split("train") + examples if examples else dataset.required_split("train")
    for folder in recipe.extra:
        extra = open_dataset(folder, labelled=recipe.teacher is None)
        examples += extra.relabelled(dataset.labels).required_split("train")
    return examples


def _network(config: ModelConfig, start: Path | None, pretrained: bool) -> ParserNet:
    network = ParserNet(config, pretrained=pretrained and not start)
    if start:
        _inherit(network, start)
    if isinstance(network.backbone, TimmBackbone) and pretrained:
        network.backbone.freeze_up_to(8 if config.backbone.startswith("vgg") else 4)
    return network.to(memory_format=torch.channels_last)


def _inherit(network: ParserNet, folder: Path) -> None:
    """Take over a model's weights, matching classes by name. What is new starts afresh."""
    weights, earlier = read_weights(folder), ModelConfig.load(folder).labels
    names = [n if n in earlier else MERGED_INTO.get(n, n) for n in network.config.labels[1:]]
    pairs = [
        (0, 0),
        *((n, earlier.index(name)) for n, name in enumerate(names, 1) if name in earlier),
    ]
    new, old = (torch.tensor(side) for side in zip(*pairs, strict=True))
    for name, fresh in network.state_dict().items():
        if name not in weights:
            continue
        if name == "encoder.from_heat.weight":  # its columns are classes too, twice over
            blocks = weights[name].float().view(len(earlier), 2, -1)[old][..., old]
            fresh.view(len(fresh), 2, -1).transpose(1, 2)[new[:, None], new] = blocks.transpose(
                1, 2
            )
        elif name.startswith(CLASS_LAYERS):
            fresh[new] = weights[name][old].float()
        else:
            fresh.copy_(weights[name])


def _public_record(recipe: Recipe) -> dict[str, object]:
    """The recipe with folders by name only: a model gets shared, its author's paths should not."""
    named = {key: getattr(recipe, key) for key in ("dataset", "teacher", "start_from")}
    names = {key: Path(value).resolve().name for key, value in named.items() if value}
    return asdict(recipe) | names | {"extra": [folder.resolve().name for folder in recipe.extra]}
