"""Variants with their styles and photos, whatever table they came from, and their stored form."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.catalogue import columns
from retrieval.catalogue.column_types import typed_columns
from retrieval.catalogue.matching import check_link_count
from retrieval.catalogue.photo_names import names_in, normal, stem_and_suffix
from retrieval.tables.text_table import TextTable, codes_of, taken, text_column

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

    def regrouped(self, product: str) -> "Listing":
        """With another column as the product."""
        cells = spelt_alike(self.table.cells(product))
        styles = [cell or style for cell, style in zip(cells, self.styles, strict=True)]
        merged = defaultdict(list)
        for new, old in dict.fromkeys(zip(styles, self.styles, strict=True)):
            merged[new].append(self.style_photos.get(old, ()))
        style_photos = {style: _distinct(groups) for style, groups in merged.items()}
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


def stored_form(listing: Listing) -> tuple[pa.Table, dict[str, str]]:
    """The typed variants with the internal columns, and the settings to keep beside them."""
    table = listing.table
    color_columns = columns.all_named(table.columns, columns.COLOR)
    colors = first_filled(table, color_columns)
    names, colorways = table.cells(None), table.cells(None)
    rows_of = defaultdict(list)
    for row, style in enumerate(listing.styles):
        rows_of[style].append(row)
    count = 0
    for style, rows in rows_of.items():
        for colorway, photos, some in _photo_lists(listing, style, rows, colors):
            check_link_count(count := count + len(photos))
            cell = "\n".join(photos)
            for row in some:
                names[row], colorways[row] = cell, colorway
    typed, available = typed_columns(table, listing.lists), availability(table)
    if listing.shop and available is not None and "in_stock" not in map(str.lower, table.columns):
        typed = typed.append_column("in_stock", pa.array(available))
    for name, column in {
        columns.PHOTO_NAMES: text_column(names),
        columns.STYLE: pa.array(listing.styles, pa.string()).dictionary_encode(),
        columns.COLORWAY: pa.array(colorways, pa.string()).dictionary_encode(),
        columns.AVAILABLE: pa.array(np.ones(len(table), bool) if available is None else available),
    }.items():
        typed = typed.append_column(name, column)
    unnamed, used = np.array(list(map(bool, colorways))), []
    for name in color_columns:
        used += [name] if (unnamed & table.filled(name)).any() else []
        unnamed &= ~table.filled(name)
    return typed, {"key": listing.key, "product": listing.product, "color": "\n".join(used)}


def _photo_lists(
    listing: Listing, style: str, rows: list[int], colors: list[str]
) -> Iterator[tuple[str, Photos, list[int]]]:
    """A colourway's name, the names of some photos, and the variants that those show."""
    if len(rows) == 1 and not listing.shop and not listing.style_photos:
        yield "", listing.photos[rows[0]], rows
        return
    groups = _colorways(listing, rows, colors)
    tied = {c: _distinct(listing.photos[row] for row in some) for c, some in groups.items()}
    all_tied, shared = set(_distinct(tied.values())), []
    for photo in listing.style_photos.get(style, ()):
        if photo not in all_tied:
            if color := _color_in_name(photo, style, [c for c in groups if c and tied[c]]):
                tied[color] += (photo,)
            else:
                shared.append(photo)
    for color, some in groups.items():
        if listing.skus:
            codes = (style, f"{style}-{color}" if color else "", *(listing.skus[r] for r in some))
            yield color, _distinct([tied[color], shared, filter(None, codes)]), some
            continue
        # In a plain table a row's other cells may describe its photo, so it keeps to that photo.
        by_photos = defaultdict(list)
        for row in some:
            by_photos[listing.photos[row] or tied[color]].append(row)
        for photos, alike in by_photos.items():
            yield color, _distinct([photos, shared]), alike


def _colorways(listing: Listing, rows: list[int], colors: list[str]) -> dict[str, list[int]]:
    """Colours are apart only where each has a main photo of its own. The rest are named ""."""
    main: dict[str, str] = {}
    for row in rows:
        if listing.photos[row]:
            main.setdefault(colors[row].casefold(), listing.photos[row][0])
    groups = defaultdict(list)
    for row in rows:
        groups[main.get(colors[row].casefold())].append(row)
    if len(groups) == 1:
        return {"": rows}
    named: dict[str, list[int]] = defaultdict(list)
    for photo, some in groups.items():
        named[colors[some[0]] if photo else ""] += some
    return named


def _color_in_name(photo: str, style: str, colors: list[str]) -> str | None:
    """`mh01-gray_back.jpg` shows the grey one, though the table ties it to no variant."""
    name = _words(stem_and_suffix(normal(photo))[0].rpartition("/")[2]).replace(_words(style), " ")
    found = [color for color in colors[:100] if _words(color) in name]
    longest = max(found, key=len, default=None)
    return longest if all(_words(color) in _words(longest or "") for color in found) else None


def _words(text: str) -> str:
    return re.sub(r"[\W_]+", " ", f" {text.casefold()} ")


def _distinct(groups: Iterable[Iterable[str]]) -> Photos:
    return tuple(dict.fromkeys(name for group in groups for name in group))
