"""Reading an index's files, each checked against its checksums."""

import mmap
import os
import stat
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from retrieval.errors import DamagedFileError
from retrieval.storage import migrations
from retrieval.storage.arrays import whole
from retrieval.storage.manifest import Manifest, StoredFile
from retrieval.storage.schema import FEW_VALUES, GARMENTS, SCHEMAS, TAGS, ForeignIndexError

_CHECKED_WHOLE = 16 << 20  # bytes; a larger Parquet file is checked page by page, as it is read
_CHUNK = 1 << 22


class Reader:
    """Files never change, so what has been read of one serves every commit that names it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._held: dict[str, pa.NativeFile | None] = {}
        self._footers: dict[str, pq.FileMetaData] = {}
        self._columns: dict[tuple[str, str, str], pa.Array] = {}

    def following(self, manifest: Manifest, *, hold: bool) -> Reader:
        """A reader for a later commit. Files that it `hold`s open outlive their deletion."""
        later, names = Reader(self.folder), {file.name for file in manifest.files()}
        if hold:
            later._held = {name: self._held.get(name) or self._open(name) for name in names}
        later._footers = {name: f for name, f in self._footers.copy().items() if name in names}
        later._columns = {key: c for key, c in self._columns.copy().items() if key[0] in names}
        return later

    def has_its_size(self, file: StoredFile) -> bool:
        return (opened := self._opened(file)) is not None and opened.size() == file.size

    def intact(self, file: StoredFile) -> bool:
        opened = self._opened(file)
        if opened is None or opened.size() != file.size:
            return False
        return checksum(opened) == file.crc32

    def mapped(self, file: StoredFile) -> mmap.mmap | None:
        """The file in memory, or None if it is damaged."""
        if not self.intact(file) or (opened := self._opened(file)) is None:
            return None
        return mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)

    def table(self, file: StoredFile, columns: list[str] | None = None) -> pa.Table:
        """A Parquet file as it is."""
        with self._parquet(file) as parquet:
            return parquet.read(columns, use_threads=False)

    def rows(self, file: StoredFile, table: str, columns: list[str] | None = None) -> pa.Table:
        """A segment's part of a table, in today's format."""
        if migrations.is_outdated(file):
            read = cache(lambda name: whole(self.table(file, [name]).column(0)))
            return migrations.converted(table, columns or SCHEMAS[table].names, read)
        coded = [name for name in SCHEMAS[table].names if name in FEW_VALUES]
        with self._parquet(file, coded if table in (GARMENTS, TAGS) else None) as parquet:
            return parquet.read(columns, use_threads=False)

    def vectors(self, file: StoredFile, space: str, groups: Sequence[int] = ()) -> pa.Array:
        """The vectors of some row groups, or of the whole file."""
        column = migrations.vector_column(space) if migrations.is_outdated(file) else "vector"
        with self._parquet(file) as parquet:
            chosen = groups or range(parquet.num_row_groups)
            return whole(parquet.read_row_groups(chosen, [column], use_threads=False)[column])

    def group_size(self, file: StoredFile) -> int:
        with self._parquet(file) as parquet:
            return int(parquet.metadata.row_group(0).num_rows)

    def column(self, file: StoredFile, table: str, name: str) -> pa.Array:
        """One of `rows`, kept in memory once read."""
        return self._kept((file.name, table, name), lambda: self.rows(file, table, [name]))

    def row_numbers(self, file: StoredFile) -> pa.Array:
        """Those of a file of vectors, kept in memory once read."""
        return self._kept((file.name, "", "row"), lambda: self.table(file, ["row"]))

    def _kept(self, key: tuple[str, str, str], read: Callable[[], pa.Table]) -> pa.Array:
        if key not in self._columns:
            self._columns[key] = whole(read().column(0))
        return self._columns[key]

    @contextmanager
    def _parquet(
        self, file: StoredFile, coded: list[str] | None = None
    ) -> Iterator[pq.ParquetFile]:
        opened, footer = self._opened(file), self._footers.get(file.name)
        unchecked = (
            footer is None and file.size <= _CHECKED_WHOLE and not migrations.is_outdated(file)
        )
        if opened is None or (unchecked and not self.intact(file)):
            raise DamagedFileError(self.folder / file.name)
        try:
            parquet = pq.ParquetFile(
                opened, metadata=footer, read_dictionary=coded, page_checksum_verification=True
            )
            self._footers[file.name] = parquet.metadata
            yield parquet
        except (OSError, pa.ArrowException, LookupError, UnicodeDecodeError) as error:
            raise DamagedFileError(self.folder / file.name) from error

    def _opened(self, file: StoredFile) -> pa.NativeFile | None:
        return self._held.get(file.name) or self._open(file.name)

    def _open(self, name: str) -> pa.NativeFile | None:
        try:
            return open_file(self.folder / name)
        except FileNotFoundError:
            return None


def open_file(path: Path) -> pa.NativeFile:
    """It closes when the last reference goes. Arrow's own way fails on a name that is not UTF-8."""
    with path.open("rb") as file:
        return pa.OSFile(os.dup(file.fileno()))


def checksum(opened: pa.NativeFile) -> int:
    crc32, size = 0, opened.size()
    for start in range(0, size, _CHUNK):
        crc32 = zlib.crc32(opened.read_at(min(_CHUNK, size - start), start), crc32)
    return crc32


def check_no_links(folder: Path, manifest: Manifest) -> None:
    """Through a link, an index could have any file of this machine served or deleted."""
    inner = (path for name in manifest.model_folders() for path in (folder / name).rglob("*"))
    for paths in ((folder / name for name in manifest.file_names()), inner):
        for path in paths:
            check_not_linked(path)


def check_not_linked(path: Path) -> None:
    try:
        mode = path.lstat().st_mode
    except FileNotFoundError, NotADirectoryError:
        return
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise ForeignIndexError(path, "is a link or a device, where the index's own file belongs")
