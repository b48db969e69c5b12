"""Numbers and dates as people write them, with every reading that fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.storage.arrays import as_numpy

_CURRENCY_CODES = """
    AED ARS AUD BDT BGN BHD BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP GEL HKD HUF IDR ILS INR ISK
    JOD JPY KES KRW KWD KZT LKR MAD MXN MYR NGN NOK NZD OMR PEN PHP PKR PLN QAR RMB RON RSD RUB SAR
    SEK SGD THB TND TRY TWD UAH USD UYU VND ZAR
""".split()
_CURRENCY_WORDS = "zł zl kr Kr Kč Ft lei kn TL Fr SFr Rs Rp RM лв руб грн".split()  # noqa: RUF001
_SIGN = r"[A-Z]{0,3}\p{Sc}|[円元원]"
_WORD = rf"(?:{'|'.join(_CURRENCY_CODES + _CURRENCY_WORDS)})\.?"
# A word before the digits needs a space, since USD100 and RM12 may be codes.
_AMOUNT = (
    rf"^(?P<sign>[-+]?)(?P<before>(?:{_WORD} )?(?:{_SIGN})?) ?"
    r"(?P<digits>[-+]?(?:[\d.,'\x{2019} ]*\d)(?:[eE][-+]?\d\d?)?)(?:[.,]--?)?"
    rf" ?(?P<after>(?:{_SIGN})? ?(?:{_WORD})?)$"
)
# Whole parts have no leading zero and at most 15 digits: anything else is a code.
_DIGITS = {
    mark: (
        rf"^[-+]?(?:(?:0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:{group}\d{{2,3}}){{0,4}}{group}\d{{3}})"
        rf"(?:[{mark}]\d+(?:[eE][-+]?\d\d?)?)?|[{mark}]\d+|\d[eE][-+]\d\d)$"
    )
    for mark, group in ((".", r"[, '\x{2019}]"), (",", r"[. '\x{2019}]"))
}
_DATE_FORMATS = (
    "%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%y",
    "%d/%m/%y", "%m/%d/%y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y",
    "%B %d, %Y", "%Y-%m-%d 00:00:00", "%Y-%m-%dT00:00:00", "%Y.%m.%d", "%Y年%m月%d日",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Numbers:
    by_mark: dict[str, np.ndarray]  # for each decimal mark under which every cell is a number
    currency: str = ""


def read_numbers(cells: pa.Array) -> Numbers:
    """`cells` is text without nulls. Amounts in several currencies are not comparable numbers."""
    parts = pc.extract_regex(_plain(cells), _AMOUNT)
    if parts.null_count or not len(cells):
        return Numbers({})
    sign, before, digits, after = parts.flatten()
    units = [{u.strip() for u in side.unique().to_pylist()} - {""} for side in (before, after)]
    currency = " ".join(sorted(units[0] | units[1]))
    both_sides = as_numpy(pc.utf8_length(before)) * as_numpy(pc.utf8_length(after))  # $19.99 USD
    if max(map(len, units)) > 1 or (" " in currency and not both_sides.any()):
        return Numbers({})
    signs = np.where(as_numpy(pc.starts_with(sign, "-")), -1.0, 1.0)
    by_mark = {}
    for mark, pattern in _DIGITS.items():
        if as_numpy(pc.match_substring_regex(digits, pattern)).all():
            bare = pc.replace_substring_regex(digits, rf"^\+|[^-+eE\d{mark}]", "")
            by_mark[mark] = signs * as_numpy(pc.replace_substring(bare, mark, ".").cast("float64"))
    return Numbers(by_mark, currency)


def look_like_amounts(cells: pa.Array) -> np.ndarray:
    return as_numpy(pc.match_substring_regex(_plain(cells), _AMOUNT))


def read_dates(cells: Sequence[str]) -> list[list[date]]:
    """The different readings under which every cell is a date of the same form."""
    readings: list[list[date]] = []
    for form in _DATE_FORMATS:
        try:
            reading = [datetime.strptime(cell, form).date() for cell in cells]
        except ValueError:
            continue
        if reading and reading not in readings:
            readings.append(reading)
    return readings


def one_text(text: str) -> pa.Array:
    """An array of one cell. `pa.array` imports pandas, which a cold search cannot afford."""
    content = text.encode("utf-8", "backslashreplace")
    ends = np.array([0, len(content)], np.int32)
    return pa.StringArray.from_buffers(1, pa.py_buffer(ends), pa.py_buffer(content))


def _plain(cells: pa.Array) -> pa.Array:
    """Full-width digits, no-break spaces and the minus sign become their ASCII forms."""
    return pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
