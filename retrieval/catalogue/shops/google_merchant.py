"""Google Merchant feeds, and the feeds of other platforms that use their columns."""

import numpy as np

from retrieval.catalogue.columns import simplified
from retrieval.catalogue.listing import (
    Listing,
    first_filled,
    first_rows,
    photos_in,
)
from retrieval.catalogue.shops.variants import column, columns
from retrieval.tables.text_table import TextTable


def read_google_merchant(table: TextTable, keys: list[str]) -> Listing | None:
    """A row for each variant, complete in itself."""
    images, ids = columns(table, "image_link"), columns(table, "item_group_id", "id")
    if not images or not ids:
        return None
    images += [name for name in table.columns if simplified(name).startswith("additionalimagelink")]
    photos, styles = photos_in(table, keys + images), first_filled(table, ids)
    # Items outside any group that share their main photo are still one product's sizes.
    grouped = table.filled(ids[0]) if len(ids) > 1 else np.zeros(len(table), bool)
    firsts = first_rows([names[0] if names else str(row) for row, names in enumerate(photos)])
    titles = table.cells(column(table, "title"))
    styles = [
        styles[first if not grouped[row] and titles[first] == titles[row] else row] or f"row {row}"
        for row, first in enumerate(firsts.tolist())
    ]
    product = "\n".join(name for name in ids if name != ids[-1] or not grouped.all())
    skus = table.cells(ids[-1])
    return Listing(table, styles, photos, (keys + images)[0], product, {}, "Google Merchant", skus)
