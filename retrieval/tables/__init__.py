"""One reader for the tables that people bring: CSV, workbooks, Parquet, JSON, XML and DataFrames.

The readers are imported on use, so that asking whether a file is a table costs nothing.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retrieval.errors import OutfitError

if TYPE_CHECKING:
    from retrieval.tables.text_table import TextTable

TABLE_BYTE_LIMIT = 1_000_000_000

_PARQUET = (".parquet", ".pq")
_JSON = (".jsonl", ".ndjson", ".json")
_XML = (".xml", ".rss", ".atom")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", *_PARQUET, *_JSON, *_XML, *_WORKBOOKS)

TableSource = Any  # a path, a DataFrame, or any table that Arrow can take


def is_table(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in _SUFFIXES and not os.path.isdir(path)


def read_table(source: TableSource) -> TextTable:
    from retrieval.tables import columnar, delimited, records, workbooks

    if not isinstance(source, str | os.PathLike):
        return columnar.read_frame(source)
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    readers = {
        _PARQUET: columnar.read_parquet,
        _JSON: records.read_json,
        _XML: records.read_feed,
        _WORKBOOKS: workbooks.read_workbook,
    }
    read = next((readers[group] for group in readers if suffix in group), delimited.read_delimited)
    with _reading(path):
        return read(path)


def read_columns(path: Path, *names: str) -> list[tuple[str, ...]]:
    table = read_table(path)
    return list(zip(*(table.cells(table.find(name)) for name in names), strict=True))


def read_lines(
    path: Path, plausible: Callable[[list[str]], bool] = any
) -> tuple[str, list[tuple[int, list[str]]]]:
    """A text file's separator, and the line number and cells of each row that is not blank."""
    from retrieval.tables.delimited import DelimitedFile

    with _reading(path):
        file = DelimitedFile(path, plausible)
        rows = ((number, [cell.strip() for cell in row]) for number, row in file.rows())
        return file.separator, [line for line in rows if any(line[1])]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        if path.stat().st_size > TABLE_BYTE_LIMIT:
            raise OutfitError(f"{path} is larger than 1 GB. Keep only the columns that you need.")
        yield
    except OSError as error:
        cause = error.strerror or error
        raise OutfitError(f"{path} cannot be read ({cause}). Check the path.") from error
