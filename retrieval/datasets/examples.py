"""A data set, whatever its layout on disk."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from retrieval.errors import OutfitError
from retrieval.photos.box import Box
from retrieval.progress import Progress
from retrieval.taxonomy import IGNORE, MERGED_INTO, OUTFIT_CLASSES, map_labels

SPLITS = ("train", "val", "test")
UNCONFIRMED_SPLIT = "unconfirmed"  # would be `train`, had a person confirmed the mask
StoredPhoto = Path | bytes  # a file, or its content where a data set is one file
MaskReader = Callable[[], np.ndarray]


@dataclass(frozen=True, eq=False)
class Example:
    id: str
    split: str  # one of SPLITS, or empty
    photo: StoredPhoto
    read_mask: MaskReader | None = None  # gives (H, W) uint8 at the upright photo's size
    tags: np.ndarray | None = None  # (classes,) 1 shown, 0 not, NaN unknown; for want of a mask
    box: Box | None = None  # where the person stands, if that is known without a mask
    lone: bool = False  # one garment, not worn
    empty: bool = False  # shows nothing that is worn
    garment_boxes: tuple[tuple[str, Box], ...] = ()  # the person's, by class name

    def shown(self, classes: int) -> np.ndarray:
        """The tags, read from the mask where there is one."""
        if self.tags is not None:
            return self.tags
        if self.read_mask is None:
            return np.full(classes, np.nan, np.float32)
        return tags_of(self.read_mask(), classes)


@dataclass(frozen=True)
class Dataset:
    name: str
    labels: tuple[str, ...]
    examples: tuple[Example, ...]
    unmapped: tuple[str, ...] = ()  # names in its files that are none of `labels`, so are ignored

    def split(self, name: str) -> list[Example]:
        """The photos of `train`, `val` or `test`, or `all` of them."""
        return [example for example in self.examples if name in (example.split, "all")]

    def required_split(self, name: str) -> list[Example]:
        if not (examples := self.split(name)):
            raise OutfitError(
                f"{self.name} has no photos in a split called '{name}'. Choose train, val, test or "
                "all; assign photos in splits.csv (id,split); or confirm masks in the annotator."
            )
        return examples

    def relabelled(self, labels: tuple[str, ...]) -> Dataset:
        """The same photos under other labels. What maps to none of them is ignored."""
        if labels == self.labels:
            return self
        numbers = map_labels(self.labels, labels)
        lookup = np.full(256, IGNORE, np.uint8)
        lookup[: len(numbers)] = [IGNORE if number is None else number for number in numbers]
        lost = [name for name, number in zip(self.labels, numbers, strict=True) if number is None]

        def converted(example: Example) -> Example:
            if example.read_mask:
                example = replace(example, read_mask=partial(_look_up, lookup, example.read_mask))
            if example.tags is not None:
                # Classes that this data set does not label stay unknown.
                groups = (example.tags[lookup[: len(self.labels)] == n] for n in range(len(labels)))
                tags = [1 if (g == 1).any() else g.max() if g.size else np.nan for g in groups]
                example = replace(example, tags=np.array(tags, np.float32))
            return example

        examples = tuple(map(converted, self.examples))
        return Dataset(self.name, labels, examples, (*self.unmapped, *lost))

    def report_unmapped(self, progress: Progress) -> None:
        if self.unmapped:
            progress.note(
                f"{self.name}: these labels match no class, so they are ignored: "
                f"{', '.join(self.unmapped)}. To count one, give it the name of a class."
            )

    def outfit(self, example: Example) -> np.ndarray:
        """(12,) booleans: which of OUTFIT_CLASSES the photo shows."""
        shown = np.flatnonzero(example.shown(len(self.labels)) == 1)
        return np.isin(OUTFIT_CLASSES, [MERGED_INTO.get(self.labels[n], "") for n in shown])


def tags_of(mask: np.ndarray, classes: int) -> np.ndarray:
    return (np.bincount(mask.ravel(), minlength=classes)[:classes] > 0).astype(np.float32)


def _look_up(lookup: np.ndarray, read_mask: MaskReader) -> np.ndarray:
    return np.asarray(lookup[read_mask()])
