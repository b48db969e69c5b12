"""One committed state of the index. It stays readable whatever writers do afterwards."""

import json
import mmap
import os
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from retrieval.errors import DamagedFileError, OutfitError
from retrieval.parsing.colors import Color
from retrieval.parsing.outfit import Attribute, Garment
from retrieval.parsing.parser import Parser
from retrieval.photos.box import Box
from retrieval.storage import migrations
from retrieval.storage.arrays import as_numpy, whole
from retrieval.storage.manifest import (
    MANIFEST_FILE,
    Manifest,
    Segment,
    Space,
    StoredFile,
    StoredModel,
    parse_manifest,
    read_manifest_bytes,
)
from retrieval.storage.schema import (
    COLOR_COLUMNS,
    GARMENTS,
    PEOPLE,
    PHOTOS,
    TAGS,
    Skipped,
    full_path,
    vector_column,
)
from retrieval.storage.table import Table

_PATH_COLUMNS = ["source", "path", "path_bytes"]


class Snapshot:
    """Rows are addressed by position, from 0 to `len`; their `row` numbers rise with it."""

    def __init__(self, folder: Path, manifest: Manifest, stamp: bytes = b"") -> None:
        self.folder, self.manifest, self.stamp = folder, manifest, stamp
        self.sources = manifest.located_sources(folder)
        self.starts = np.cumsum([0, *(segment.rows for segment in manifest.segments)])
        # Open files outlive their deletion by a writer.
        self._files = {file.name: _opened(folder / file.name) for file in manifest.files()}
        self._columns: dict[tuple[str, str], pa.Array] = {}
        self._lock = threading.Lock()
        parts = _Parts(self)
        self.photos = Table(PHOTOS, parts)
        self.people = Table(PEOPLE, parts, self.photos)
        self.garments = Table(GARMENTS, parts, self.people)
        self.tags = Table(TAGS, parts, self.garments)
        self.tables = {t.name: t for t in (self.photos, self.people, self.garments, self.tags)}
        self.spaces = {
            name: Space(PEOPLE if name == "outfit" else PHOTOS, dims, "")
            for name, dims in manifest.spaces.items()
        }

    @classmethod
    def open(cls, folder: Path, known: "Snapshot | None" = None) -> "Snapshot":
        """The latest commit. `known` is returned if it is still that, or lends its caches."""
        path = folder / MANIFEST_FILE
        stamp = read_manifest_bytes(path)
        while known is None or known.stamp != stamp:
            opened = cls(folder, parse_manifest(stamp, path), stamp)
            if known is not None:
                cached = known._columns.copy().items()
                opened._columns = {key: value for key, value in cached if key[0] in opened._files}
            known, stamp = opened, read_manifest_bytes(path)  # a commit in between: go again
        return known

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def rows(self) -> np.ndarray:
        return self.numbers("row", np.int64)

    def numbers(self, name: str, dtype: type) -> np.ndarray:
        parts = [as_numpy(self.read(s, [name])[name]) for s in self.manifest.segments]
        return np.concatenate([np.empty(0, dtype), *parts])

    def has_its_size(self, file: StoredFile) -> bool:
        return (opened := self._files[file.name]) is not None and opened.size() == file.size

    def intact(self, file: StoredFile) -> bool:
        if (opened := self._files[file.name]) is None or not self.has_its_size(file):
            return False
        crc32, chunk = 0, 1 << 22
        for start in range(0, file.size, chunk):
            crc32 = zlib.crc32(opened.read_at(min(chunk, file.size - start), start), crc32)
        return crc32 == file.crc32

    def mapped(self, file: StoredFile) -> mmap.mmap | None:
        """The file in memory, or None if it is damaged."""
        opened = self._files[file.name]
        if opened is None or not self.intact(file):
            return None
        return mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)

    def table(self, file: StoredFile, columns: list[str] | None = None) -> pa.Table:
        try:
            if (opened := self._files[file.name]) is None:
                raise FileNotFoundError
            parquet = pq.ParquetFile(opened, page_checksum_verification=True)
            return parquet.read(columns, use_threads=False)
        except (OSError, pa.ArrowException, UnicodeDecodeError) as error:
            raise DamagedFileError(self.folder / file.name) from error

    def read(self, segment: Segment, columns: list[str] | None = None) -> pa.Table:
        table = self.table(segment.file, columns)
        if len(table) != segment.rows or (columns and not table.num_columns):
            raise DamagedFileError(self.folder / segment.file.name)
        return table

    def column(self, segment: Segment, name: str) -> pa.Array:
        """One column, or one dotted path into a nested one, kept in memory once read."""
        key = (segment.file.name, name)
        with self._lock:
            if key not in self._columns:
                self._columns[key] = self.read(segment, name.split(",")).column(0).combine_chunks()
            return self._columns[key]

    def locate(self, position: int) -> tuple[Segment, int]:
        number = int(self.starts.searchsorted(position, "right")) - 1
        return self.manifest.segments[number], position - int(self.starts[number])

    def value(self, position: int, name: str) -> Any:
        segment, offset = self.locate(position)
        return self.column(segment, name)[offset].as_py()

    def whole_row(self, position: int) -> dict[str, Any]:
        """Every column of one row. It reads a part of the file, and keeps nothing."""
        segment, offset = self.locate(position)
        try:
            parquet = pq.ParquetFile(
                self._files[segment.file.name], page_checksum_verification=True
            )
            group, offset = divmod(offset, parquet.metadata.row_group(0).num_rows)
            return dict(parquet.read_row_group(group).slice(offset, 1).to_pylist()[0])
        except (OSError, pa.ArrowException) as error:
            raise DamagedFileError(self.folder / segment.file.name) from error

    def path(self, position: int) -> str:
        source, *name = (self.value(position, column) for column in _PATH_COLUMNS)
        return full_path(self.sources[source].path, *name)

    def paths(self) -> list[str]:
        return [path for segment in self.manifest.segments for path in self.paths_in(segment)]

    def paths_in(self, segment: Segment) -> list[str]:
        columns = (column.to_pylist() for column in self.read(segment, _PATH_COLUMNS).columns)
        return [full_path(self.sources[n].path, *name) for n, *name in zip(*columns, strict=True)]

    def vectors(self, space: str, from_row: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Row numbers and their vectors, a segment at a time."""
        column = vector_column(space)
        for segment, start in zip(self.manifest.segments, self.starts, strict=False):
            rows = self.rows[start : start + segment.rows]
            if space in segment.spaces and rows[-1] >= from_row:
                first = rows.searchsorted(from_row)
                yield rows[first:], as_numpy(self.read(segment, [column])[column])[first:]

    def vectors_at(self, space: str, positions: np.ndarray) -> np.ndarray:
        """(N, D) float32 for positions in the space's table; zero where a row has none yet."""
        found = np.zeros((len(positions), self.spaces[space].dims), np.float32)
        rows = self.rows[positions]
        for stored_rows, vectors in self.vectors(space):
            here = np.isin(rows, stored_rows)
            found[here] = vectors[stored_rows.searchsorted(rows[here])]
        return found

    def vector(self, space: str, position: int) -> np.ndarray | None:
        """(D,) float32 for a position in the space's table, or None if it has none yet."""
        stored = self.whole_row(position).get(vector_column(space))
        return None if stored is None else np.array(stored, np.float32)

    def garments_of(self, person: int) -> tuple[Garment, ...]:
        """What the parser said, largest first; without the row that stands for no garment."""
        named = (n for n in self.garments.children(person) if self.garments.value(n, "name"))
        return tuple(map(self._garment, named))

    def _garment(self, position: int) -> Garment:
        cell = partial(self.garments.value, position)
        labs, shares = cell("color_labs"), cell("color_shares")
        colors = (
            Color(name, tuple(labs[3 * rank : 3 * rank + 3]), shares[rank])
            for rank, column in enumerate(COLOR_COLUMNS)
            if (name := cell(column))
        )
        tags = (
            Attribute(*(self.tags.value(n, column) for column in ("key", "value", "confidence")))
            for n in self.tags.children(position)
        )
        return Garment(
            cell("name"),
            cell("confidence"),
            cell("area"),
            tuple(colors),
            np.array(cell("appearance"), np.float16),
            Box(*cell("box")),
            self.vector("look", position) if "look" in self.spaces else None,
            tuple(tags),
        )

    def has_space(self, space: str) -> np.ndarray:
        segments = self.manifest.segments
        present = np.array([space in segment.spaces for segment in segments], bool)
        return np.repeat(present, [segment.rows for segment in segments] or 0)

    def skipped(self) -> list[Skipped]:
        content = self.manifest.skipped and self.mapped(self.manifest.skipped)
        return [
            Skipped(
                full_path(self.sources[entry["source"]].path, entry["path"], None), entry["reason"]
            )
            for entry in (json.loads(content[:]) if content else [])
        ]


class _Parts:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._segments = snapshot, snapshot.manifest.segments
        self._columns: dict[tuple[str, int, str], pa.Array] = {}

    def sizes(self, table: str) -> list[int]:
        if table == GARMENTS:
            return self._garment_counts
        return [0 if table == TAGS else segment.rows for segment in self._segments]

    @cached_property
    def _garment_counts(self) -> list[int]:
        return [migrations.garment_count(partial(self._snapshot.column, s)) for s in self._segments]

    def read(self, table: str, number: int, columns: list[str]) -> pa.Table:
        first = sum(self._garment_counts[:number]) if table == GARMENTS else 0
        read = partial(self._snapshot.column, self._segments[number])
        return migrations.converted(table, columns, read, first)

    def column(self, table: str, number: int, name: str) -> pa.Array:
        if (key := (table, number, name)) not in self._columns:
            self._columns[key] = whole(self.read(table, number, [name])[name])
        return self._columns[key]


def stored_parser(folder: Path, model: StoredModel) -> Parser:
    """The index's own copy of the weights that filled it."""
    with suppress(OutfitError, OSError):
        if (parser := Parser(folder / model.folder)).fingerprint == model.fingerprint:
            return parser
    remedy = f"Run `outfit index --model {model.name}` to restore it"
    raise DamagedFileError(folder / model.folder, remedy)


def _opened(path: Path) -> pa.NativeFile | None:
    try:
        with path.open("rb") as file:
            return pa.OSFile(os.dup(file.fileno()))
    except FileNotFoundError:
        return None
