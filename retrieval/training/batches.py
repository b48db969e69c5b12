"""Batches of views. Which views make up a step follows from the seed and the step alone."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import batched, count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate, get_worker_info

from retrieval.files import write_atomically
from retrieval.models.backbones import ServedBackbone, served_backbone
from retrieval.parallel import map_in_order, usable_cores
from retrieval.progress import Progress
from retrieval.training.augmentation.views import View, Viewer
from retrieval.training.losses import Targets
from retrieval.training.networks.siglip import SiglipEncoder
from retrieval.training.samples import SampleStore

ViewSource = Callable[[int], View]  # the nth view of a fixed sequence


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


def random_views(store: SampleStore, weights: np.ndarray, viewer: Viewer, seed: int) -> ViewSource:
    order = shuffled(weights, seed)

    def view(place: int) -> View:
        random = np.random.default_rng([seed, place])
        return viewer.view(
            store.sample(order(place)), lambda kind: store.draw(kind, random), random
        )

    return view


def plain_views(store: SampleStore, numbers: Sequence[int], viewer: Viewer) -> ViewSource:
    return lambda place: viewer.plain(store.sample(numbers[place]))


@dataclass(frozen=True)
class Batcher:
    """Turns views into a backbone's inputs. A slow backbone sees each view once: its outputs are
    kept in `work`. They come from the int8 graph that serves it, so the heads learn its rounding.
    On CUDA it is not slow, and every training view is new.
    """

    backbone: str
    size: int
    device: torch.device
    work: Path
    progress: Progress

    def repeatable(
        self, views: ViewSource, epoch: float, kept_epochs: float, seed: int
    ) -> tuple[ViewSource, float]:
        """Endless views to train on, and how many make an epoch.

        For a slow backbone, those of the first `kept_epochs` are replayed, and are one epoch.
        """
        if not self._served.slow or self.device.type == "cuda":
            return views, epoch
        kept = math.ceil(kept_epochs * epoch)
        cached, order = self._cached(views, kept, "views"), shuffled(np.ones(kept), seed)
        return lambda place: cached(order(place)), kept

    def from_step(
        self, views: ViewSource, step: int, *, in_memory: bool = False
    ) -> Iterator[Batch]:
        """Threads cannot feed a GPU. Processes can, where a fork shares the photos `in_memory`."""
        forks = in_memory and self.device.type == "cuda" and sys.platform == "linux"
        places = batched(count(step * self.size), self.size)
        return self._load(views, places, usable_cores() - 1 if forks else 0)

    def fixed(self, views: ViewSource, length: int, name: str) -> Callable[[], Iterator[Batch]]:
        """Each call of the result goes once through the first `length` views."""
        views = self._cached(views, length, name) if self._served.slow else views
        return lambda: self._load(views, batched(range(length), self.size))

    @cached_property
    def _served(self) -> ServedBackbone:
        return served_backbone(self.backbone)

    @cached_property
    def siglip(self) -> SiglipEncoder:
        return SiglipEncoder(self.device)

    def _load(
        self, views: ViewSource, places: Iterable[Sequence[int]], processes: int = 0
    ) -> Iterator[Batch]:
        loader = DataLoader(
            _Views(views), batch_sampler=map(list, places), collate_fn=_collate,
            num_workers=processes, multiprocessing_context="fork" if processes else None,
            generator=torch.Generator(), pin_memory=self.device.type == "cuda",
        )  # fmt: skip
        for arrays in loader:
            tensors = {name: value.to(self.device) for name, value in arrays.items()}
            if self._served.slow and "tokens" not in tensors:
                images = tensors["pixels"].permute(0, 3, 1, 2)
                tensors["tokens"], tensors["summary"] = self.siglip(images)
            inputs = tuple(tensors.pop(name) for name in ("pixels", *self._served.shapes))
            yield Batch(inputs, Targets(**tensors))

    def _cached(self, views: ViewSource, length: int, name: str) -> ViewSource:
        (folder := self.work / name).mkdir(parents=True, exist_ok=True)

        def compute(place: int) -> None:
            view = views(place)
            inputs = self._served.inputs(view["pixels"][None])
            view |= {key: inputs[key][0].astype(np.float16) for key in self._served.shapes}
            write_atomically(folder / str(place), safetensors.numpy.save(view), durable=False)

        missing = [place for place in range(length) if not (folder / str(place)).exists()]
        done = map_in_order(compute, missing)
        for _ in self.progress.track(done, "Running the backbone", len(missing), "views"):
            pass
        return lambda place: safetensors.numpy.load_file(folder / str(place))


class _Views(Dataset[View]):
    def __init__(self, views: ViewSource) -> None:
        self._views = views

    def __getitem__(self, place: int) -> View:
        return self._views(place)

    def __getitems__(self, places: list[int]) -> list[View]:
        return list(map_in_order(self._views, places, 1 if get_worker_info() else None))


def _collate(views: list[View]) -> dict[str, Tensor]:
    """A view without a teacher's maps gets zeros in their place."""
    blanks = {name: np.zeros_like(value) for name, value in max(views, key=len).items()}
    return dict(default_collate([blanks | view for view in views]))
