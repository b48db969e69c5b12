"""An export's rows: one for each photo, person or garment, a batch at a time."""

from collections.abc import Container, Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from retrieval.catalogue.selection import Selection
from retrieval.errors import OutfitError
from retrieval.files import printable
from retrieval.storage.arrays import as_arrow
from retrieval.storage.schema import COLOR_COLUMNS, GARMENTS, PEOPLE, PHOTOS
from retrieval.storage.snapshot import Snapshot
from retrieval.tags import tag_word

LEVELS = (PHOTOS, PEOPLE, GARMENTS)

_BATCH_ROWS = 8_192
_ALWAYS_OURS = (
    "path",
    "vector",
    "garments",
)  # in any other clash, the user's column keeps its name

Columns = dict[str, pa.Array]


class ExportRows:
    def __init__(
        self, snapshot: Snapshot, fields: Selection, level: str, space: str | None
    ) -> None:
        if level not in LEVELS:
            raise OutfitError(f"There is no level '{level}'. Give --level {' or '.join(LEVELS)}.")
        if space and snapshot.spaces[space].table == GARMENTS != level:
            raise OutfitError(f"The {space} space has a vector a garment. Add --level garments.")
        self._snapshot, self._fields, self._level, self._space = snapshot, fields, level, space
        self._names = snapshot.garments.categories("name")
        self._named = np.flatnonzero(~self._names.is_in(""))  # other rows stand for no garment
        self._wearers = snapshot.garments.parents[self._named]
        self._first_people = snapshot.people.parents.searchsorted(np.arange(len(snapshot)))
        has = {
            "tags": snapshot.manifest.model.tags,
            "product": (fields.products >= 0).any(),
            "colors": level != PHOTOS or not space,
        }
        self._lacking = {name for name, present in has.items() if not present}

    def __len__(self) -> int:
        return len(self._named if self._level == GARMENTS else self._snapshot.tables[self._level])

    def __iter__(self) -> Iterator[pa.Table]:
        """At least one table, so that an empty index gives its columns."""
        paths = self._snapshot.paths()
        for start in range(0, max(len(self), 1), _BATCH_ROWS):
            at = self._positions(np.arange(start, min(start + _BATCH_ROWS, len(self))))
            photos = at[PHOTOS].tolist()
            own = {"path": pa.array([printable(paths[photo]) for photo in photos], pa.string())}
            if self._space:
                own["vector"] = self._vectors(
                    self._space, at[self._snapshot.spaces[self._space].table]
                )
            own |= (
                self._garment(at[GARMENTS]) if self._level == GARMENTS else self._outfit(at[PEOPLE])
            )
            if self._level != PHOTOS:
                own["person"] = pa.array(
                    at[PEOPLE] - self._first_people[at[PHOTOS]] + 1, pa.int32()
                )
                own["box"] = as_arrow(
                    self._snapshot.tables[self._level].column("box")[at[self._level]]
                )
            own["product"] = pa.array(map(self._fields.product_id, photos), pa.string())
            own = {name: column for name, column in own.items() if name not in self._lacking}
            yield pa.table(_side_by_side(own, self._fields.columns(at[PHOTOS])))

    def _positions(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        if self._level == PHOTOS:
            return {PHOTOS: rows, PEOPLE: self._first_people[rows]}
        at = {PEOPLE: rows}
        if self._level == GARMENTS:
            at = {GARMENTS: self._named[rows], PEOPLE: self._wearers[rows]}
        return at | {PHOTOS: self._snapshot.people.parents[at[PEOPLE]]}

    def _vectors(self, space: str, positions: np.ndarray) -> pa.Array:
        vectors = self._snapshot.vectors_at(space, positions)
        missing = ~vectors.any(axis=1)  # a space that is still being added
        mask = pa.array(missing) if missing.any() else None
        return pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1], mask=mask)

    def _outfit(self, people: np.ndarray) -> Columns:
        offsets, places = _children(self._wearers, people)
        garments = self._named[places]
        return {
            "garments": pa.ListArray.from_arrays(offsets, self._text("name", garments)),
            "colors": pa.ListArray.from_arrays(offsets, self._text(COLOR_COLUMNS[0], garments)),
            "tags": self._tags(self._tag_wearers, people),
        }

    def _garment(self, garments: np.ndarray) -> Columns:
        table = self._snapshot.garments
        return {
            "garment": self._text("name", garments),
            "color": self._text(COLOR_COLUMNS[0], garments),
            "tags": self._tags(self._snapshot.tags.parents, garments),
            **{name: pa.array(table.column(name)[garments]) for name in ("confidence", "area")},
        }

    def _text(self, column: str, garments: np.ndarray) -> pa.Array:
        values = self._snapshot.garments.categories(column)
        return pa.array(values.names, pa.string()).take(values.codes[garments])

    def _tags(self, owners: np.ndarray, wanted: np.ndarray) -> pa.Array:
        offsets, places = _children(owners, wanted)
        words = self._tag_words[places].tolist()
        lists = (dict.fromkeys(words[first:end]) for first, end in pairwise(offsets.tolist()))
        return pa.array(map(list, lists), pa.list_(pa.string()))

    @cached_property
    def _tag_wearers(self) -> np.ndarray:
        return np.asarray(self._snapshot.garments.parents[self._snapshot.tags.parents])

    @cached_property
    def _tag_words(self) -> np.ndarray:
        keys, values = map(self._snapshot.tags.categories, ("key", "value"))
        words = np.empty((len(keys.names), len(values.names)), object)
        for key, value in np.ndindex(words.shape):
            words[key, value] = tag_word(keys.names[key], values.names[value])
        return np.asarray(words[keys.codes, values.codes])


def as_metadata(name: str, taken: Container[str]) -> str:
    return f"metadata_{name}" if name.casefold() in taken else name


def _side_by_side(own: Columns, fields: Columns) -> Columns:
    theirs = {as_metadata(name, _ALWAYS_OURS): column for name, column in fields.items()}
    taken = {name.casefold() for name in theirs}
    first = {name: own.pop(name) for name in _ALWAYS_OURS if name in own}
    return first | theirs | {f"outfit_{n}" if n in taken else n: cells for n, cells in own.items()}


def _children(owners: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For sorted `owners`: list offsets, and the places of each wanted owner's children."""
    first, end = (
        owners.searchsorted(wanted.astype(owners.dtype), side) for side in ("left", "right")
    )
    offsets = np.append(0, np.cumsum(end - first)).astype(np.int32)
    return offsets, np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], end - first)
