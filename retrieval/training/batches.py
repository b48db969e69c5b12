"""Which views make up each step's batch. Everything follows from the seed and the step."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from retrieval.files import write_atomically
from retrieval.models.hub import SIGLIP
from retrieval.models.runtime import open_session
from retrieval.parallel import batched, map_in_order
from retrieval.progress import Progress
from retrieval.training.augmentation.views import Viewer
from retrieval.training.losses import Targets
from retrieval.training.samples import SampleStore

Arrays = dict[str, np.ndarray]
ViewSource = Callable[[int], Arrays]  # the nth view of an endless, fixed sequence
_INPUTS = ("pixels", "tokens", "summary")
_UNTAUGHT = np.zeros((1, 1, 1), np.float16)


class Batch(NamedTuple):
    inputs: tuple[Tensor, ...]
    targets: Targets


def shuffled(weights: np.ndarray, seed: int) -> Callable[[int], int]:
    """An endless order in which each item comes as often as its weight, evenly spread."""
    length = max(1, int(weights.sum()))

    @lru_cache(4)
    def epoch(number: int) -> np.ndarray:
        random = np.random.default_rng([seed, number, 1])
        marks = (np.arange(length) + random.random()) * weights.sum() / length
        return random.permutation(
            np.searchsorted(np.cumsum(weights), marks).clip(max=len(weights) - 1)
        )

    return lambda place: int(epoch(place // length)[place % length])


def fresh_views(store: SampleStore, weights: np.ndarray, viewer: Viewer, seed: int) -> ViewSource:
    order = shuffled(weights, seed)

    def view(place: int) -> Arrays:
        random = np.random.default_rng([seed, place])
        sample = store.sample(order(place))
        made = viewer.view(sample, lambda: store.sample(int(random.integers(len(weights)))), random)
        return made.arrays()

    return view


def plain_views(store: SampleStore, numbers: Sequence[int], viewer: Viewer) -> ViewSource:
    return lambda place: viewer.plain(store.sample(numbers[place])).arrays()


def through_tower(views: ViewSource, count: int, folder: Path, progress: Progress) -> ViewSource:
    """The first `count` views with the tower's outputs, computed once and kept in `folder`.

    They come from the int8 graph that serves the model, so the heads learn its rounding too.
    """
    folder.mkdir(parents=True, exist_ok=True)
    tower = open_session(SIGLIP.graph("siglip-int8"))

    def compute(place: int) -> None:
        arrays = {name: np.ascontiguousarray(value) for name, value in views(place).items()}
        tokens, summary = tower.run(["tokens", "vector"], {"pixels": arrays["pixels"][None]})
        arrays |= {"tokens": tokens[0].astype(np.float16), "summary": summary[0]}
        write_atomically(folder / str(place), safetensors.numpy.save(arrays), durable=False)

    missing = [place for place in range(count) if not (folder / str(place)).exists()]
    for _ in progress.track(
        map_in_order(compute, missing), "Running the tower", len(missing), "views"
    ):
        pass
    return lambda place: safetensors.numpy.load_file(folder / str(place))


def replayed(
    views: ViewSource, count: int, seed: int, work: Path, progress: Progress
) -> ViewSource:
    """Epoch after epoch over the first `count` views, which go through the tower once."""
    cached = through_tower(views, count, work / "views", progress)
    order = shuffled(np.ones(count), seed)
    return lambda place: cached(order(place))


def at_step(views: ViewSource, step: int, size: int, device: torch.device) -> Batch:
    return _collate(views, range(step * size, (step + 1) * size), device)


def one_pass(views: ViewSource, count: int, size: int, device: torch.device) -> Iterator[Batch]:
    return (_collate(views, part, device) for part in batched(range(count), size))


def _collate(views: ViewSource, places: Sequence[int], device: torch.device) -> Batch:
    made = list(map_in_order(views, places))

    def stacked(name: str) -> Tensor:
        # Drawn figures, and all views of a run without a teacher, have nothing taught.
        blank = np.zeros_like(next((view[name] for view in made if name in view), _UNTAUGHT))
        return torch.from_numpy(np.stack([view.get(name, blank) for view in made])).to(device)

    return Batch(
        tuple(stacked(name) for name in _INPUTS if name in made[0]),
        Targets(stacked("mask"), *(stacked(name).float() for name in Targets._fields[1:])),
    )
