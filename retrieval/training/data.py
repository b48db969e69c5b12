"""A run's photos as batches: for learning, for validation and for calibration."""

from collections.abc import Iterator

import numpy as np
import torch

from retrieval.datasets import Example
from retrieval.models.config import ModelConfig
from retrieval.parsing.forward_pass import Kind
from retrieval.taxonomy import CLASSES
from retrieval.training.augmentation.views import View, Viewer
from retrieval.training.batches import Batch, Batcher, plain_views, random_views
from retrieval.training.recipe import Recipe
from retrieval.training.samples import SampleStore, Teachers, drawn_examples, kind_of
from retrieval.training.stages import Method

_SMALL, _MIDDLE, _FULL = 2 / 3, 0.87, 1.0  # sizes of view, against the model's input


class TrainingData:
    """Making one runs the teachers and any slow backbone, or finds their results from before."""

    def __init__(
        self, recipe: Recipe, method: Method, config: ModelConfig, examples: list[Example],
        held_out: list[Example], teachers: Teachers, batcher: Batcher,
    ) -> None:  # fmt: skip
        self._batcher, labels, defaults = batcher, config.labels, method.defaults(config)
        people = [n for n, example in enumerate(examples) if kind_of(example) == Kind.PERSON]
        people = np.random.default_rng(0).permutation(people or len(examples)).tolist()
        self._people = people = people[: defaults.calibration_photos]
        weights = [method.weight(example, labels) for example in examples]
        if labels == CLASSES and (drawn := round(recipe.drawn * sum(weights))):
            examples = examples + drawn_examples(drawn * 3)
            weights += [1 / 3] * drawn * 3
        height = defaults.photo_height or 2 * config.input_size[1]
        self._store = store = SampleStore(examples, labels, height, teachers)
        store.label(batcher.progress)

        def viewer(scale: float) -> Viewer:
            across, down = (max(32, round(side * scale / 16) * 16) for side in config.input_size)
            return Viewer(labels, (across, down), config.frame_aspect, method.mix(recipe, config))

        self._views = {
            scale: random_views(store, np.array(weights), viewer(scale), recipe.seed)
            for scale in (_SMALL, _MIDDLE, _FULL)
        }
        self._views[_FULL], self.epoch = batcher.repeatable(
            self._views[_FULL], sum(weights), recipe.views, recipe.seed
        )
        # Training photos of people, and the validation photos, framed as the parser would.
        self.plain = batcher.fixed(plain_views(store, people, viewer(_FULL)), len(people), "plain")
        checks = plain_views(SampleStore(held_out, labels, height), range(len(held_out)), viewer(1))
        self.unseen = batcher.fixed(checks, len(held_out), "val")

    def from_step(self, step: int, small_until: int = 0) -> Iterator[Batch]:
        """After small views, a run alternates between the full size and a slightly smaller one."""

        def view(place: int) -> View:
            number = place // self._batcher.size
            later = _MIDDLE if small_until and number % 2 == 0 else _FULL
            return self._views[_SMALL if number < small_until else later](place)

        return self._batcher.from_step(view, step, in_memory=self._store.in_memory)

    def class_frequencies(self) -> torch.Tensor:
        tags = [self._store.sample(number).tags for number in self._people[:300]]
        return torch.tensor(np.array(tags)).nanmean(0)
