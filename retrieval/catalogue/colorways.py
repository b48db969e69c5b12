"""A listing's stored form: each variant with its colourway, and the photos that show it."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from retrieval.catalogue import columns
from retrieval.catalogue.column_types import typed_columns
from retrieval.catalogue.listing import Listing, Photos, availability, distinct_photos, first_filled
from retrieval.catalogue.matching import check_link_count
from retrieval.catalogue.photo_names import normal, stem_and_suffix
from retrieval.tables.text_table import text_column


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
    tied = {c: distinct_photos(listing.photos[row] for row in some) for c, some in groups.items()}
    all_tied, shared = set(distinct_photos(tied.values())), []
    for photo in listing.style_photos.get(style, ()):
        if photo not in all_tied:
            if color := _color_in_name(photo, style, [c for c in groups if c and tied[c]]):
                tied[color] += (photo,)
            else:
                shared.append(photo)
    for color, some in groups.items():
        if listing.skus:
            codes = (style, f"{style}-{color}" if color else "", *(listing.skus[r] for r in some))
            yield color, distinct_photos([tied[color], shared, filter(None, codes)]), some
            continue
        # In a plain table a row's other cells may describe its photo, so it keeps to that photo.
        by_photos = defaultdict(list)
        for row in some:
            by_photos[listing.photos[row] or tied[color]].append(row)
        for photos, alike in by_photos.items():
            yield color, distinct_photos([photos, shared]), alike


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
