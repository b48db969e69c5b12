"""`outfit attributes train`: one backbone, and a softmax for each of FashionAI's keys."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from retrieval.attributes.files import photo_of, read_labels
from retrieval.attributes.keys import VALUES, output_labels, output_spans
from retrieval.attributes.scoring import score
from retrieval.datasets import Example
from retrieval.datasets.checks import checked
from retrieval.errors import OutfitError
from retrieval.models.config import ModelConfig
from retrieval.progress import SILENT, Progress
from retrieval.training.augmentation.views import Viewer, ViewMix
from retrieval.training.batches import Batch, Batcher, plain_views, random_views
from retrieval.training.export import save_model
from retrieval.training.loop import choose_device, fit
from retrieval.training.networks.backbones import backbone_type, build_backbone
from retrieval.training.networks.layers import conv_block
from retrieval.training.recipe import DEFAULT_BACKBONE
from retrieval.training.samples import SampleStore
from retrieval.training.workspace import PLOT_FILE, clear_workspace, open_workspace, public_record

_WIDTH = 128
_LETTERS = {"n": 0.0, "m": 0.5, "y": 1.0}  # as tags; a key without a label is NaN throughout
_MOST_VALIDATED = 500


@dataclass(frozen=True)
class AttributeRecipe:
    parts: tuple[Path, ...]
    val: Path | None = None
    backbone: str = DEFAULT_BACKBONE
    size: tuple[int, int] | None = None
    epochs: float = 10
    batch: int = 16
    rate: float = 1.5e-3
    views: float = 2
    seed: int = 0


class AttributeNet(nn.Module):
    """Each key attends to its own places, since a hem and a collar lie far apart."""

    def __init__(self, config: ModelConfig, *, pretrained: bool = False) -> None:
        super().__init__()
        self.spans = output_spans(config.labels)
        self.backbone = build_backbone(config.backbone, pretrained=pretrained)
        self._stride = max(self.backbone.channels)
        self.narrow = conv_block(self.backbone.channels[self._stride], _WIDTH)
        self.mix = conv_block(_WIDTH, _WIDTH, 3, groups=8)
        self.attention = nn.Conv2d(_WIDTH, len(self.spans), 1)
        self.heads = nn.ModuleList(nn.Linear(_WIDTH, len(VALUES[key])) for key in self.spans)
        channels = self.backbone.summary_channels
        self.overall = nn.Sequential(
            nn.BatchNorm1d(channels, affine=False),
            nn.Dropout(0.3),
            nn.Linear(channels, len(config.labels)),
        )

    def forward(self, *inputs: Tensor) -> Tensor:
        """(N, values): probabilities that add up to 1 within each key."""
        pyramid = self.backbone(*inputs)
        x = self.narrow(pyramid.levels[self._stride])
        x = x + self.mix(x)
        pooled = self.attention(x).flatten(2).softmax(2) @ x.flatten(2).transpose(1, 2)
        overall = self.overall(pyramid.summary) / 4
        logits = (
            head(pooled[:, number]) + overall[:, span]
            for number, (head, span) in enumerate(zip(self.heads, self.spans.values(), strict=True))
        )
        return torch.cat([part.softmax(1) for part in logits], 1)


def attribute_loss(probabilities: Tensor, tags: Tensor, spans: dict[str, slice]) -> Tensor:
    """The `y` competes with the `n`s only, so whatever goes to an `m` costs nothing."""
    losses = []
    for span in spans.values():
        labelled = ~tags[:, span.start].isnan()
        chances, letters = probabilities[labelled, span] + 1e-7, tags[labelled, span]
        right, counted = ((chances * chosen).sum(1) for chosen in (letters == 1, letters != 0.5))
        losses.append(-(right / counted).log())
    return torch.cat(losses).mean()


def train_attributes(
    recipe: AttributeRecipe,
    out: Path,
    *,
    device: str = "auto",
    pretrained: bool = True,
    progress: Progress = SILENT,
) -> ModelConfig:
    target, labelled = choose_device(device), _labelled_photos(recipe.parts)
    keys = [key for key in VALUES if any(key in letters for letters in labelled.values())]
    size = backbone_type(recipe.backbone).input_size(recipe.size, (256, 256))
    config = ModelConfig(
        out.resolve().name, output_labels(keys), recipe.backbone, size, 1.0, task="attributes"
    )
    examples = checked(_examples(labelled, keys), progress)
    held_out = _examples(_labelled_photos([recipe.val] if recipe.val else []), keys)
    held_out = checked(held_out[:: len(held_out) // _MOST_VALIDATED + 1], progress)
    torch.manual_seed(recipe.seed)
    network = AttributeNet(config, pretrained=pretrained).to(target)
    network.to(memory_format=torch.channels_last)
    if pretrained:
        network.backbone.freeze_early_layers()
    work = open_workspace(out, asdict(recipe) | {"photos": len(examples)})

    store, checks = (SampleStore(e, config.labels, 2 * size[1]) for e in (examples, held_out))
    viewer = Viewer(config.labels, size, 1.0, ViewMix(0, 0, 0, 0, recolor=0.6, crop=False))
    batcher = Batcher(recipe.backbone, recipe.batch, target, work, progress)
    views = random_views(store, np.ones(len(examples)), viewer, recipe.seed)
    views, epoch = batcher.repeatable(views, len(examples), recipe.views, recipe.seed)
    unseen = batcher.fixed(plain_views(checks, range(len(held_out)), viewer), len(held_out), "val")

    def losses(batch: Batch) -> dict[str, Tensor]:
        return {"loss": attribute_loss(network(*batch.inputs), batch.targets.tags, network.spans)}

    @torch.no_grad()
    def validate() -> dict[str, float]:
        network.eval()
        chances = [row for part in unseen() for row in network(*part.inputs).cpu().numpy()]
        rows = [
            (key, row[span], "".join("nmy"[int(2 * tag)] for tag in example.shown(0)[span]))
            for row, example in zip(chances, held_out, strict=True)
            for key, span in network.spans.items()
            if not np.isnan(example.shown(0)[span.start])
        ]
        return (
            {"val mAP": (result := score(rows)).map, "val precision": result.basic_precision}
            if rows
            else {}
        )

    steps = math.ceil(recipe.epochs * epoch / recipe.batch)
    history = fit(
        network, lambda step: batcher.from_step(views, step), losses,
        network.backbone.defaults.schedule(steps, recipe.rate, recipe.seed),
        work / "attributes.safetensors", out / PLOT_FILE, progress, validate,
    )  # fmt: skip
    record = public_record(recipe) | {"photos": len(examples), "last": history[-1]}
    config = replace(config, training=record)
    save_model(network, network, ("probabilities",), config, out)
    clear_workspace(work)
    return config


def _labelled_photos(parts: Sequence[Path]) -> dict[Path, dict[str, str]]:
    """A part has Annotations/label.csv; a folder that holds parts stands for them all."""
    photos: dict[Path, dict[str, str]] = defaultdict(dict)
    for part in parts:
        tables = (
            [part]
            if part.is_file()
            else sorted([*part.glob("Annotations/*.csv"), *part.glob("*/Annotations/*.csv")])
        )
        if not tables:
            raise OutfitError(
                f"{part} has no Annotations/label.csv. Name a part of FashionAI as unpacked."
            )
        for table in tables:
            for row in read_labels(table):
                photos[photo_of(row, table)][row.key] = row.third
    return photos


def _examples(photos: dict[Path, dict[str, str]], keys: list[str]) -> list[Example]:
    def tags(letters: dict[str, str]) -> np.ndarray:
        text = "".join(letters.get(key, "?" * len(VALUES[key])) for key in keys)
        return np.array([_LETTERS.get(letter, np.nan) for letter in text], np.float32)

    return [
        Example(photo.name, "train", photo, tags=tags(letters)) for photo, letters in photos.items()
    ]
