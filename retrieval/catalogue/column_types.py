"""Reading a column of text as numbers or dates, where it can be read in only one way."""

import re
from collections.abc import Container
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.catalogue.columns import PRICE, STOCK, simplified
from retrieval.catalogue.values import Numbers, look_like_amounts, read_dates, read_numbers
from retrieval.tables.text_table import TextTable

_NO_VALUE = "- \u2013 \u2014 n/a na nan null none #n/a #div/0! #value! #ref! #num! #name?".split()
_DATE_NAME = re.compile(
    r"(?<![a-z])(date|datum|day|added|created|updated|modified|released?|launch(ed)?|published|"
    r"since|until|expires|fecha)(?![a-z]|.id)|(?-i:Date)|date$|datum$|_at$|_on$",
    re.IGNORECASE,
)
_SERIAL_OF_1970 = 25_569  # Excel counts days from the end of 1899
_PLAUSIBLE_SERIALS = (_SERIAL_OF_1970, 73_050)  # to 2099
_SAMPLE = 50


def typed_columns(table: TextTable, lists: Container[str] = ()) -> pa.Table:
    """Numbers, dates or text. A column with two readings, such as 1,234 alone, stays text.

    `lists` are columns whose cells hold several values between commas. What the user should know
    is added to the table's notes.
    """
    values = {name: present_values(column.dictionary) for name, column in table.columns.items()}
    readings = {name: _numbers(cells) for name, (cells, _) in values.items()}
    # One file uses one decimal mark, so a column that shows it settles the others.
    marks = {
        min(numbers.by_mark)
        for name, numbers in readings.items()
        if len(numbers.by_mark) == 1 and name not in table.numeric and name not in lists
    }
    fields, arrays = [], []
    for name, column in table.columns.items():
        (cells, places), metadata = values[name], {}
        if name in lists and _has_comma(cells):
            typed, metadata = None, {"list": ","}
        elif (numbers := _one_reading(table, name, cells, readings[name], marks)) is not None:
            typed = _as_numbers(table, name, numbers)
            metadata = {"currency": readings[name].currency} if readings[name].currency else {}
        else:
            typed = _as_dates(table, name, cells)
        arrays.append(column if typed is None else typed.take(places.take(column.indices)))
        fields.append(pa.field(name, arrays[-1].type, metadata=metadata or None))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def present_values(distinct: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The cells that are not N/A, and each distinct cell's place among them."""
    words = "|".join(map(re.escape, _NO_VALUE))
    absent = np.asarray(pc.match_substring_regex(distinct, f"^(?:{words})$", ignore_case=True))
    places = pa.array(np.cumsum(~absent) - 1, mask=absent)
    return distinct.filter(~absent) if absent.any() else distinct, places


def _numbers(cells: pa.Array) -> Numbers:
    return read_numbers(cells) if read_numbers(cells[:_SAMPLE]).by_mark else Numbers({})


def _has_comma(cells: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring(cells, ",")).as_py())


def _one_reading(
    table: TextTable, name: str, cells: pa.Array, numbers: Numbers, marks: set[str]
) -> np.ndarray | None:
    options = numbers.by_mark
    if len(options) < 2 or np.array_equal(options["."], options[","]):
        return next(iter(options.values()), None)
    if name in table.numeric:
        return options["."]
    if len(marks) == 1:
        return options[min(marks)]
    return options["."] if table.separator != ";" and not _has_comma(cells) else None


def _as_numbers(table: TextTable, name: str, numbers: np.ndarray) -> pa.Array:
    first, last = _PLAUSIBLE_SERIALS
    if _DATE_NAME.search(name) and first <= numbers.min() and numbers.max() <= last:
        dates = pa.array((numbers - _SERIAL_OF_1970).astype(np.int32), pa.date32())
        table.notes.append(f"'{name}' is read as Excel's dates: {numbers[0]:g} is {dates[0]}.")
        return dates
    whole = (numbers % 1 == 0).all() and np.abs(numbers).max() < 1e18
    return pa.array(numbers.astype(np.int64) if whole else numbers)


def _as_dates(table: TextTable, name: str, cells: pa.Array) -> pa.Array | None:
    def dates_in(some: pa.Array) -> list[list[date]]:
        return read_dates(pc.utf8_normalize(some, "NFKC").to_pylist())

    readings = dates_in(cells) if dates_in(cells[:1]) else []
    if len(readings) == 1:
        return pa.array(readings[0], pa.date32())
    if readings:
        table.notes.append(
            f"'{name}' stays text, since {cells[0]} may have the day or the month first. "
            "Write its dates like 2024-12-31."
        )
    elif simplified(name) in PRICE + STOCK:
        _note_if_mostly_numbers(table, name, cells)
    return None


def _note_if_mostly_numbers(table: TextTable, name: str, cells: pa.Array) -> None:
    amounts = look_like_amounts(cells)
    if len(cells) and amounts.mean() >= 0.5:
        cause = (
            "its values mix currencies or have two readings"
            if amounts.all()
            else f"it holds '{cells[int(amounts.argmin())].as_py()[:40]}'"
        )
        table.notes.append(f"'{name}' stays text, since {cause}. Write its numbers like 1234.5.")
