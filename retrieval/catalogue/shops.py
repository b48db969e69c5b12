"""The exports of Shopify, Magento, WooCommerce and Google Merchant, known by their columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate

import numpy as np

from retrieval.catalogue.columns import all_named, first_named, simplified
from retrieval.catalogue.listing import (
    Listing,
    first_filled,
    first_rows,
    inherited,
    photos_in,
    spelt_alike,
)
from retrieval.tables.text_table import TextTable, text_column

_MOST_OPTIONS = 100  # that become fields, the commonest first
_SHOPIFY_VARIANT_COLUMN = re.compile(
    r"variant|option\dvalue|sku|barcode|price|compareat|costperitem|unitprice|inventory|weight|"
    r"continueselling|googleshopping(mpn|manufacturerpart)"
)
_MAGENTO_PAIR = re.compile(r'(\w+)=(?:"((?:[^"]|"")*+)"|(.*?))(?=,\w+=|$)', re.DOTALL)

Options = Sequence[tuple[str, str]]  # a row's names and values, such as Size and M


def shop_listing(table: TextTable, key: str | None) -> Listing | None:
    """`key` is a further column of photo names."""
    keys = [key] if key else []
    readers = (_shopify, _magento, _woocommerce, _google_merchant)
    return next(filter(None, (read(table, keys) for read in readers)), None)


def _shopify(table: TextTable, keys: list[str]) -> Listing | None:
    """A product's first row describes it. A further row holds a variant, a photo, or both."""
    handle = _column(table, "handle", "url handle")
    images = _columns(table, "image src", "product image url")
    tied = _columns(table, "variant image", "variant image url")
    if not handle or not (images or tied or _column(table, "option1 value", "variant sku")):
        return None
    # A row without a handle starts a product if it has a title, and else continues one.
    named = first_filled(table, [handle, *_columns(table, "title")])
    handles = list(accumulate(spelt_alike(named), lambda above, name: name or above))
    firsts = first_rows(handles)
    own = [name for name in table.columns if _SHOPIFY_VARIANT_COLUMN.match(simplified(name))]
    is_variant = np.logical_or.reduce([np.zeros(len(table), bool), *map(table.filled, own)])
    is_variant[np.setdiff1d(firsts, firsts[is_variant])] = True  # a product without variants
    style_photos = defaultdict[str, dict[str, None]](dict)
    for style, photos in zip(handles, photos_in(table, images), strict=True):
        style_photos[style].update(dict.fromkeys(photos))
    rows = np.flatnonzero(is_variant)
    per_photo = _columns(table, "image position", "image alt text")
    variants = inherited(_without(table, per_photo), rows, firsts[rows], own, [handle, *images])
    variants = _with_options(
        variants, _numbered_options(variants, "option{} name", "option{} value")
    )
    variants = _with_column(variants, "price", variants.cells(_column(table, "variant price")))
    return Listing(
        variants,
        [handles[row] for row in rows],
        photos_in(variants, [*tied, *(key for key in keys if key not in images + per_photo)]),
        next(iter(keys + images + tied), handle),
        handle,
        {style: tuple(photos) for style, photos in style_photos.items()},
        "Shopify",
        [sku.removeprefix("'") for sku in variants.cells(_column(table, "variant sku", "sku"))],
        _columns(table, "tags"),
    )


def _magento(table: TextTable, keys: list[str]) -> Listing | None:
    """A `configurable` row lists the SKUs of its variants, with their sizes and colours."""
    sku, listed = _column(table, "sku"), _column(table, "configurable_variations")
    images = _columns(table, "base_image", "additional_images", "small_image", "thumbnail_image")
    if not sku or not (listed or (images and _column(table, "attribute_set_code", "product_type"))):
        return None
    if view := _column(table, "store_view_code"):  # such a row holds only what one store changes
        order = np.argsort(table.filled(view), kind="stable")
        table = table.take(np.sort(order[np.unique(first_rows(table.take(order).cells(sku)))]))
    row_of = {code: row for row, code in enumerate(table.cells(sku))}
    attributes = table.cells(_column(table, "additional_attributes"))
    options, parents = list(map(cache(_magento_pairs), attributes)), np.arange(len(table))
    for parent, cell in enumerate(table.cells(listed)):
        for pairs in map(dict, map(_magento_pairs, cell.split("|")) if cell else ()):
            if (row := row_of.get(pairs.pop("sku", ""))) is not None and parents[row] == row:
                options[row], parents[row] = (*options[row], *pairs.items()), parent
    before, table = table, _with_options(table, options)
    own = _columns(
        table, "qty", "special_price", "special_price_from_date", "special_price_to_date"
    )
    own += [name for name in table.columns if simplified(name).startswith("configurable")]
    photos = [
        tuple(name for name in names if name != "no_selection")
        for names in photos_in(table, keys + images)
    ]
    listing = _with_parents(
        table,
        parents,
        table.cells(sku),
        photos,
        own,
        _columns(table, "name", "visibility", "url_key"),
    )
    lists = [*_columns(table, "categories"), *table.columns.keys() - before.columns.keys()]
    return replace(listing, key=next(iter(keys + images), sku), shop="Magento", lists=lists)


