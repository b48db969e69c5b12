"""`outfit train`: from data sets to a model folder."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from retrieval.errors import OutfitError
from retrieval.parallel import batched
from retrieval.parsing.config import SIGLIP_BACKBONE, ModelConfig, model_folder
from retrieval.parsing.labels import CLASSES, MERGED_INTO, OUTFIT_CLASSES
from retrieval.parsing.parser import Parser
from retrieval.progress import SILENT, Progress
from retrieval.training import batches
from retrieval.training.backbones import TimmBackbone, input_size
from retrieval.training.calibration import calibrate
from retrieval.training.datasets import Dataset, Example, open_dataset
from retrieval.training.datasets.examples import UNCONFIRMED_SPLIT
from retrieval.training.export import read_weights, save_parser
from retrieval.training.loop import Schedule, choose_device, fit
from retrieval.training.losses import parser_losses
from retrieval.training.network import ParserNet
from retrieval.training.recipe import DEFAULT_BACKBONE, Recipe
from retrieval.training.samples import SampleStore, checked, drawn_examples
from retrieval.training.validation import validate
from retrieval.training.views import Viewer, ViewMix
from retrieval.training.workspace import clear_workspace, open_workspace

_CALIBRATION_VIEWS = 1200
_SMALL_STEPS = 0.7  # this share of a run sees views of two thirds the size, twice as quickly
_MOST_VALIDATED = 300
_FEWEST_STEPS = 200  # unless told otherwise: a few dozen photos make too short an epoch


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
    torch.manual_seed(recipe.seed)
    network = _starting_network(recipe, config, pretrained).to(target)
    work = open_workspace(out, asdict(recipe) | {"photos": len(examples)})

    photos, classes = len(examples), len(config.labels)
    weights = [_weight(example, config.labels) for example in examples]
    if config.labels == CLASSES and (drawn := round(recipe.drawn * sum(weights))):
        examples += drawn_examples(drawn * 3)
        weights += [1 / 3] * drawn * 3
    height = 832 if config.on_tower else 2 * config.input_size[1]
    store = SampleStore(examples, classes, height, work / "lessons", teacher)
    store.teach(progress)
    mix = ViewMix(0.2, 0.12, 0.12, 0.04, recolor=0.3) if config.on_tower else ViewMix()
    viewer = Viewer(config.labels, config.input_size, config.frame_aspect, mix)
    checks = SampleStore(held_out, classes, height, work)
    people = [n for n, e in enumerate(examples[:photos]) if not e.lone] or list(range(photos))
    people = np.random.default_rng(0).permutation(people)[:_CALIBRATION_VIEWS].tolist()

    views = batches.fresh_views(store, np.array(weights), viewer, recipe.seed)
    across, down = (max(32, round(side / 24) * 16) for side in config.input_size)
    small_viewer = Viewer(config.labels, (across, down), config.frame_aspect, mix)
    small_views = batches.fresh_views(store, np.array(weights), small_viewer, recipe.seed)
    plain = batches.plain_views(store, people, viewer)
    unseen = batches.plain_views(checks, range(len(held_out)), viewer)
    epoch = sum(weights)
    if config.on_tower:
        epoch = count = math.ceil(recipe.views * epoch)
        cached = batches.through_tower(views, count, work / "views", progress)
        views = batches.replayed(cached, count, recipe.seed)
        people = people[:600]
        plain = batches.through_tower(plain, len(people), work / "plain", progress)
        unseen = batches.through_tower(unseen, len(held_out), work / "val", progress)

    def in_batches(source: batches.ViewSource, count: int) -> Iterator[batches.Batch]:
        return (
            batches.collate(source, part, target) for part in batched(range(count), recipe.batch)
        )

    def losses_at(step: int) -> dict[str, torch.Tensor]:
        places = range(step * recipe.batch, (step + 1) * recipe.batch)
        early = step < _SMALL_STEPS * schedule.steps and not (config.on_tower or recipe.start_from)
        inputs, targets = batches.collate(small_views if early else views, places, target)
        return parser_losses(network(*inputs), targets, distil=teacher is not None)

    if not recipe.start_from:
        tags = torch.tensor(np.array([store.sample(number).tags for number in people[:300]]))
        network.encoder.start_at(tags.nanmean(0))
    outfits = np.array([dataset.outfit(e) for e in held_out]).reshape(-1, len(OUTFIT_CLASSES))
    schedule = _schedule(recipe, config, epoch)
    history = fit(
        network, losses_at, schedule, work / "parser.safetensors", progress,
        lambda: validate(network, in_batches(unseen, len(held_out)), outfits),
    )  # fmt: skip
    calibrate(network, lambda: in_batches(plain, len(people)), taught=teacher is not None)
    record = _public_record(recipe) | {"photos": photos} | asdict(schedule) | {"last": history[-1]}
    network.config = replace(config, training=record)
    save_parser(network, out)
    if not keep_work:
        clear_workspace(work)
    return network.config


def _configure(recipe: Recipe, dataset: Dataset, name: str) -> ModelConfig:
    backbone, size = recipe.backbone or DEFAULT_BACKBONE, recipe.size
    if recipe.start_from:
        earlier = ModelConfig.load(model_folder(recipe.start_from))
        if recipe.backbone not in (None, earlier.backbone):
            raise OutfitError(
                f"--from {recipe.start_from} fixes the backbone. Leave out --backbone."
            )
        backbone, size = earlier.backbone, recipe.size or earlier.input_size
    on_tower = backbone == SIGLIP_BACKBONE
    if on_tower and recipe.teacher:
        raise OutfitError(
            "The SigLIP tower is frozen, so it cannot be taught. Leave out --teacher."
        )
    size = input_size(backbone, size, (192, 288))
    return ModelConfig(name, dataset.labels, backbone, size, 0.42 if on_tower else 0.62)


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


def _weight(example: Example, labels: tuple[str, ...]) -> float:
    """How often a photo is shown in an epoch. True masks teach the most."""
    if example.lone:
        shoes = "shoes" in labels and example.shown(len(labels))[labels.index("shoes")] == 1
        return 2.5 if shoes else 0.22  # they look least like their worn selves
    return 1.6 if example.read_mask else 1.0 if example.tags is None else 0.8


def _starting_network(recipe: Recipe, config: ModelConfig, pretrained: bool) -> ParserNet:
    network = ParserNet(config, pretrained=pretrained and not recipe.start_from)
    if recipe.start_from:
        _inherit(network, model_folder(recipe.start_from))
    if isinstance(network.backbone, TimmBackbone) and (pretrained or recipe.start_from):
        network.backbone.freeze_up_to(4)
    return network.to(memory_format=torch.channels_last)


def _inherit(network: ParserNet, folder: Path) -> None:
    """Take over a model's weights. Classes are matched by name; new ones start afresh."""
    weights, earlier = read_weights(folder), ModelConfig.load(folder).labels
    names = [n if n in earlier else MERGED_INTO.get(n, n) for n in network.config.labels[1:]]
    pairs = [
        (0, 0),
        *((n, earlier.index(name)) for n, name in enumerate(names, 1) if name in earlier),
    ]
    new, old = (torch.tensor(side) for side in zip(*pairs, strict=True))
    by_class = (*network.class_layers(), "embedding.class_means")
    for name, fresh in network.state_dict().items():
        if name == "encoder.from_heat.weight":  # its columns are classes too, twice over
            blocks = weights[name].float().view(len(earlier), 2, -1)[old][..., old]
            fresh.view(len(fresh), 2, -1).transpose(1, 2)[new[:, None], new] = blocks.transpose(
                1, 2
            )
        elif name.startswith(by_class):
            fresh[new] = weights[name][old].float()
        else:
            fresh.copy_(weights[name])


def _schedule(recipe: Recipe, config: ModelConfig, epoch: float) -> Schedule:
    epochs = recipe.epochs or (3 if config.on_tower else 24)
    steps = math.ceil(epochs * epoch / recipe.batch)
    rate = recipe.rate or (1e-3 if recipe.start_from else 1.5e-3 if config.on_tower else 2e-3)
    return Schedule(
        steps=steps if recipe.epochs else max(steps, _FEWEST_STEPS),
        rate=rate,
        backbone_rate=rate * 0.4,
        weight_decay=1.0 if config.on_tower else 0.05,
        seed=recipe.seed,
    )


def _public_record(recipe: Recipe) -> dict[str, object]:
    """The recipe with folders by name only: a model gets shared, its author's paths should not."""
    named = {key: getattr(recipe, key) for key in ("dataset", "teacher", "start_from")}
    names = {key: Path(value).resolve().name for key, value in named.items() if value}
    return asdict(recipe) | names | {"extra": [folder.resolve().name for folder in recipe.extra]}
