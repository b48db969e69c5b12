"""What a run is fed: its photos as batches for learning, for validation and for calibration."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from retrieval.datasets import Example
from retrieval.models.config import ModelConfig
from retrieval.parsing.parser import Parser
from retrieval.progress import Progress
from retrieval.taxonomy import CLASSES
from retrieval.training import batches
from retrieval.training.augmentation.views import Viewer, ViewMix
from retrieval.training.recipe import PAPER, Recipe
from retrieval.training.samples import SampleStore, drawn_examples

SMALL, MIDDLE, FULL = 2 / 3, 0.87, 1.0  # sizes of view, against the model's input


class TrainingData:
    """Making one asks the teacher and runs the tower, or finds their results in `work`."""

    def __init__(
        self, recipe: Recipe, config: ModelConfig, examples: list[Example],
        held_out: list[Example], teacher: Parser | None, work: Path, device: torch.device,
        progress: Progress,
    ) -> None:  # fmt: skip
        self._batch, self._device, self._held_out = recipe.batch, device, len(held_out)
        paper, classes = recipe.method == PAPER, len(config.labels)
        people = [n for n, e in enumerate(examples) if not e.lone] or list(range(len(examples)))
        people = np.random.default_rng(0).permutation(people).tolist()
        self._people = people = people[: 150 if paper else 600 if config.on_tower else 1200]
        weights = [1 if paper else _weight(example, config.labels) for example in examples]
        if config.labels == CLASSES and (drawn := round(recipe.drawn * sum(weights))):
            examples = examples + drawn_examples(drawn * 3)
            weights += [1 / 3] * drawn * 3
        height = 832 if config.on_tower else 2 * config.input_size[1]
        self._store = store = SampleStore(examples, classes, height, work / "lessons", teacher)
        store.teach(progress)
        mix = ViewMix(props=True, disguise=teacher is not None)
        mix = ViewMix(0.2, 0.12, 0.12, 0.04, recolor=0.3) if config.on_tower else mix
        mix = ViewMix(0.04, 0.06, 0, 0.01, recolor=0.5) if paper else mix

        def viewer(scale: float) -> Viewer:
            across, down = (max(32, round(side * scale / 16) * 16) for side in config.input_size)
            return Viewer(config.labels, (across, down), config.frame_aspect, mix)

        self.epoch = sum(weights)
        self._views = {
            scale: batches.fresh_views(store, np.array(weights), viewer(scale), recipe.seed)
            for scale in (SMALL, MIDDLE, FULL)
        }
        self._plain = batches.plain_views(store, people, viewer(FULL))
        checks = SampleStore(held_out, classes, height, work)
        self._unseen = batches.plain_views(checks, range(len(held_out)), viewer(FULL))
        if config.on_tower:
            self.epoch = count = math.ceil(recipe.views * self.epoch)
            replay = batches.replayed(self._views[FULL], count, recipe.seed, work, progress)
            self._views = {FULL: replay}
            self._plain = batches.through_tower(self._plain, len(people), work / "plain", progress)
            self._unseen = batches.through_tower(
                self._unseen, len(held_out), work / "val", progress
            )

    def at(self, step: int, scale: float) -> batches.Batch:
        return batches.at_step(self._views[scale], step, self._batch, self._device)

    def plain(self) -> Iterator[batches.Batch]:
        """Training photos of people, framed as the parser would frame them."""
        return batches.one_pass(self._plain, len(self._people), self._batch, self._device)

    def unseen(self) -> Iterator[batches.Batch]:
        return batches.one_pass(self._unseen, self._held_out, self._batch, self._device)

    def class_frequencies(self) -> torch.Tensor:
        tags = [self._store.sample(number).tags for number in self._people[:300]]
        return torch.tensor(np.array(tags)).nanmean(0)


def _weight(example: Example, labels: tuple[str, ...]) -> float:
    """How often a photo is shown in an epoch. True masks teach the most."""
    if example.lone:
        shoes = "shoes" in labels and example.shown(len(labels))[labels.index("shoes")] == 1
        return 2.5 if shoes else 0.22  # they look least like their worn selves
    return 1.6 if example.read_mask else 1.0 if example.tags is None else 0.8
