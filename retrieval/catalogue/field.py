"""One field of a catalogue, and comparisons with its values."""

import operator
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.catalogue.values import look_like_amounts, one_text, read_dates, read_numbers
from retrieval.errors import OutfitError
from retrieval.storage.arrays import as_arrow, as_numpy

MOST_FACET_VALUES = 1_000

_ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_MOMENT = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?$"


class Field:
    """Comparisons are made once for each distinct value, however many cells repeat it."""

    def __init__(self, name: str, cells: pa.Array, *, is_list: bool = False) -> None:
        self.name, self.cells = name, cells
        self.is_list = is_list  # a cell holds several values between commas

    @property
    def distinct(self) -> pa.Array:
        return self._encoded.dictionary

    @property
    def is_text(self) -> bool:
        kind = self.cells.type
        return bool(pa.types.is_string(kind) or pa.types.is_dictionary(kind))

    @cached_property
    def codes(self) -> np.ndarray:
        """Each cell's place in `distinct`, or -1 if empty; then a -1 for "no cell at all"."""
        indices, codes = self._encoded.indices, np.full(len(self.cells) + 1, -1, np.int32)
        codes[:-1][as_numpy(indices.is_valid())] = as_numpy(indices.drop_null())
        return codes

    def test(self, sign: str, wanted: Sequence[str]) -> np.ndarray:
        """A boolean for each of `codes`. An empty cell passes only `=` with no value."""
        if not wanted and sign in ("=", "!="):
            return np.asarray((self.codes < 0) == (sign == "="))
        passing = self._passing("=" if sign == "!=" else sign, wanted or [""])
        return np.append(~passing if sign == "!=" else passing, False).take(self.codes)

    def holds(self, sign: str, text: str) -> bool:
        """Whether this very text is a value (for `~`, part of one)."""
        return self.is_text and bool(self._matching(sign == "~", [text]).any())

    def counts(self, cells: np.ndarray, owners: np.ndarray) -> dict[str, int]:
        """For the commonest values of these cells, how many different owners have each."""
        values, codes = self.distinct, self.codes.take(cells)
        owners, codes = owners[codes >= 0], codes[codes >= 0]
        if self.is_list:
            items = pc.split_pattern_regex(values, ", ?").take(as_arrow(codes))
            owners = owners[as_numpy(items.value_parent_indices())]
            items = items.flatten().dictionary_encode()
            values, codes = items.dictionary, as_numpy(items.indices)
        size = max(len(values), 1)
        counts = np.bincount(np.unique(owners * size + codes) % size)
        commonest = np.argsort(-counts, kind="stable")[:MOST_FACET_VALUES]
        commonest = commonest[counts[commonest] > 0]
        texts = values.take(as_arrow(commonest)).cast(pa.string()).to_pylist()
        return dict(zip(texts, counts[commonest].tolist(), strict=True))

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self.cells.dictionary_encode()

    @cached_property
    def _lowered(self) -> pa.Array:
        return _lowered(self.distinct.cast(pa.string()))

    def _passing(self, sign: str, wanted: Sequence[str]) -> np.ndarray:
        kind = self.distinct.type
        if sign == "~" or (self.is_text and sign == "="):
            return self._matching(sign == "~", wanted)
        if not len(self.distinct):
            return np.zeros(0, bool)
        read: Callable[[str], Any]
        if self.is_text:
            values, read = self._days_of_moments(sign), self._date
        elif pa.types.is_date(kind):
            values, read = as_numpy(self.distinct.cast("int32")).astype("datetime64[D]"), self._date
        else:
            values = as_numpy(self.distinct)
            read = self._truth if pa.types.is_boolean(kind) else self._number
        if sign == "=":
            return np.isin(values, np.array([read(text) for text in wanted]))
        if len(wanted) > 1:
            raise OutfitError(f"'{sign}' takes one value, not a list. Use or between conditions.")
        return np.asarray(_ORDERS[sign](values, read(wanted[0])))

    def _matching(self, anywhere: bool, wanted: Sequence[str]) -> np.ndarray:
        lowered = (_lowered(one_text(text))[0].as_py() for text in wanted)
        choices = "|".join("".join(rf"\x{{{ord(c):x}}}" for c in text) for text in lowered)
        start, end = (r"(?:^|, ?)", r"(?:,|$)") if self.is_list else ("^", "$")
        pattern = choices if anywhere else f"{start}(?:{choices}){end}"
        return as_numpy(pc.match_substring_regex(self._lowered, pattern))

    def _days_of_moments(self, sign: str) -> np.ndarray:
        """Text has no order, unless it is all dates with a time of day."""
        if as_numpy(pc.match_substring_regex(self.distinct, _MOMENT)).all():
            days = pc.utf8_slice_codeunits(self.distinct, 0, 10)
            days = pc.strptime(days, "%Y-%m-%d", "s", error_is_null=True)
            if not days.null_count:
                return as_numpy(days.cast("int64")).astype("datetime64[s]")
        odd = self.distinct[int(look_like_amounts(self.distinct).argmin())].as_py()
        raise OutfitError(
            f"{self.name} is text, so it has no '{sign}': it holds values such as '{odd[:80]}', "
            "which have no single reading as numbers or dates. Write them like 1234.5 or "
            "2024-12-31, or use =, != or ~."
        )

    def _number(self, text: str) -> float:
        if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text):  # far quicker, for a long list
            return float(text)
        by_mark = read_numbers(one_text(re.sub(r"^0+(?=\d)", "", text))).by_mark
        marks = ["."] if "," not in text and "." in by_mark else list(by_mark)
        readings = {float(by_mark[mark][0]) for mark in marks}
        return float(self._single(text, readings, "a number, such as 79.5"))

    def _date(self, text: str) -> np.datetime64:
        readings = {reading[0] for reading in read_dates([text])}
        return np.datetime64(self._single(text, readings, "a date, such as 2024-12-31"), "D")

    def _truth(self, text: str) -> bool:
        readings = {_TRUTHS[word] for word in _TRUTHS.keys() & {text.lower()}}
        return bool(self._single(text, readings, "true or false"))

    def _single(self, text: str, readings: set[Any], kind: str) -> Any:
        if len(readings) != 1:
            raise OutfitError(f"'{text[:80]}' cannot be compared with {self.name}. Write {kind}.")
        return readings.pop()


def _lowered(text: pa.Array) -> pa.Array:
    """NFKC, because a no-break space or a separate accent looks the same as the plain one."""
    return pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))
