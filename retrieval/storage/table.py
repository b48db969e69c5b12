"""One table of a snapshot, read across its segments as if it were one piece."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from retrieval.storage.arrays import as_numpy, whole
from retrieval.storage.manifest import Segment
from retrieval.storage.reader import Reader
from retrieval.storage.schema import PARENT_COLUMNS, SCHEMAS


@dataclass(frozen=True, eq=False)
class Categories:
    """A column of text with few different values."""

    codes: np.ndarray  # (N,) int16, each a place in `names`
    names: tuple[str, ...]

    def is_in(self, *wanted: str) -> np.ndarray:
        """(N,) booleans."""
        codes = [code for code, name in enumerate(self.names) if name in wanted]
        found = np.zeros(len(self.codes), bool)
        for code in codes:  # quicker than a look-up, which widens every code to 64 bits
            found |= self.codes == code
        return found


class Table:
    """Rows are addressed by position, from 0 to `len`. A parent's children are adjacent."""

    def __init__(
        self, name: str, reader: Reader, segments: list[Segment], parent: Table | None = None
    ) -> None:
        self.name, self._reader, self._parent = name, reader, parent
        self._parts = [segment.tables[name] for segment in segments]
        self._columns: dict[str, np.ndarray] = {}
        self._categories: dict[str, Categories] = {}
        self._texts: dict[tuple[int, str], tuple[np.ndarray, list[str]]] = {}
        self._child_starts: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return self.starts[-1]

    @cached_property
    def starts(self) -> list[int]:
        """The position of each segment's first row, then the length."""
        sizes = (
            len(self._cached(number, "area")) if part.rows is None else part.rows
            for number, part in enumerate(self._parts)
        )
        return list(accumulate(sizes, initial=0))

    @property
    def rows(self) -> np.ndarray:
        """(N,) row numbers, which rise with the position and stay the same across commits."""
        return self.column("row")

    def column(self, name: str) -> np.ndarray:
        """A whole column of numbers, (N,) or (N, D). It is read once; do not change it."""
        if name not in self._columns:
            self._columns[name] = self._gathered(name)
        return self._columns[name]

    def categories(self, name: str) -> Categories:
        """A whole column of text, such as the garments' classes. It is read once."""
        if name not in self._categories:
            codes, names = np.empty(len(self), np.int16), dict[str, int]()
            for positions, part in self.batches([name]):
                own_codes, own_names = _encoded(whole(part[name]))
                known = [names.setdefault(own, len(names)) for own in own_names]
                codes[positions] = np.array(known, np.int16).take(own_codes)
            self._categories[name] = Categories(codes, tuple(names))
        return self._categories[name]

    def arrow(self, name: str) -> pa.ChunkedArray:
        """A whole column of any type, a chunk for each segment. It is read once."""
        chunks = [self._cached(n, name) for n in range(len(self._parts))]
        return pa.chunked_array(chunks, None if chunks else SCHEMAS[self.name].field(name).type)

    def batches(self, columns: list[str]) -> Iterator[tuple[slice, pa.Table]]:
        """Positions and their columns, a segment at a time. Nothing is kept."""
        for number, (start, end) in enumerate(zip(self.starts, self.starts[1:], strict=False)):
            if end > start:
                yield slice(start, end), self.read(number, columns)

    def take(self, name: str, positions: np.ndarray) -> np.ndarray:
        """A column of numbers at rising positions, without keeping the rest of it."""
        return self._gathered(name, positions)

    def value(self, position: int, name: str) -> Any:
        """One cell as a Python value. Only its own segment is read."""
        number, offset = self.locate(position)
        return self._cached(number, name)[offset].as_py()

    def texts(self, positions: range, name: str) -> list[str]:
        """Adjacent cells of a column such as `categories` reads. Only their segment is read."""
        if not positions:
            return []
        number, offset = self.locate(positions.start)
        if (number, name) not in self._texts:
            self._texts[number, name] = _encoded(self._cached(number, name))
        codes, names = self._texts[number, name]
        return [names[code] for code in codes[offset : offset + len(positions)].tolist()]

    @cached_property
    def parents(self) -> np.ndarray:
        """(N,) int32: for each row, the position of its photo, person or garment."""
        assert self._parent is not None
        parents, column = np.empty(len(self), np.int32), PARENT_COLUMNS[self.name]
        for positions, part in self.batches([column]):
            number = self.locate(positions.start)[0]
            rows = as_numpy(self._parent._cached(number, "row"))
            owners = as_numpy(part[column])
            gapless = rows[-1] - rows[0] == len(rows) - 1
            offsets = owners - rows[0] if gapless else rows.searchsorted(owners)
            parents[positions] = offsets + self._parent.starts[number]
        return parents

    def parent(self, position: int) -> int:
        """One of `parents`. Only its own segment is read."""
        assert self._parent is not None
        number, owner = self.locate(position)[0], self.value(position, PARENT_COLUMNS[self.name])
        rows = as_numpy(self._parent._cached(number, "row"))
        return self._parent.starts[number] + int(rows.searchsorted(owner))

    def children(self, parent: int) -> range:
        """The positions in this table that belong to a position in the parent table."""
        return range(*self.child_bounds(range(parent, parent + 1)))

    def child_bounds(self, parents: range) -> list[int]:
        """Where the children of each of these siblings begin, then where the last one's end."""
        assert self._parent is not None
        number, offset = self._parent.locate(parents.start)
        if number not in self._child_starts:
            owners = as_numpy(self._cached(number, PARENT_COLUMNS[self.name]))
            firsts = owners.searchsorted(as_numpy(self._parent._cached(number, "row")))
            self._child_starts[number] = np.append(firsts, len(owners)).astype(np.int32)
        bounds = self._child_starts[number][offset : offset + len(parents) + 1].tolist()
        return [self.starts[number] + bound for bound in bounds]

    def locate(self, position: int) -> tuple[int, int]:
        """The segment's number, and the offset within it."""
        number = bisect_right(self.starts, position) - 1
        return number, int(position) - self.starts[number]

    def read(self, segment: int, columns: list[str] | None = None) -> pa.Table:
        return self._reader.rows(self._parts[segment].file, self.name, columns)

    def _cached(self, segment: int, name: str) -> pa.Array:
        return self._reader.column(self._parts[segment].file, self.name, name)

    def _gathered(self, name: str, positions: np.ndarray | None = None) -> np.ndarray:
        like = as_numpy(pa.nulls(0, SCHEMAS[self.name].field(name).type))
        bounds = self.starts if positions is None else positions.searchsorted(self.starts)
        gathered = np.empty((bounds[-1], *like.shape[1:]), like.dtype)
        for number, (first, end) in enumerate(pairwise(bounds)):
            if end > first:
                part = as_numpy(self.read(number, [name])[name])
                if positions is not None:
                    part = part[positions[first:end] - self.starts[number]]
                gathered[first:end] = part
        return gathered


def _encoded(text: pa.Array) -> tuple[np.ndarray, list[str]]:
    """A code for each cell, and the names that the codes stand for."""
    if not pa.types.is_dictionary(text.type):
        text = text.dictionary_encode()
    return as_numpy(text.indices), text.dictionary.to_pylist()
