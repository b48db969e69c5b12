"""Conditions such as `price<80` on the user's fields. They are parsed, never evaluated."""

import difflib
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.catalogue.fields import date_readings, number_readings
from retrieval.errors import OutfitError
from retrieval.files import printable
from retrieval.storage.schema import as_numpy

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq, "==": operator.eq, "!=": operator.ne,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_SHAPE = re.compile(r"([^<>=~]+?)(<=|>=|==|!=|<|>|=|~)(?![<>=])(.*)", re.DOTALL)
_LONGEST = 1000


@dataclass(frozen=True)
class Condition:
    field: str
    comparison: str
    value: str

    @classmethod
    def parse(cls, text: str, fields: Iterable[str]) -> "Condition":
        if len(text) > _LONGEST or not (parts := _SHAPE.fullmatch(text)):
            raise OutfitError(
                f"'{text[:80]}' is not a condition. Write a field, one of = != < <= > >= ~ "
                "(contains), and a value, such as price<80."
            )
        name, value = (_unquoted(parts[n]) for n in (1, 3))
        known = {field.casefold(): field for field in fields}
        if not known:
            raise OutfitError("The index has no fields. Add some: outfit index --metadata FILE")
        if name.casefold() not in known:
            near = difflib.get_close_matches(name.casefold(), known, 12, cutoff=0)
            raise OutfitError(
                f"There is no field '{name}'. Try: {', '.join(known[n] for n in near)}."
            )
        return cls(known[name.casefold()], parts[2], value)

    def test(self, column: pa.Array) -> np.ndarray:
        """Booleans. An empty cell passes only `field=`, with nothing after the sign."""
        filled = as_numpy(column.is_valid())
        if not self.value and self.comparison in ("=", "==", "!="):
            return filled if self.comparison == "!=" else ~filled
        if pa.types.is_string(column.type) or self.comparison == "~":
            return np.asarray(filled & self._test_text(column.cast(pa.string())))
        if pa.types.is_date(column.type):
            days = as_numpy(column.cast(pa.int32()).fill_null(0)).astype("datetime64[D]")
            readings = {reading[self.value] for reading in date_readings([self.value])}
            wanted: Any = np.datetime64(self._single(readings, "a date, such as 2024-12-31"))
            return np.asarray(filled & _COMPARISONS[self.comparison](days, wanted))
        by_mark = number_readings([re.sub(r"^0+(?=\d)", "", self.value)])
        marks = ["."] if "," not in self.value and "." in by_mark else by_mark
        wanted = self._single(
            {n for m in marks for n in by_mark[m].values()}, "a number, such as 79.5"
        )
        return np.asarray(
            filled & _COMPARISONS[self.comparison](as_numpy(column.fill_null(0)), wanted)
        )

    def _single(self, readings: set[Any], kind: str) -> Any:
        if len(readings) != 1:
            raise OutfitError(f"'{self.value}' cannot be compared with {self.field}. Write {kind}.")
        return readings.pop()

    def _test_text(self, column: pa.Array) -> np.ndarray:
        if self.comparison[0] in "<>":
            cells = column.drop_null().unique().to_pylist()[:5000]
            odd = (cell for cell in cells if not (number_readings([cell]) or date_readings([cell])))
            raise OutfitError(
                f"{self.field} is text, so it has no '{self.comparison}': it holds values such as "
                f"'{next(odd, cells[0] if cells else '')}', which have no single reading as "
                "numbers or dates. Write them like 1234.5 or 2024-12-31, or use =, != or ~."
            )
        # NFKC, because a no-break space or a separate accent looks the same as the plain one.
        lowered, wanted = (
            pc.utf8_lower(pc.utf8_normalize(t, "NFKC"))
            for t in (column, pa.scalar(printable(self.value)))
        )
        if self.comparison == "~":
            return as_numpy(pc.match_substring(lowered, wanted.as_py()).fill_null(False))
        equal = as_numpy(pc.equal(lowered, wanted).fill_null(False))
        return ~equal if self.comparison == "!=" else equal


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