def _woocommerce(table: TextTable, keys: list[str]) -> Listing | None:
    """A `variation` names its parent by SKU or as `id:44`. An empty attribute means any."""
    parent, images = _column(table, "parent"), _columns(table, "images")
    if not (images and _column(table, "type") and (parent or _column(table, "regular price"))):
        return None
    if not (ids := _columns(table, "sku", "id")):
        return None
    codes, numbers = first_filled(table, ids), table.cells(_column(table, "id"))
    row_of = {f"id:{number}": row for row, number in enumerate(numbers)}
    row_of |= {code: row for row, code in enumerate(codes) if code}
    parents = np.array([row_of.get(cell, row) for row, cell in enumerate(table.cells(parent))])
    for name in _columns(table, "stock", "tax class"):
        cells = ["" if cell == "parent" else cell for cell in table.cells(name)]
        table = replace(table, columns=table.columns | {name: text_column(cells)})
    before = table
    table = _with_options(
        table, _numbered_options(table, "attribute {} name", "attribute {} values")
    )
    lists = [*_columns(table, "categories", "tags"), *table.columns.keys() - before.columns.keys()]
    prices = _columns(table, "sale price", "regular price")
    table = _with_column(table, "price", first_filled(table, prices))
    own = [name for name in before.columns if simplified(name).startswith("attribute")]
    photos = photos_in(table, keys + images)
    listing = _with_parents(table, parents, codes, photos, own, _columns(table, "name"))
    return replace(listing, key=(keys + images)[0], shop="WooCommerce", lists=lists)


def _google_merchant(table: TextTable, keys: list[str]) -> Listing | None:
    """A row for each variant, complete in itself."""
    images, ids = _columns(table, "image_link"), _columns(table, "item_group_id", "id")
    if not images or not ids:
        return None
    images += [name for name in table.columns if simplified(name).startswith("additionalimagelink")]
    photos, styles = photos_in(table, keys + images), first_filled(table, ids)
    # Items outside any group that share their main photo are still one product's sizes.
    grouped = table.filled(ids[0]) if len(ids) > 1 else np.zeros(len(table), bool)
    firsts = first_rows([names[0] if names else str(row) for row, names in enumerate(photos)])
    titles = table.cells(_column(table, "title"))
    styles = [
        styles[first if not grouped[row] and titles[first] == titles[row] else row] or f"row {row}"
        for row, first in enumerate(firsts.tolist())
    ]
    product = "\n".join(name for name in ids if name != ids[-1] or not grouped.all())
    skus = table.cells(ids[-1])
    return Listing(table, styles, photos, (keys + images)[0], product, {}, "Google Merchant", skus)


def _with_parents(
    table: TextTable,
    parents: np.ndarray,
    codes: list[str],
    photos: list[tuple[str, ...]],
    own: list[str],
    of_parent: list[str],
) -> Listing:
    """A row with children describes a product, and is no variant itself."""
    every = np.arange(len(table))
    rows = np.setdiff1d(every, parents[parents != every])
    styles = [codes[parent] or f"row {parent + 1}" for parent in parents[rows].tolist()]
    variants = _with_column(
        inherited(table, rows, parents[rows], own, of_parent), "parent_sku", styles
    )
    return Listing(
        variants,
        styles,
        [photos[row] for row in rows],
        key="",
        product="parent_sku",
        style_photos={s: photos[p] for s, p in zip(styles, parents[rows].tolist(), strict=True)},
        skus=[codes[row] for row in rows],
    )


def _magento_pairs(cell: str) -> Options:
    return [
        (name, (quoted.replace('""', '"') or plain).replace("|", ", "))
        for name, quoted, plain in _MAGENTO_PAIR.findall(cell.replace('"|"', "|"))
        if name not in ("has_options", "required_options")
    ]


def _numbered_options(table: TextTable, name: str, value: str) -> Iterable[Options]:
    pairs = []
    while named := _column(table, name.format(len(pairs) + 1)):
        values = table.cells(_column(table, value.format(len(pairs) + 1)))
        pairs.append(zip(table.cells(named), values, strict=True))
    return zip(*pairs, strict=True)


def _with_options(table: TextTable, options: Iterable[Options]) -> TextTable:
    """A field for each option, so that `size=M` holds whichever column a product has it in."""
    names, values = dict[str, str](), defaultdict[str, dict[int, str]](dict)
    for row, pairs in enumerate(options):
        for name, value in pairs:
            if name and value and value != "Default Title":
                values[names.setdefault(name.casefold(), name)][row] = value
    commonest = Counter({name: len(cells) for name, cells in values.items()})
    kept, taken = dict(commonest.most_common(_MOST_OPTIONS)), set(map(str.casefold, table.columns))
    for name in filter(kept.__contains__, values):
        cells = table.cells(None)
        for row, value in values[name].items():
            cells[row] = value
        table = _with_column(table, f"Option {name}" if name.casefold() in taken else name, cells)
    return table


def _with_column(table: TextTable, name: str, cells: list[str]) -> TextTable:
    """Unless the table has one of that name."""
    if name.casefold() in map(str.casefold, table.columns) or not any(cells):
        return table
    return replace(table, columns=table.columns | {name: text_column(cells)})


def _without(table: TextTable, names: list[str]) -> TextTable:
    return replace(
        table, columns={n: cells for n, cells in table.columns.items() if n not in names}
    )


def _column(table: TextTable, *names: str) -> str | None:
    return first_named(table.columns, names)


def _columns(table: TextTable, *names: str) -> list[str]:
    return all_named(table.columns, names)
