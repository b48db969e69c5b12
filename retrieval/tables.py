"""One reader for the tables that people bring: CSV, TSV, Excel, Parquet and JSON Lines."""

import csv
import io
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from retrieval.errors import OutfitError

TABLE_BYTE_LIMIT = 1_000_000_000
_SEPARATORS = ",;\t|"
_EXCEL = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_ROWS_JUDGED = 200

Line = tuple[int, list[str]]  # a row's line number, and its cells


@dataclass(frozen=True)
class TextTable:
    """Every cell as trimmed text, so that a code such as 007 is not harmed on the way in."""

    path: Path
    columns: dict[str, list[str]]
    numeric: frozenset[str] = frozenset()  # columns that the file itself stores as numbers
    separator: str | None = None

    def find(self, name: str) -> str:
        """The column with this name in any letter case."""
        for column in self.columns:
            if column.casefold() == name.strip().casefold():
                return column
        raise OutfitError(
            f"{self.path} has no column '{name}'. Its columns are: {', '.join(self.columns)}."
        )


def read_table(path: Path) -> TextTable:
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq", ".jsonl", ".ndjson", ".json"):
        records = _json_lines(path) if "json" in suffix else _parquet_records(path)
        names: list[Any] = list(dict.fromkeys(name for record in records for name in record))
        return _typed_table(path, [names, *([r.get(name) for name in names] for r in records)], 0)
    if suffix in _EXCEL:
        return _typed_table(path, _sheet_rows(path), None)
    separator, lines = read_lines(path)
    return TextTable(path, _columns(path, lines, _header_place(lines)), separator=separator)


def read_columns(path: Path, *names: str) -> list[tuple[str, ...]]:
    table = read_table(path)
    return list(zip(*(table.columns[table.find(name)] for name in names), strict=True))


def read_lines(path: Path, plausible: Callable[[list[str]], bool] = any) -> tuple[str, list[Line]]:
    """The separator that splits a text file most evenly, and its rows that are not blank."""
    text = _text(path)

    def evenness(separator: str) -> tuple[int, int, bool]:
        try:
            rows = islice(filter(any, _split(text[:1_000_000], separator, False)), _ROWS_JUDGED)
            widths = Counter(width for row in rows if (width := len(row)) > 1 and plausible(row))
        except csv.Error:
            return 0, 0, False
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
        return count, width, separator != ","

    separator = max(_SEPARATORS, key=evenness)
    reader = _split(text, separator, True)
    try:
        rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        return separator, [line for line in rows if any(line[1])]
    except csv.Error as error:
        raise OutfitError(
            f"{path}, line {reader.line_num}: {error}. Check for an unclosed quotation mark."
        ) from error


def _split(text: str, separator: str, strict: bool) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > TABLE_BYTE_LIMIT:
            raise OutfitError(f"{path} is larger than 1 GB. Keep only the columns that you need.")
        return path.read_bytes()
    except OSError as error:
        raise OutfitError(f"{path} cannot be read ({error.strerror}). Check the path.") from error


def _text(path: Path) -> str:
    try:
        return _content(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise OutfitError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error


def _json_lines(path: Path) -> list[dict[str, object]]:
    records = []
    for number, line in enumerate(_text(path).split("\n"), 1):
        try:
            records += [json.loads(line) | {}] if line.strip() else []
        except (ValueError, TypeError) as error:
            raise OutfitError(
                f"{path}, line {number}, is not a JSON object. Write one object on each line."
            ) from error
    return records


def _parquet_records(path: Path) -> list[dict[str, object]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return list(pq.ParquetFile(pa.BufferReader(_content(path))).read().to_pylist())
    except (OSError, pa.ArrowException) as error:
        raise OutfitError(f"{path} is not a Parquet file ({error}). Export it again.") from error


def _sheet_rows(path: Path) -> list[list[object]]:
    """The sheet with the most rows, since a cover sheet often comes first."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(_content(path)))
        sheets = (
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        )
        sheet = max(sheets, key=lambda sheet: sheet.height)
        return [list(row) for row in sheet.to_python(skip_empty_area=False)]
    except CalamineError as error:
        raise OutfitError(f"{path} is not a readable workbook ({error}). Save it again.") from error


def _typed_table(path: Path, rows: list[list[object]], header: int | None) -> TextTable:
    texts = ((number, [_as_text(cell) for cell in row]) for number, row in enumerate(rows, 1))
    lines = [line for line in texts if any(line[1])]
    header = _header_place(lines) if header is None else header
    columns = _columns(path, lines, header)
    numeric = (
        name
        for place, name in enumerate(lines[header][1])
        if all(
            type(rows[n - 1][place]) in (int, float)
            for n, cells in lines[header + 1 :]
            if cells[place]
        )
    )
    return TextTable(path, columns, frozenset(numeric))


def _as_text(cell: object) -> str:
    if cell is None or cell != cell:  # NaN marks an empty cell
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell).strip()


def _header_place(lines: list[Line]) -> int:
    """The first row about as full as the table's rows. Those above it are titles."""
    filled = [sum(map(bool, cells)) for _, cells in lines[:_ROWS_JUDGED]]
    fullest = sorted(filled)[len(filled) * 3 // 4] if filled else 0
    enough = fullest if fullest <= 3 else max(3, 0.7 * fullest)
    return next((place for place, count in enumerate(filled) if count >= enough), 0)


def _columns(path: Path, lines: list[Line], header: int) -> dict[str, list[str]]:
    if len(lines) < header + 2:
        raise OutfitError(f"{path} has no rows under a header. Name the columns in its first row.")
    names = lines[header][1]
    body = [line for line in lines[header + 1 :] if line[1] != names]
    for number, cells in body:
        if any(cells[len(names) :]):
            raise OutfitError(
                f"{path}, line {number}, has {len(cells)} cells but the header has {len(names)}. "
                "Put quotation marks around cells that hold the separator."
            )
    columns: dict[str, list[str]] = {}
    for place, name in enumerate(names):
        values = [cells[place] if place < len(cells) else "" for _, cells in body]
        if name.casefold() in map(str.casefold, columns):
            raise OutfitError(f"{path} has two columns called '{name}'. Rename one.")
        if name or any(values):
            columns[name or f"column {place + 1}"] = values
    return columns
