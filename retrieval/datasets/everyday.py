"""Everyday photos: Fashionpedia's garment boxes, and photos in which nothing is worn."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from retrieval.datasets.examples import Dataset, Example
from retrieval.datasets.folders import photos_by_id, read_unlabelled
from retrieval.errors import OutfitError
from retrieval.photos.box import Box
from retrieval.tables import read_columns
from retrieval.taxonomy import CLASSES, MERGED_INTO

_NEVER_BOXED = ("skin", "hair", "necklace", "bracelet")
# Fashionpedia's label says only that one of these may be there.
_UNSURE = {"shoe": ("shoes", "boots"), "headband": ("hat",), "leg warmer": ("socks", "tights")}
_ONE_HELD_OUT_IN = 6


def read_garment_boxes(folder: Path) -> Dataset:
    """boxes.csv, with a row for each garment of a photo's main person, in shares of the photo.

    The photos are in images/, or in a folder called wild beside this one.
    """
    table, wild = folder / "boxes.csv", folder.with_name("wild")
    photos = (photos_by_id(wild) if wild.is_dir() else {}) | photos_by_id(folder / "images")
    rows: dict[tuple[str, str], list[tuple[str, Box]]] = defaultdict(list)
    for name, split, label, *edges in read_columns(table, "id", "split", "label", *Box._fields):
        try:
            rows[name, split].append((label.lower(), Box(*map(float, edges))))
        except ValueError:
            raise OutfitError(f"{table}: a box of {name} is not four numbers. Mend it.") from None
    examples = (
        _boxed_example(name, split, photos[name], boxes)
        for (name, split), boxes in rows.items()
        if name in photos
    )
    return Dataset(folder.name, CLASSES, tuple(examples))


def read_nothing_worn(folder: Path) -> Dataset:
    """Any photos of animals, things and places. Every sixth is held out as `val`."""
    tags = (np.arange(len(CLASSES)) == 0).astype(np.float32)
    examples = (
        replace(example, split="train" if n % _ONE_HELD_OUT_IN else "val", tags=tags, empty=True)
        for n, example in enumerate(sorted(read_unlabelled(folder).examples, key=lambda e: e.id), 1)
    )
    return Dataset(folder.name, CLASSES, tuple(examples))


def _boxed_example(name: str, split: str, photo: Path, rows: list[tuple[str, Box]]) -> Example:
    tags = np.where(np.isin(CLASSES, _NEVER_BOXED), np.nan, 0).astype(np.float32)
    tags[0] = 1
    boxes = [(option, box) for label, box in rows for option in _UNSURE.get(label, ())]
    tags[[CLASSES.index(option) for option, _ in boxes]] = np.nan
    for label, box in rows:
        if label in MERGED_INTO and label not in _UNSURE:  # the rest are parts, such as sleeves
            tags[CLASSES.index(MERGED_INTO[label])] = 1
            boxes.append((MERGED_INTO[label], box))
    return Example(name, split, photo, tags=tags, garment_boxes=tuple(boxes))
