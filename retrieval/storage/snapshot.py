"""One committed state of the index. It stays readable whatever writers do afterwards."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from retrieval.errors import DamagedFileError
from retrieval.parsing.colors import Color
from retrieval.parsing.outfit import APPEARANCE_DIMS, Attribute, Garment
from retrieval.photos.addresses import is_address
from retrieval.photos.box import Box
from retrieval.photos.skipping import Skipped
from retrieval.storage.arrays import as_numpy
from retrieval.storage.manifest import Manifest, StoredFile
from retrieval.storage.manifest_file import MANIFEST_FILE, decoded, read_stamp
from retrieval.storage.reader import Reader, check_no_links
from retrieval.storage.schema import (
    COLOR_COLUMNS,
    GARMENTS,
    LOOK_SPACE,
    PATH_COLUMNS,
    PEOPLE,
    PHOTOS,
    TAGS,
    ForeignIndexError,
    has_parent_steps,
)
from retrieval.storage.table import Table


class Snapshot:
    """Each table is addressed by position, and a space by the positions of its table."""

    def __init__(self, reader: Reader, manifest: Manifest, stamp: bytes = b"") -> None:
        self.reader, self.folder, self.manifest, self.stamp = reader, reader.folder, manifest, stamp
        self.sources, self.spaces = manifest.sources, manifest.spaces
        self._sources = {source.number: source for source in self.sources}
        self.photos = Table(PHOTOS, reader, manifest.segments)
        self.people = Table(PEOPLE, reader, manifest.segments, self.photos)
        self.garments = Table(GARMENTS, reader, manifest.segments, self.people)
        self.tags = Table(TAGS, reader, manifest.segments, self.garments)
        self.tables = {t.name: t for t in (self.photos, self.people, self.garments, self.tags)}

    @classmethod
    def open(cls, folder: Path, known: Snapshot | None = None) -> Snapshot:
        """The latest commit. `known` is returned if it is still that, or lends what it has read."""
        path = folder / MANIFEST_FILE
        stamp = read_stamp(path)
        while known is None or known.stamp != stamp:
            manifest = decoded(stamp, path).located(folder)
            check_no_links(folder, manifest)
            reader = (known.reader if known is not None else Reader(folder)).following(
                manifest, hold=True
            )
            known, stamp = cls(reader, manifest, stamp), read_stamp(path)  # a commit in between?
        return known

    def __len__(self) -> int:
        return len(self.photos)

    def check_sizes(self) -> None:
        """Name a missing or cut file at once, even if the search at hand would not touch it."""
        for file in self.manifest.row_files():
            if not self.reader.has_its_size(file):
                raise DamagedFileError(self.folder / file.name)

    def intact(self, file: StoredFile) -> bool:
        return self.reader.intact(file)

    def table(self, file: StoredFile, columns: list[str] | None = None) -> pa.Table:
        return self.reader.table(file, columns)

    def listing(self, file: StoredFile | None) -> Any:
        """The content of a JSON file, or None if it is damaged."""
        content = file and self.reader.mapped(file)
        return json.loads(content[:]) if content else None

    def path(self, position: int) -> str:
        """A photo's absolute path, or its address."""
        return self.full_path(*(self.photos.value(position, name) for name in PATH_COLUMNS))

    def paths(self) -> list[str]:
        return [path for n in range(len(self.manifest.segments)) for path in self._paths_in(n)]

    def readable_paths(self) -> list[str]:
        """`paths`, without those in damaged files."""
        paths = []
        for segment in range(len(self.manifest.segments)):
            with suppress(DamagedFileError):
                paths += self._paths_in(segment)
        return paths

    def _paths_in(self, segment: int) -> list[str]:
        columns = self.photos.read(segment, list(PATH_COLUMNS)).columns
        return list(map(self.full_path, *(column.to_pylist() for column in columns)))

    def hashes(self, positions: Iterable[int]) -> dict[int, str]:
        """Each of these photos' SHA-256, without keeping the column in memory."""
        found: dict[int, str] = {}
        for segment, some in groupby(sorted(positions), lambda n: self.photos.locate(n)[0]):
            stored = self.photos.read(segment, ["sha256"])["sha256"].to_pylist()
            found |= {n: stored[n - self.photos.starts[segment]] for n in some}
        return found

    def full_path(self, number: int, path: str, path_bytes: bytes | None = None) -> str:
        source, relative = (
            self._sources.get(number),
            (path_bytes and os.fsdecode(path_bytes)) or path,
        )
        if source and source.kind != "folder" and is_address(relative):
            return relative
        if (
            not source
            or source.kind != "folder"
            or relative[:1] == "/"
            or has_parent_steps(relative)
        ):
            raise ForeignIndexError(self.folder, "has a photo that lies outside its folders")
        inner = relative.replace("/", os.sep)
        return source.path.rstrip(os.sep) + os.sep + inner if inner else source.path

    def skipped(self) -> list[Skipped]:
        return [
            Skipped(self.full_path(entry["source"], entry["path"]), entry["reason"])
            for entry in self.listing(self.manifest.skipped) or ()
            if entry["source"] in self._sources
        ]

    def without_garments(self) -> np.ndarray:
        """The positions of the photos in which no garment was recognised."""
        dressed = np.zeros(len(self), bool)
        named = ~self.garments.categories("name").is_in("")
        dressed[self.people.parents[self.garments.parents[named]]] = True
        return np.flatnonzero(~dressed)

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
        has_look = LOOK_SPACE in self.spaces
        return Garment(
            cell("name"),
            cell("confidence"),
            cell("area"),
            tuple(colors),
            np.array([0] * APPEARANCE_DIMS if has_look else cell("appearance"), np.float16),
            Box(*cell("box")),
            self.vector(LOOK_SPACE, position) if has_look else None,
            tuple(tags),
        )

    def vectors(self, space: str, from_row: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Row numbers (N,) and their vectors (N, D), a file at a time."""
        for part in self.spaces[space].vectors:
            if part.below_row > from_row and (rows := self.row_numbers(part.file))[-1] >= from_row:
                first = int(rows.searchsorted(from_row))
                yield (
                    rows[first:],
                    self._read_vectors(space, part.file, np.arange(first, len(rows))),
                )

    def vectors_at(self, space: str, positions: np.ndarray) -> np.ndarray:
        """(N, D) float32, from Parquet. A row that has no vector in this space yet gives zeros."""
        return self._vectors_of(space, self.tables[self.spaces[space].table].rows[positions])

    def vector(self, space: str, position: int) -> np.ndarray | None:
        """(D,) float32, or None if the row has none yet."""
        row = self.tables[self.spaces[space].table].value(position, "row")
        (vector,) = self._vectors_of(space, np.array([row]))
        return vector if vector.any() else None

    def has_space(self, space: str) -> np.ndarray:
        """Booleans for the space's table."""
        table = self.spaces[space].table
        present = np.zeros(self.manifest.next_rows.get(table, 0), bool)
        for part in self.spaces[space].vectors:
            present[self.row_numbers(part.file)] = True
        return np.asarray(present[self.tables[table].rows])

    def row_numbers(self, vector_file: StoredFile) -> np.ndarray:
        return as_numpy(self.reader.row_numbers(vector_file))

    def _vectors_of(self, space: str, rows: np.ndarray) -> np.ndarray:
        found = np.zeros((len(rows), self.spaces[space].dims), np.float32)
        for part in self.spaces[space].vectors:
            if len(near := np.flatnonzero((rows >= part.from_row) & (rows < part.below_row))):
                stored = self.row_numbers(part.file)
                offsets = stored.searchsorted(rows[near]).clip(max=len(stored) - 1)
                if (here := stored[offsets] == rows[near]).any():
                    found[near[here]] = self._read_vectors(space, part.file, offsets[here])
        return found

    def _read_vectors(self, space: str, file: StoredFile, offsets: np.ndarray) -> np.ndarray:
        """Only the row groups that hold these offsets are read."""
        size = self.reader.group_size(file)
        groups, places = np.unique(offsets // size, return_inverse=True)
        vectors = as_numpy(self.reader.vectors(file, space, groups.tolist()))
        wanted = places * size + offsets % size
        return vectors if np.array_equal(wanted, np.arange(len(vectors))) else vectors[wanted]
