"""Tables that already have typed columns: Parquet files and DataFrames."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from retrieval.errors import OutfitError
from retrieval.tables.rows import as_text
from retrieval.tables.text_table import TextTable, check_size, named_table, taken, text_column

_FRAME = "The table given as metadata"


def read_parquet(path: Path) -> TextTable:
    with path.open("rb") as file:
        try:
            about = pq.read_metadata(file)
            groups = [about.row_group(number) for number in range(about.num_row_groups)]
            parts = [group.column(n) for group in groups for n in range(about.num_columns)]
            check_size(
                str(path),
                sum(part.num_values for part in parts),
                about.num_columns,
                sum(part.total_uncompressed_size for part in parts),
            )
            # As dictionaries, or a long text that every row repeats would be copied for each.
            table = pq.ParquetFile(
                file, read_dictionary=about.schema.to_arrow_schema().names
            ).read()
        except (OSError, pa.ArrowException, UnicodeDecodeError) as error:
            raise OutfitError(
                f"{path} is not a Parquet file ({error}). Export it again."
            ) from error
    return _table_of(str(path), table.column_names, table.columns)


def read_frame(frame: Any) -> TextTable:
    if not hasattr(frame, "reset_index"):
        try:
            table = pa.Table.from_pylist(frame) if isinstance(frame, list) else pa.table(frame)
        except (TypeError, ValueError, AttributeError, pa.ArrowException) as error:
            raise OutfitError(
                f"{_FRAME} is a {type(frame).__name__}. Give a file's path or a DataFrame."
            ) from error
        return _table_of(_FRAME, table.column_names, table.columns)
    index = frame.index  # of pandas; row numbers are no data
    if (any(index.names) or index.dtype.kind != "i") and index.name not in frame.columns:
        frame = frame.reset_index(allow_duplicates=True)
    names = [str(name) for name in frame.columns]
    return _table_of(_FRAME, names, [_series_as_arrow(series) for _, series in frame.items()])


def _series_as_arrow(series: Any) -> pa.ChunkedArray:
    try:
        return pa.chunked_array(pa.table({"cells": series}).column(0))
    except pa.ArrowException, OverflowError, UnicodeError:  # cells of several types
        cells = zip(series, series.isna(), strict=True)
        return pa.chunked_array([["" if empty else as_text(cell) for cell, empty in cells]])


def _table_of(name: str, header: Sequence[str], columns: Sequence[pa.ChunkedArray]) -> TextTable:
    check_size(name, sum(map(len, columns)), len(columns))
    texts = []
    for title, column in zip(header, columns, strict=True):
        try:
            texts.append(_as_text_column(column.combine_chunks()))
        except (OverflowError, ValueError, KeyError, pa.ArrowException) as error:
            raise OutfitError(
                f"{name}: the column '{title}' has a value that cannot be read ({error}). "
                "Correct it, or leave the column out."
            ) from error
    numeric = (place for place, column in enumerate(columns) if _holds_numbers(column.type))
    return named_table(name, [as_text(title).strip() for title in header], texts, numeric)


def _holds_numbers(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def _as_text_column(column: pa.Array) -> pa.DictionaryArray:
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        return text_column([as_text(cell) for cell in column.to_pylist()])
    if pa.types.is_floating(column.type) and column.type != pa.float64():
        column = column.cast("float32").cast("string").cast("float64")  # 19.99, not 19.9899997
    encoded = column.dictionary_encode()
    values = encoded.dictionary
    if pa.types.is_integer(values.type) or "string" in str(values.type):
        values = values.cast(pa.string())
        values.validate(full=True)
    else:
        values = [as_text(value) for value in values.to_pylist()]
    return taken(text_column(values), encoded.indices)
