"""WooCommerce's product export."""

from dataclasses import replace

import numpy as np

from retrieval.catalogue.columns import simplified
from retrieval.catalogue.listing import (
    Listing,
    first_filled,
    photos_in,
)
from retrieval.catalogue.shops.variants import (
    column,
    columns,
    numbered_options,
    with_column,
    with_options,
    with_parents,
)
from retrieval.tables.text_table import TextTable, text_column


def read_woocommerce(table: TextTable, keys: list[str]) -> Listing | None:
    """A `variation` names its parent by SKU or as `id:44`. An empty attribute means any."""
    parent, images = column(table, "parent"), columns(table, "images")
    if not (images and column(table, "type") and (parent or column(table, "regular price"))):
        return None
    if not (ids := columns(table, "sku", "id")):
        return None
    codes, numbers = first_filled(table, ids), table.cells(column(table, "id"))
    row_of = {f"id:{number}": row for row, number in enumerate(numbers)}
    row_of |= {code: row for row, code in enumerate(codes) if code}
    parents = np.array([row_of.get(cell, row) for row, cell in enumerate(table.cells(parent))])
    for name in columns(table, "stock", "tax class"):
        cells = ["" if cell == "parent" else cell for cell in table.cells(name)]
        table = replace(table, columns=table.columns | {name: text_column(cells)})
    before = table
    table = with_options(table, numbered_options(table, "attribute {} name", "attribute {} values"))
    lists = [*columns(table, "categories", "tags"), *table.columns.keys() - before.columns.keys()]
    prices = columns(table, "sale price", "regular price")
    table = with_column(table, "price", first_filled(table, prices))
    own = [name for name in before.columns if simplified(name).startswith("attribute")]
    photos = photos_in(table, keys + images)
    listing = with_parents(table, parents, codes, photos, own, columns(table, "name"))
    return replace(listing, key=(keys + images)[0], shop="WooCommerce", lists=lists)
