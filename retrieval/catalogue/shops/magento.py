"""Magento 2's product export."""

import re
from dataclasses import replace
from functools import cache

import numpy as np

from retrieval.catalogue.columns import simplified
from retrieval.catalogue.listing import (
    Listing,
    first_rows,
    photos_in,
)
from retrieval.catalogue.shops.variants import (
    Options,
    column,
    columns,
    with_options,
    with_parents,
)
from retrieval.tables.text_table import TextTable

_PAIR = re.compile(r'(\w+)=(?:"((?:[^"]|"")*+)"|(.*?))(?=,\w+=|$)', re.DOTALL)


def read_magento(table: TextTable, keys: list[str]) -> Listing | None:
    """A `configurable` row lists the SKUs of its variants, with their sizes and colours."""
    sku, listed = column(table, "sku"), column(table, "configurable_variations")
    images = columns(table, "base_image", "additional_images", "small_image", "thumbnail_image")
    if not sku or not (listed or (images and column(table, "attribute_set_code", "product_type"))):
        return None
    if view := column(table, "store_view_code"):  # such a row holds only what one store changes
        order = np.argsort(table.filled(view), kind="stable")
        table = table.take(np.sort(order[np.unique(first_rows(table.take(order).cells(sku)))]))
    row_of = {code: row for row, code in enumerate(table.cells(sku))}
    attributes = table.cells(column(table, "additional_attributes"))
    options, parents = list(map(cache(_pairs), attributes)), np.arange(len(table))
    for parent, cell in enumerate(table.cells(listed)):
        for pairs in map(dict, map(_pairs, cell.split("|")) if cell else ()):
            if (row := row_of.get(pairs.pop("sku", ""))) is not None and parents[row] == row:
                options[row], parents[row] = (*options[row], *pairs.items()), parent
    before, table = table, with_options(table, options)
    own = columns(table, "qty", "special_price", "special_price_from_date", "special_price_to_date")
    own += [name for name in table.columns if simplified(name).startswith("configurable")]
    photos = [
        tuple(name for name in names if name != "no_selection")
        for names in photos_in(table, keys + images)
    ]
    listing = with_parents(
        table,
        parents,
        table.cells(sku),
        photos,
        own,
        columns(table, "name", "visibility", "url_key"),
    )
    lists = [*columns(table, "categories"), *table.columns.keys() - before.columns.keys()]
    return replace(listing, key=next(iter(keys + images), sku), shop="Magento", lists=lists)


def _pairs(cell: str) -> Options:
    return [
        (name, (quoted.replace('""', '"') or plain).replace("|", ", "))
        for name, quoted, plain in _PAIR.findall(cell.replace('"|"', "|"))
        if name not in ("has_options", "required_options")
    ]
