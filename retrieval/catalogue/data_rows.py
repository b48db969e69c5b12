"""Leaving out the rows of a table that describe no product."""

import re

import numpy as np
import pyarrow as pa

from retrieval.catalogue.column_types import present_values
from retrieval.catalogue.values import look_like_amounts, read_numbers
from retrieval.tables.text_table import TextTable, codes_of, taken

_UNIT = re.compile(
    r"[(\[].{0,20}[)\]]|(in )?[^\w\s]{1,3}|(in )?(?-i:[A-Z]{3})|unit(s|\(s\))?|text|pcs|pieces|"
    r"stk|[kmc]?[gm]|in|inch(es)?|lbs?|oz|zł|kr|[dmy]{1,4}([-./][dmy]{1,4}){2}",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)


def data_rows(table: TextTable) -> TextTable:
    """Without a row of units at the top, a row of totals at the end, or rows repeated whole."""
    return _without_repeats(_without_totals(_without_units(table)))


def _without_totals(table: TextTable) -> TextTable:
    last = [column[-1].as_py() for column in table.columns.values() if column[-1].is_valid]
    if len(table) < 2 or not last or not _TOTAL.fullmatch(last[0]):
        return table
    if not look_like_amounts(pa.array(last[1:], pa.string())).all():
        return table
    table.notes.append(f"The last row, '{last[0]}', is left out.")
    return table.take(np.arange(len(table) - 1))


def _without_repeats(table: TextTable) -> TextTable:
    groups = np.zeros(len(table), np.int64)
    for column in table.columns.values():
        if (size := len(column.dictionary)) == len(table):
            return table
        if size:
            encoded = pa.array(groups * (size + 1) + codes_of(column) + 1).dictionary_encode()
            groups = np.asarray(encoded.indices, np.int64)
            if len(encoded.dictionary) == len(table):
                return table
    return table.take(np.sort(np.unique(groups, return_index=True)[1]))


def _without_units(table: TextTable) -> TextTable:
    """A row of units under the header would turn each column of numbers into text."""
    first = {
        name: column[0].as_py() for name, column in table.columns.items() if column[0].is_valid
    }
    if len(table) < 2 or not all(map(_UNIT.fullmatch, first.values())):
        return table
    rest = np.arange(1, len(table))
    below = (present_values(taken(table.columns[name], rest).dictionary)[0] for name in first)
    if not any(read_numbers(values).by_mark for values in below):
        return table
    table.notes.append(
        f"The row of units under the header is left out: {', '.join(first.values())}."
    )
    return table.take(rest)
