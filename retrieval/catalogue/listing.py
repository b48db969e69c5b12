"""Variants with their styles and photos, whatever table they came from."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pyarrow.compute as pc

from retrieval.catalogue import columns
from retrieval.catalogue.photo_names import names_in
from retrieval.tables.text_table import TextTable, codes_of, taken

Photos = tuple[str, ...]

_SOLD_OUT = r"^(?:-.*\d.*|0+(?:[.,]0*)?|false|no|out.?of.?stock|sold.?out|discontinued)$"


@dataclass(frozen=True)
class Listing:
    table: TextTable  # a row for each variant
    styles: list[str]  # each variant's product, before it is split into colourways
    photos: list[Photos]  # those that the table ties to each variant, the main one first
    key: str  # the column that names them
    product: str  # the column that `styles` are from
    style_photos: dict[str, Photos] = field(default_factory=dict)  # tied to no variant
    shop: str | None = None  # whose export this is
    skus: list[str] | None = None  # where photos may also be saved under their product's codes
    lists: Collection[str] = ()  # columns with several values in a cell

    def photo_names(self) -> Iterator[str]:
        for photos in (*dict.fromkeys(self.photos), *self.style_photos.values()):
            yield from photos

    def regrouped(self, product: str) -> Listing:
        """With another column as the product."""
        cells = spelt_alike(self.table.cells(product))
        styles = [cell or style for cell, style in zip(cells, self.styles, strict=True)]
        merged = defaultdict(list)
        for new, old in dict.fromkeys(zip(styles, self.styles, strict=True)):
            merged[new].append(self.style_photos.get(old, ()))
        style_photos = {style: distinct_photos(groups) for style, groups in merged.items()}
        return replace(self, styles=styles, product=product, style_photos=style_photos)


def photos_in(table: TextTable, names: Sequence[str]) -> list[Photos]:
    """For each row, the photos that these columns name."""

    @cache
    def photos(*cells: str) -> Photos:
        return tuple(dict.fromkeys(name for cell in cells for name in names_in(cell)))

    return list(map(photos, *map(table.cells, names))) if names else [()] * len(table)


def inherited(
    table: TextTable,
    rows: np.ndarray,
    parents: np.ndarray,
    own: Collection[str] = (),
    of_parent: Collection[str] = (),
) -> TextTable:
    """These rows, each with its parent row's value where it has none, except in `own` columns.

    In `of_parent` columns the parent's value wins.
    """
    result = {}
    for name, column in table.columns.items():
        first, second = (parents, rows) if name in of_parent else (rows, parents)
        filled = table.filled(name)[first]
        result[name] = taken(column, rows if name in own else np.where(filled, first, second))
    return replace(table, columns=result)


def first_rows(cells: Sequence[str]) -> np.ndarray:
    """For each row, the first one with the same cell."""
    firsts: dict[str, int] = {}
    return np.array([firsts.setdefault(cell, row) for row, cell in enumerate(cells)])


def spelt_alike(ids: Sequence[str]) -> list[str]:
    """Ids that differ only in letter case or in Unicode form get the first one's spelling."""
    firsts: dict[str, str] = {}
    return [firsts.setdefault(unicodedata.normalize("NFKC", id_).casefold(), id_) for id_ in ids]


def first_filled(table: TextTable, names: Iterable[str]) -> list[str]:
    """For each row, its first value in these columns."""
    cells = table.cells(None)
    for name in names:
        cells = [cell or other for cell, other in zip(cells, table.cells(name), strict=True)]
    return cells


def availability(table: TextTable) -> np.ndarray | None:
    """True unless a column about stock says sold out. None if the table has no such column."""
    available = None
    for name in columns.all_named(table.columns, columns.STOCK):
        cells = table.columns[name]
        sold_out = np.asarray(
            pc.match_substring_regex(cells.dictionary, _SOLD_OUT, ignore_case=True)
        )
        fine = np.append(~sold_out, True)[codes_of(cells)]
        available = fine if available is None else available & fine
    return available


def distinct_photos(groups: Iterable[Iterable[str]]) -> Photos:
    return tuple(dict.fromkeys(name for group in groups for name in group))
