"""CSV and TSV, as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

from retrieval.errors import OutfitError
from retrieval.tables.rows import ROWS_JUDGED, gather, split_header
from retrieval.tables.text_table import TextTable, named_table

MOST_ROW_CHARACTERS = 4_000_000

_SEPARATORS = ",;\t|"
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}


def read_delimited(path: Path) -> TextTable:
    file = DelimitedFile(path)
    header, lines = split_header(file.rows(), itemgetter(1))

    def body() -> Iterator[list[str]]:
        for number, cells in lines:
            if len(cells) > len(header):
                if "".join(cells[len(header) :]).strip():
                    raise OutfitError(
                        f"{path}, line {number}, has {len(cells)} cells but the header has "
                        f"{len(header)}. Put quotation marks around cells that hold the separator."
                    )
                cells = cells[: len(header)]
            yield cells

    table = named_table(str(path), header, gather(str(path), body()))
    return replace(table, separator=file.separator, notes=encoding_notes(path, file.encoding))


def encoding_of(path: Path) -> str:
    from charset_normalizer import from_path

    # Only the encodings that spreadsheets save, and however odd the text looks in them.
    found = from_path(
        path, cp_isolation=list(_ENCODINGS), threshold=100, preemptive_behaviour=False
    )
    fitting = {name for match in found for name in match.could_be_from_charset}
    if not (encoding := next((name for name in _ENCODINGS if name in fitting), None)):
        raise OutfitError(f"{path} is not text in a known encoding. Save it as 'CSV UTF-8'.")
    return "utf_8_sig" if encoding == "utf_8" else encoding


def encoding_notes(path: Path, encoding: str) -> list[str]:
    if encoding not in _ENCODINGS:
        return []
    return [f"{path} was read as {_ENCODINGS[encoding]}. If letters look wrong, save it as UTF-8."]


class DelimitedFile:
    def __init__(self, path: Path, plausible: Callable[[list[str]], bool] = any) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_CHARACTERS))
        self.path, self.encoding = path, encoding_of(path)
        with self._opened() as file:
            start = file.read(1_000_000)
        if start.count("\0") > 1 + len(start) // 100:
            raise OutfitError(f"{path} is not a text table. Save it as 'CSV UTF-8'.")
        self.separator = max(_SEPARATORS, key=lambda mark: _evenness(start, mark, plausible))
        self._row_lines: list[str] = []  # of the row being read

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with its line number."""
        quoting = csv.QUOTE_NONE if self._quotes_are_text() else csv.QUOTE_MINIMAL
        with self._opened() as file:
            reader = _reader(self._lines(file), self.separator, strict=True, quoting=quoting)
            while (cells := self._next_row(reader)) is not None:
                if any(cells):
                    yield reader.line_num, cells

    def _next_row(self, reader: Any) -> list[str] | None:
        self._row_lines.clear()
        try:
            return next(reader, None)
        except csv.Error as error:
            if len(self._row_lines) == 1 and self._row_lines[0].count('"') % 2 == 0:
                return _split_leniently(self._row_lines[0], self.separator)
            raise OutfitError(
                f"{self.path}, line {reader.line_num - len(self._row_lines) + 1}: {error}. "
                "Check for an unclosed quotation mark."
            ) from error

    def _quotes_are_text(self) -> bool:
        """Many programs write tabs with no quoting at all, so that a quote may stay open."""
        if self.separator != "\t":
            return False
        with self._opened() as file:
            reader = _reader(self._lines(file), "\t", strict=True)
            try:
                while self._next_row(reader) is not None:
                    pass
            except OutfitError:
                return True
        return False

    def _lines(self, file: TextIO) -> Iterator[str]:
        length = 0
        while line := file.readline(MOST_ROW_CHARACTERS + 1):
            length = len(line) + (length if self._row_lines else 0)
            if length > MOST_ROW_CHARACTERS:
                raise OutfitError(
                    f"{self.path} has a row of more than {MOST_ROW_CHARACTERS:,} characters. "
                    "Shorten it, or check for an unclosed quotation mark."
                )
            self._row_lines.append(line)
            yield line

    def _opened(self) -> TextIO:
        return self.path.open(encoding=self.encoding, errors="replace", newline="")


def _reader(lines: Iterable[str], separator: str, **options: Any) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)


def _evenness(text: str, separator: str, plausible: Callable[[list[str]], bool]) -> tuple[int, ...]:
    """The best separator splits the most rows into the same number of cells."""
    rows = islice(filter(any, _reader(io.StringIO(text, newline=""), separator)), ROWS_JUDGED)
    widths = Counter(width for row in rows if (width := len(row)) > 1 and plausible(row))
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    return count, width, separator != ","


def _split_leniently(line: str, separator: str) -> list[str]:
    """Quotes that do not enclose their whole cell are text, as in `"Ava" wrap dress`."""
    mark = re.escape(separator)
    cell = rf' *"((?:[^"]|"")*+)" *{mark}|([^{mark}]*){mark}'
    cells = re.findall(cell, line.rstrip("\r\n") + separator)
    return [quoted.replace('""', '"') or plain for quoted, plain in cells]
