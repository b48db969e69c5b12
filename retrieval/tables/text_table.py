"""A table of text, kept in Arrow so that memory follows the data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.errors import OutfitError
from retrieval.tables import TABLE_BYTE_LIMIT

MOST_CELLS = 100_000_000
MOST_COLUMNS = 2_000


@dataclass(frozen=True)
class TextTable:
    """Every cell as trimmed text, so that a code such as 007 is not harmed on the way in."""

    name: str  # for messages
    columns: dict[str, pa.DictionaryArray]  # an empty cell is null
    numeric: frozenset[str] = frozenset()  # columns that the file itself stores as numbers
    separator: str | None = None
    notes: list[str] = field(default_factory=list)  # what the user should know of the reading

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def find(self, name: str) -> str:
        """The column with this name in any letter case."""
        for column in self.columns:
            if column.casefold() == name.strip().casefold():
                return column
        raise OutfitError(
            f"{self.name} has no column '{name}'. Its columns are: {', '.join(self.columns)}."
        )

    def cells(self, name: str | None) -> list[str]:
        """Empty cells are "", as are all cells of the column None."""
        if name is None:
            return [""] * len(self)
        distinct = np.array([*self.columns[name].dictionary.to_pylist(), ""], object)
        return list(distinct[codes_of(self.columns[name])])

    def filled(self, name: str) -> np.ndarray:
        return np.asarray(codes_of(self.columns[name]) >= 0)

    def take(self, rows: np.ndarray) -> TextTable:
        return replace(self, columns={n: taken(column, rows) for n, column in self.columns.items()})


def codes_of(column: pa.DictionaryArray) -> np.ndarray:
    """Each cell's place in the column's dictionary, or -1."""
    return np.asarray(column.indices.fill_null(-1))


def taken(column: pa.DictionaryArray, rows: np.ndarray) -> pa.DictionaryArray:
    """These rows, with no value left in the dictionary that none of them has."""
    used = column.indices.take(rows).dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, column.dictionary.take(used.dictionary))


def text_column(cells: Sequence[str] | pa.Array) -> pa.DictionaryArray:
    return trimmed(cells).dictionary_encode()


def trimmed(cells: Sequence[str | None] | pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(pa.array(cells, pa.string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def check_size(name: str, cells: int = 0, columns: int = 0, text: int = 0) -> None:
    for count, most, what in (
        (cells, MOST_CELLS, "cells"),
        (columns, MOST_COLUMNS, "columns"),
        (text, TABLE_BYTE_LIMIT, "bytes once unpacked"),
    ):
        if count > most:
            raise OutfitError(
                f"{name} has more than {most:,} {what}. Keep only the rows and columns you need."
            )


def named_table(
    name: str,
    header: Sequence[str],
    cells: Sequence[pa.DictionaryArray],
    numeric: Iterable[int] = (),
) -> TextTable:
    """Blank rows and repeats of the header are left out. `numeric` are places of columns."""
    columns: dict[str, pa.DictionaryArray] = {}
    taken_names, numeric_names, places = set(), set(), set(numeric)
    filled, repeats = np.zeros(len(cells[0]) if cells else 0, bool), np.True_
    for place, column in enumerate(cells):
        title = header[place] if place < len(header) else ""
        if not title and column.null_count == len(column):
            continue
        codes, title_code = codes_of(column), column.dictionary.index(title).as_py()
        filled |= codes >= 0
        repeats = repeats & (codes == title_code) & (title_code >= 0 or not title)
        if title.casefold() in taken_names:
            if "image" not in title.casefold():  # feeds repeat `additional_image_link`
                raise OutfitError(f"{name} has two columns called '{title}'. Rename one.")
            title = f"{title} {place + 1}"
        title = title or f"column {place + 1}"
        taken_names.add(title.casefold())
        columns[title] = column
        numeric_names |= {title} if place in places else set()
    if not (kept := filled & ~repeats).any():
        raise OutfitError(f"{name} has no rows under a header. Name the columns in its first row.")
    table = TextTable(name, columns, frozenset(numeric_names))
    return table if kept.all() else table.take(np.flatnonzero(kept))
