"""The collection as one Parquet or CSV file, and hits as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from retrieval.errors import OutfitError
from retrieval.files import printable, writing_output
from retrieval.search.export_rows import ExportRows, as_metadata
from retrieval.search.results import Hit
from retrieval.search.view import View
from retrieval.storage.schema import GARMENTS, PHOTOS

# A spreadsheet would run text that starts like a formula, and turn 007 or 1E5 into a number.
_NOT_INERT = re.compile(r" *[-=+@\t\r\uff0b\uff0d\uff1d\uff20]|\d[\d.,]*([eE][-+]?\d+)?$")


def export(view: View, space: str | None, out: Path, level: str = PHOTOS) -> int:
    """Returns the number of rows. Without a `space`, Parquet gets the level's own vectors."""
    snapshot, suffix = view.snapshot, out.suffix.lower()
    if suffix not in (".parquet", ".csv"):
        raise OutfitError(f"{out} cannot take the export. Name a .parquet or a .csv file.")
    if space and suffix == ".csv":
        raise OutfitError(
            "A CSV export has no vectors. Leave out --space, or name a .parquet file."
        )
    if space:
        space = view.stored_space(space)
    elif suffix == ".parquet":
        usual = "look" if level == GARMENTS else "outfit"
        space = usual if usual in snapshot.spaces else None
    rows = ExportRows(snapshot, view.catalogue.select(), level, space)
    with writing_output(out.expanduser(), f"an export of {snapshot.folder.resolve()}") as file:
        tables = iter(rows)
        first = next(tables)
        write = _write_csv if suffix == ".csv" else _write_parquet
        write(file, first.schema, chain([first], tables))
    return len(rows)


def hits_as_csv(hits: Sequence[Hit]) -> bytes:
    own = ("path", "distance", "garments", "shared", "missing", "extra")
    fields = list(dict.fromkeys(name for hit in hits for name in hit.metadata))
    rows: list[list[object]] = [[*own, *(as_metadata(name, own) for name in fields)]]
    for hit in hits:
        reasons = (hit.shared, hit.missing, hit.extra)
        rows.append([printable(hit.path), round(hit.distance, 4), hit.description, *reasons])
        rows[-1] += map(hit.metadata.get, fields)
    return as_csv(rows)


def as_csv(rows: Iterable[Sequence[object]], *, starts_file: bool = True) -> bytes:
    """For a spreadsheet, in which users' text stays text."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode("utf-8-sig" if starts_file else "utf-8")


def _write_parquet(file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    with pq.ParquetWriter(file, schema) as writer:
        for table in tables:
            writer.write_table(table)


def _write_csv(file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    file.write(as_csv([schema.names]))
    for table in tables:
        rows = zip(*map(_cells, table.columns), strict=True)
        file.write(as_csv(rows, starts_file=False))


def _cells(column: pa.ChunkedArray) -> list[object]:
    if column.type == pa.float32():
        return [round(number, 4) for number in column.to_pylist()]
    if pa.types.is_fixed_size_list(column.type):
        return [[f"{edge:.4f}" for edge in box] for box in column.to_pylist()]
    return list(column.to_pylist())


def _inert(cell: object) -> object:
    cell = ", ".join(cell) if isinstance(cell, list) else cell
    return f"'{cell}" if isinstance(cell, str) and _NOT_INERT.match(cell) else cell
