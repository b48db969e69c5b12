"""Format 1, in which one Parquet row held a photo, its one person, their garments and vectors.

Readers see such an index as format 2 without writing to it. Nothing outside this module knows
that format 1 exists.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa

from retrieval.parsing.colors import MAIN_COLORS
from retrieval.parsing.outfit import APPEARANCE_DIMS
from retrieval.storage.arrays import as_arrow, as_numpy, whole
from retrieval.storage.schema import COLOR_COLUMNS, GARMENTS, PEOPLE, PHOTOS, SCHEMAS, TAGS

_RENAMED = {
    PHOTOS: {"perceptual_hash": "glance"},
    PEOPLE: {"photo": "row", "worn": "wearable"},
}
_ADDED = ("version", "captured")

ReadColumn = Callable[[str], pa.Array]  # by name, or by a dotted path into a nested column


def converted(table: str, columns: list[str], read: ReadColumn, first_garment: int) -> pa.Table:
    """Columns of one segment, as format 2 has them."""
    if table == TAGS:
        return pa.table({name: pa.nulls(0, SCHEMAS[TAGS].field(name).type) for name in columns})
    if table == GARMENTS:
        garments = _Garments(read, first_garment)
        return pa.table({name: garments.column(name) for name in columns})
    return pa.table(
        {
            name: pa.nulls(len(read("row")), SCHEMAS[table].field(name).type)
            if name in _ADDED
            else read(_RENAMED[table].get(name, name))
            for name in columns
        }
    )


def garment_count(read: ReadColumn) -> int:
    return int(_Garments(read, 0).counts.sum())


class _Garments:
    """A photo's list of garments becomes rows; an empty list becomes one row with no class."""

    def __init__(self, read: ReadColumn, first_row: int) -> None:
        self._read, self._first_row = read, first_row
        listed = np.diff(as_numpy(read("garments.list.element.area").offsets))
        self.counts = np.maximum(listed, 1)
        self._real = np.repeat(listed > 0, self.counts)

    def column(self, name: str) -> pa.Array:
        if name == "row":
            return as_arrow(self._first_row + np.arange(len(self._real)))
        if name in ("person", "box"):  # a garment had no box of its own
            of_photos = as_numpy(self._read("row" if name == "person" else name))
            return as_arrow(np.repeat(of_photos, self.counts, axis=0))
        if name == "name":
            return self._text(self._field(name), np.arange(self._real.sum()))
        if name in COLOR_COLUMNS:
            places = self._color_places[:, COLOR_COLUMNS.index(name)]
            return self._text(self._field("colors").values.field("name"), places)
        if name in ("color_shares", "color_labs"):
            colors, parts = self._field("colors").values, "lab" if "lab" in name else ["share"]
            numbers = np.stack([np.append(as_numpy(colors.field(p)), 0) for p in parts], -1)
            chosen = numbers[self._color_places].astype(np.float32)
            return self._numbers(chosen.reshape(-1, MAIN_COLORS * len(parts)))
        if name == "appearance" and not self._real.any():
            return self._numbers(np.empty((0, APPEARANCE_DIMS), np.float16))
        return self._numbers(as_numpy(self._field(name)))

    def _field(self, name: str) -> pa.Array:
        return self._read(f"garments.list.element.{name}").values.field(name)

    @cached_property
    def _color_places(self) -> np.ndarray:
        """(garments, 3) places among all colours, or -1."""
        offsets = as_numpy(self._field("colors").offsets)
        places = offsets[:-1, None] + np.arange(MAIN_COLORS)
        return np.where(places < offsets[1:, None], places, -1)

    def _numbers(self, values: np.ndarray) -> pa.Array:
        padded = np.zeros((len(self._real), *values.shape[1:]), values.dtype)
        padded[self._real] = values
        return as_arrow(padded)

    def _text(self, text: pa.Array, places: np.ndarray) -> pa.Array:
        """Empty at the place -1, and in the rows that stand for no garment."""
        encoded = whole(text.dictionary_encode())
        empty = pa.Array.from_buffers(pa.string(), 1, [None, *map(pa.py_buffer, (bytes(8), b""))])
        codes = np.append(as_numpy(encoded.indices) + 1, 0).astype(np.int32)[places]
        names = pa.concat_arrays([empty, encoded.dictionary])
        return pa.DictionaryArray.from_arrays(self._numbers(codes), names)
