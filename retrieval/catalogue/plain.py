"""A table of no known shop: rows that share a photo, or a product, are that product's variants."""

from collections.abc import Sequence

import numpy as np

from retrieval.catalogue import columns
from retrieval.catalogue.listing import (
    Listing,
    Photos,
    first_rows,
    inherited,
    photos_in,
    spelt_alike,
)
from retrieval.photos.addresses import Address, is_address
from retrieval.tables.text_table import TextTable


def plain_listing(table: TextTable, keys: Sequence[str], product: str | None) -> Listing:
    photos = photos_in(table, keys)
    styles = _named_by_photo(photos)
    if not product:
        return Listing(table, styles, photos, keys[0], keys[0])
    named = spelt_alike(table.cells(product))
    styles = [cell or style for cell, style in zip(named, styles, strict=True)]
    firsts = first_rows(styles)
    later = firsts != np.arange(len(table))
    # Some tables describe a product on its first row only, and add rows for further photos.
    others = [name for name in table.columns if name not in (product, *keys)]
    is_variant = np.logical_or.reduce([~later, *map(table.filled, others)])
    stock = columns.all_named(others, columns.STOCK)
    own = [*keys, *stock, *(name for name in others if table.filled(name)[later].any())]
    style_photos: dict[str, dict[str, None]] = {}
    for row in np.flatnonzero(~is_variant).tolist():
        style_photos.setdefault(styles[row], {}).update(dict.fromkeys(photos[row]))
    rows = np.flatnonzero(is_variant)
    return Listing(
        inherited(table, rows, firsts[rows], own),
        [styles[row] for row in rows],
        [photos[row] for row in rows],
        keys[0],
        product,
        {style: tuple(names) for style, names in style_photos.items()},
    )


def _named_by_photo(photos: list[Photos]) -> list[str]:
    """Addresses are cut to their file names, if those tell them apart."""
    keys = [names[0] if names else f"row {row + 1}" for row, names in enumerate(photos)]
    short = {key: Address(key).name if is_address(key) else key for key in keys}
    return [short[key] for key in keys] if len(set(short.values())) == len(short) else keys
