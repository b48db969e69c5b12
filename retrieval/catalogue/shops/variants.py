"""Steps that the exports share: options become fields, and variants inherit from parents."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from retrieval.catalogue.columns import all_named, first_named
from retrieval.catalogue.listing import (
    Listing,
    inherited,
)
from retrieval.tables.text_table import TextTable, text_column

_MOST_OPTIONS = 100  # that become fields, the commonest first

Options = Sequence[tuple[str, str]]  # a row's names and values, such as Size and M


def column(table: TextTable, *names: str) -> str | None:
    return first_named(table.columns, names)


def columns(table: TextTable, *names: str) -> list[str]:
    return all_named(table.columns, names)


def with_column(table: TextTable, name: str, cells: list[str]) -> TextTable:
    """Unless the table has one of that name."""
    if name.casefold() in map(str.casefold, table.columns) or not any(cells):
        return table
    return replace(table, columns=table.columns | {name: text_column(cells)})


def numbered_options(table: TextTable, name: str, value: str) -> Iterable[Options]:
    pairs: list[Iterable[tuple[str, str]]] = []
    while named := column(table, name.format(len(pairs) + 1)):
        values = table.cells(column(table, value.format(len(pairs) + 1)))
        pairs.append(zip(table.cells(named), values, strict=True))
    return zip(*pairs, strict=True)


def with_options(table: TextTable, options: Iterable[Options]) -> TextTable:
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
        table = with_column(table, f"Option {name}" if name.casefold() in taken else name, cells)
    return table


def with_parents(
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
    variants = with_column(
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
