"""Shopify's product export, with its older or its newer column names."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from retrieval.catalogue.columns import simplified
from retrieval.catalogue.listing import (
    Listing,
    first_filled,
    first_rows,
    inherited,
    photos_in,
    spelt_alike,
)
from retrieval.catalogue.shops.variants import (
    column,
    columns,
    numbered_options,
    with_column,
    with_options,
)
from retrieval.tables.text_table import TextTable

_VARIANT_COLUMN = re.compile(
    r"variant|option\dvalue|sku|barcode|price|compareat|costperitem|unitprice|inventory|weight|"
    r"continueselling|googleshopping(mpn|manufacturerpart)"
)


def read_shopify(table: TextTable, keys: list[str]) -> Listing | None:
    """A product's first row describes it. A further row holds a variant, a photo, or both."""
    handle = column(table, "handle", "url handle")
    images = columns(table, "image src", "product image url")
    tied = columns(table, "variant image", "variant image url")
    if not handle or not (images or tied or column(table, "option1 value", "variant sku")):
        return None
    # A row without a handle starts a product if it has a title, and else continues one.
    named = first_filled(table, [handle, *columns(table, "title")])
    handles = spelt_alike(named)
    for row in range(1, len(handles)):
        handles[row] = handles[row] or handles[row - 1]
    firsts = first_rows(handles)
    own = [name for name in table.columns if _VARIANT_COLUMN.match(simplified(name))]
    is_variant = np.logical_or.reduce([np.zeros(len(table), bool), *map(table.filled, own)])
    is_variant[np.setdiff1d(firsts, firsts[is_variant])] = True  # a product without variants
    style_photos = defaultdict[str, dict[str, None]](dict)
    for style, photos in zip(handles, photos_in(table, images), strict=True):
        style_photos[style].update(dict.fromkeys(photos))
    rows = np.flatnonzero(is_variant)
    per_photo = columns(table, "image position", "image alt text")
    variants = inherited(_without(table, per_photo), rows, firsts[rows], own, [handle, *images])
    variants = with_options(variants, numbered_options(variants, "option{} name", "option{} value"))
    variants = with_column(variants, "price", variants.cells(column(table, "variant price")))
    return Listing(
        variants,
        [handles[row] for row in rows],
        photos_in(variants, [*tied, *(key for key in keys if key not in images + per_photo)]),
        next(iter(keys + images + tied), handle),
        handle,
        {style: tuple(photos) for style, photos in style_photos.items()},
        "Shopify",
        [sku.removeprefix("'") for sku in variants.cells(column(table, "variant sku", "sku"))],
        columns(table, "tags"),
    )


def _without(table: TextTable, names: list[str]) -> TextTable:
    return replace(
        table, columns={n: cells for n, cells in table.columns.items() if n not in names}
    )
