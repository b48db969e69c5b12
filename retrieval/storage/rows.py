"""Photos on their way into the index: as records from the embedder, and as rows of each table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from retrieval.parsing.colors import MAIN_COLORS, Color
from retrieval.parsing.outfit import Attribute, Garment
from retrieval.photos.box import Box
from retrieval.photos.walk import PhotoFile
from retrieval.storage.arrays import as_arrow, as_numpy
from retrieval.storage.manifest import Space
from retrieval.storage.schema import (
    COLOR_COLUMNS,
    GARMENTS,
    LOOK_SPACE,
    PARENT_COLUMNS,
    PEOPLE,
    PHOTOS,
    SCHEMAS,
    TAGS,
    stored_path,
)
from retrieval.storage.snapshot import Snapshot

_NO_COLOR = Color("", (0.0, 0.0, 0.0), 0.0)


@dataclass(frozen=True, eq=False)
class Person:
    box: Box
    worn: bool
    garments: tuple[Garment, ...]  # never empty: a garment without a name stands for none
    vectors: dict[str, np.ndarray]  # by space


@dataclass(frozen=True, eq=False)
class Record:
    """All that is stored about one photo."""

    file: PhotoFile
    sha256: str
    perceptual_hash: bytes
    size: tuple[int, int]
    captured: datetime | None
    people: tuple[Person, ...]  # the most prominent first
    vectors: dict[str, np.ndarray]  # of the whole photo, by space
    attributes: tuple[Attribute, ...]
    thumbnail: bytes | None = None  # a JPEG, for a photo that was fetched


@dataclass(frozen=True, eq=False)
class Rows:
    """A segment to be. Each table's rows are numbered from 0, and so are their parents."""

    tables: dict[str, pa.Table]
    vectors: dict[str, np.ndarray]  # (rows of the space's table, D); zeros where there is none

    def changed(self, table: str, columns: Mapping[str, Any]) -> Rows:
        rows = self.tables[table]
        for name, values in columns.items():
            field = SCHEMAS[table].field(name)
            column = values if isinstance(values, pa.Array) else pa.array(values, field.type)
            rows = rows.set_column(rows.column_names.index(name), field, column)
        return Rows(self.tables | {table: rows}, self.vectors)

    def placed(self, files: Sequence[PhotoFile], places: Sequence[tuple[int, str]]) -> Rows:
        """The same content for these files. A place is a source's number and the path in it."""
        paths, path_bytes = zip(*(stored_path(relative) for _, relative in places), strict=True)
        columns = {
            "source": [number for number, _ in places],
            "path": paths,
            "path_bytes": path_bytes,
            "size": [file.size for file in files],
            "modified_ns": [file.modified_ns for file in files],
            "version": [file.version or None for file in files],
        }
        return self.changed(PHOTOS, columns)


def rows_of(records: Sequence[Record], spaces: Mapping[str, Space]) -> Rows:
    """Without their places yet."""
    cells: dict[str, list[dict[str, Any]]] = {table: [] for table in SCHEMAS}
    vectors: dict[str, list[np.ndarray]] = {}

    def add(table: str, fields: dict[str, Any], own: Mapping[str, np.ndarray | None]) -> int:
        cells[table].append({"row": len(cells[table]), **fields})
        for name, vector in own.items():
            if name in spaces and vector is not None:
                vectors.setdefault(name, []).append(vector)
        return len(cells[table]) - 1

    for record in records:
        photo_row = add(PHOTOS, _photo_fields(record), record.vectors)
        for person in record.people:
            fields = {"photo": photo_row, "box": list(person.box), "worn": person.worn}
            person_row = add(PEOPLE, fields, person.vectors)
            for garment in person.garments:
                fields = {"person": person_row, **_garment_fields(garment)}
                garment_row = add(GARMENTS, fields, {LOOK_SPACE: garment.look})
                for tag in garment.tags:
                    add(TAGS, {"garment": garment_row, **vars(tag)}, {})
    schemas = dict(SCHEMAS)
    if LOOK_SPACE in spaces:
        schemas[GARMENTS] = pa.schema(f for f in SCHEMAS[GARMENTS] if f.name != "appearance")
    return Rows(
        {table: pa.Table.from_pylist(cells[table], schema) for table, schema in schemas.items()},
        {name: np.stack(some).astype(np.float32) for name, some in vectors.items()},
    )


def copied_rows(snapshot: Snapshot, segment: int, offsets: np.ndarray) -> Rows:
    """These photos of one segment, in this order and as often as given, with all that they own."""
    tables: dict[str, pa.Table] = {}
    positions, parent_rows = {}, offsets
    for name, table in snapshot.tables.items():
        stored, numbers = table.read(segment), {}
        if column := PARENT_COLUMNS.get(name):
            owners = as_numpy(stored[column])
            firsts = owners.searchsorted(parent_rows)
            counts = owners.searchsorted(parent_rows, "right") - firsts
            offsets = np.repeat(firsts - np.cumsum(counts) + counts, counts) + np.arange(
                counts.sum()
            )
            numbers[column] = np.repeat(np.arange(len(counts)), counts)
        parent_rows = as_numpy(stored["row"])[offsets]
        taken = Rows({name: stored.take(as_arrow(offsets))}, {})
        tables |= taken.changed(name, {"row": np.arange(len(offsets)), **numbers}).tables
        positions[name] = table.starts[segment] + offsets
    spaces = snapshot.spaces.items()
    return Rows(tables, {name: snapshot.vectors_at(name, positions[s.table]) for name, s in spaces})


def _photo_fields(record: Record) -> dict[str, Any]:
    return {
        "sha256": record.sha256,
        "perceptual_hash": record.perceptual_hash,
        "width": record.size[0],
        "height": record.size[1],
        "captured": record.captured,
        "attributes": [vars(attribute) for attribute in record.attributes],
    }


def _garment_fields(garment: Garment) -> dict[str, Any]:
    colors = (*garment.colors, *[_NO_COLOR] * MAIN_COLORS)[:MAIN_COLORS]
    return {
        "name": garment.name,
        "confidence": garment.confidence,
        "area": garment.area,
        "box": list(garment.box),
        **{column: color.name for column, color in zip(COLOR_COLUMNS, colors, strict=True)},
        "color_shares": [color.share for color in colors],
        "color_labs": [number for color in colors for number in color.lab],
        "appearance": garment.appearance,
    }
