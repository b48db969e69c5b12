"""Format 1, in which one Parquet row held a photo, its one person, their garments and vectors.

Readers see such an index as format 2 without writing to it: each table and space is backed by the
same old files. A writer's first commit rewrites those files. Nothing outside this module knows what
format 1 looks like.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from retrieval.models.spaces import HUB_SPACES, OUTFIT_SPACE
from retrieval.parsing.colors import MAIN_COLORS
from retrieval.parsing.outfit import APPEARANCE_DIMS
from retrieval.storage.arrays import as_arrow, as_numpy, whole
from retrieval.storage.manifest import StoredFile
from retrieval.storage.schema import COLOR_COLUMNS, GARMENTS, PEOPLE, PHOTOS, SCHEMAS, TAGS

_RENAMED = {
    PHOTOS: {"perceptual_hash": "glance"},
    PEOPLE: {"photo": "row", "worn": "wearable"},
}
_ADDED = ("version", "captured")
_MOST_GARMENTS = 256  # row numbers set aside for each photo's garments; a mask has no more classes

Fields = dict[str, Any]
ReadColumn = Callable[[str], pa.Array]  # by name, or by a dotted path into a nested column


def is_outdated(file: StoredFile) -> bool:
    return file.name.startswith("rows-")


def manifest_fields(old: Fields) -> Fields:
    """A person takes the photo's row number, so the Faiss files stay as they are."""
    fields = {name: value for name, value in old.items() if name not in ("vectors", "next_row")}
    count = old["next_row"]
    return fields | {
        "spaces": {name: _space(name, old) for name in old["spaces"]},
        "sources": [
            {"number": n, "path": s["path"], "whole": s["whole"], "anchor_file": s["witness"]}
            for n, s in enumerate(old["sources"])
        ],
        "segments": [_segment(segment) for segment in old["segments"]],
        "catalogue": old["catalogue"] and _catalogue(old["catalogue"]),
        "next_rows": {PHOTOS: count, PEOPLE: count, GARMENTS: count * _MOST_GARMENTS},
        "next_source": len(old["sources"]),
    }


def _segment(old: Fields) -> Fields:
    counts = {PHOTOS: old["rows"], PEOPLE: old["rows"], GARMENTS: None, TAGS: 0}
    tables = {table: {"file": old["file"], "rows": rows} for table, rows in counts.items()}
    return {"tables": tables, "attributes": old["attributes"]}


def _space(name: str, old: Fields) -> Fields:
    """The next sync narrows the outfit space's fingerprint to the weights that decide it."""
    parsed = name == OUTFIT_SPACE
    return {
        "table": PEOPLE if parsed else PHOTOS,
        "dims": old["spaces"][name],
        "fingerprint": old["model"]["fingerprint"] if parsed else HUB_SPACES[name][0].sha256[:16],
        "vectors": [
            {"file": s["file"], "rows": s["rows"], "from_row": 0, "below_row": old["next_row"]}
            for s in old["segments"]
            if name in s["spaces"]
        ],
        "faiss": old["vectors"].get(name),
    }


def _catalogue(old: Fields) -> Fields:
    kept = {"links": old["links"], "linked_at": old["linked_at"]}
    return {"tables": {"metadata": old["file"]}, "settings": {"key": old["key"]}, **kept}


def vector_column(space: str) -> str:
    return "vector" if space == OUTFIT_SPACE else f"vector_{space.replace('-', '_')}"


def converted(table: str, columns: list[str], read: ReadColumn) -> pa.Table:
    """Columns of one segment, as format 2 has them."""
    if table == TAGS:
        return pa.table({name: pa.nulls(0, SCHEMAS[TAGS].field(name).type) for name in columns})
    if table == GARMENTS:
        garments = _Garments(read)
        return pa.table({name: garments.column(name) for name in columns})
    return pa.table(
        {
            name: pa.nulls(len(read("row")), SCHEMAS[table].field(name).type)
            if name in _ADDED
            else read(_RENAMED[table].get(name, name))
            for name in columns
        }
    )


class _Garments:
    """A photo's list of garments becomes rows; an empty list becomes one row with no class."""

    def __init__(self, read: ReadColumn) -> None:
        self._read = read
        listed = np.diff(as_numpy(read("garments.list.element.area").offsets))
        self.counts = np.maximum(listed, 1)
        self._real = np.repeat(listed > 0, self.counts)

    def column(self, name: str) -> pa.Array:
        if name == "row":
            firsts = as_numpy(self._read("row")) * _MOST_GARMENTS
            firsts -= np.cumsum(self.counts) - self.counts
            return as_arrow(np.repeat(firsts, self.counts) + np.arange(len(self._real)))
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
