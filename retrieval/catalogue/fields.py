"""Reading a column of text as numbers or dates, where it can be read in only one way."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import TypeVar

import pyarrow as pa

from retrieval.tables import TextTable

Value = TypeVar("Value")

_NO_VALUE = {"", *"- \u2013 \u2014 n/a na nan null none #n/a #div/0! #value! #ref! #num!".split()}
_CURRENCY = re.compile(r"\s*(?:[$€£¥₹]|\b(?:EUR|USD|GBP|CHF)\b)\s*")
# Whole parts have no leading zero and at most 15 digits: anything else is a code.
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{groups}\s'\u2019]\d{{2,3}})*[{groups}\s'\u2019]\d{{3}}|(?=[{mark}]))"
        rf"([{mark}]\d+([eE][-+]?\d\d?)?)?",
        re.ASCII,
    )
    for mark, groups in ((".", ",\u00a0\u202f"), (",", ".\u00a0\u202f"))
}
_DATE_FORMATS = (
    "%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%y",
    "%d/%m/%y", "%m/%d/%y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y",
    "%B %d, %Y", "%Y-%m-%d 00:00:00", "%Y-%m-%dT00:00:00",
)  # fmt: skip


def typed_columns(table: TextTable) -> dict[str, pa.Array]:
    """Numbers, dates or text. A column with two readings, such as 1,234 alone, stays text."""
    readings = {name: number_readings(cells) for name, cells in table.columns.items()}
    # One file uses one decimal mark, so a column that shows it settles the others.
    shown = {
        next(iter(r)) for name, r in readings.items() if len(r) == 1 and name not in table.numeric
    }
    columns = {}
    for name, cells in table.columns.items():
        options = readings[name]
        plain_dots = table.separator != ";" and not any("," in cell for cell in cells)
        if len(shown) == 1 and name not in table.numeric and len(options) > 1:
            options = {mark: options[mark] for mark in shown}
        elif plain_dots and "." in options:
            options = {".": options["."]}
        if numbers := _only(list(options.values())):
            whole = all(number.is_integer() and abs(number) < 1e18 for number in numbers.values())
            values = [int(numbers[c]) if whole and c in numbers else numbers.get(c) for c in cells]
            columns[name] = pa.array(values, pa.int64() if whole else pa.float64())
        elif dates := _only(date_readings(cells)):
            columns[name] = pa.array([dates.get(cell) for cell in cells], pa.date32())
        else:
            columns[name] = pa.array([cell or None for cell in cells], pa.string())
    return columns


def number_readings(cells: Sequence[str]) -> dict[str, dict[str, float]]:
    """For each decimal mark under which every cell is a number, those numbers."""

    def number(cell: str, mark: str) -> float:
        bare = _CURRENCY.sub("", cell).replace("\u2212", "-")
        if re.fullmatch(r"-?\de-\d\d", bare):
            return float(bare)
        if not bare or not _NUMBERS[mark].fullmatch(bare):
            raise ValueError(cell)
        return float(re.sub(rf"[^-+eE\d{mark}]", "", bare).replace(mark, "."))

    readings = {mark: _read_all(cells, lambda c, m=mark: number(c, m)) for mark in _NUMBERS}  # type: ignore[misc]
    readings = {mark: reading for mark, reading in readings.items() if reading}
    currencies = (
        {sign.strip() for cell in set(cells) for sign in _CURRENCY.findall(cell)}
        if readings
        else ()
    )
    return readings if len(currencies) <= 1 else {}


def date_readings(cells: Sequence[str]) -> list[dict[str, date]]:
    readings = (
        _read_all(cells, lambda cell, f=form: datetime.strptime(cell, f).date())  # type: ignore[misc]
        for form in _DATE_FORMATS
    )
    return [reading for reading in readings if reading]


def _read_all(cells: Sequence[str], read: Callable[[str], Value]) -> dict[str, Value]:
    values: dict[str, Value] = {}
    try:
        for cell in cells:
            if cell not in values and cell.casefold() not in _NO_VALUE:
                values[cell] = read(cell)
    except ValueError:
        return {}
    return values


def _only(readings: list[dict[str, Value]]) -> dict[str, Value]:
    return readings[0] if readings and all(other == readings[0] for other in readings) else {}
