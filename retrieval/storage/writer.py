"""The single writer: new files first, then the manifest, then away with the files it left."""

import json
import os
import secrets
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout
from msgspec.structs import replace

from retrieval.errors import DamagedFileError, OutfitError
from retrieval.photos.addresses import is_address, is_web_address
from retrieval.photos.skipping import Skipped
from retrieval.storage import segments
from retrieval.storage.folder import IndexFolder
from retrieval.storage.manifest import Manifest, Source, SourceKind, Space, StoredFile, StoredModel
from retrieval.storage.manifest_file import (
    MANIFEST_FILE,
    NEXT_MANIFEST_FILE,
    back_up,
    holds_index,
    read_manifest,
    restore_manifest,
    write_manifest,
)
from retrieval.storage.reader import Reader, check_no_links, check_not_linked
from retrieval.storage.rows import Rows
from retrieval.storage.snapshot import Snapshot

_LOCK_FILE = "writer.lock"


@contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """Hold the folder's lock, which the system releases however the process ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        check_not_linked(folder / _LOCK_FILE)
        with FileLock(folder / _LOCK_FILE, timeout=0):
            store = Store(folder)
            try:
                yield store
            finally:
                store.sweep()
    except Timeout:
        raise OutfitError(f"Another process is writing to {folder}. Wait for it to end.") from None
    except OSError as error:
        raise OutfitError(
            f"Cannot write to {folder}: {error.strerror or error}. What was committed is safe. "
            "Free some space or choose another --index, then run the command again."
        ) from error


def tidy(latest: Snapshot) -> None:
    """Delete the old files that Windows kept while this process had them open."""
    if IndexFolder(latest.folder, latest.manifest.token).all_but(latest.manifest.file_names()):
        with suppress(OutfitError), writing(latest.folder):
            pass


class Store:
    """Changes gather in `manifest`, unseen by readers until `commit`."""

    manifest: Manifest

    def __init__(self, folder: Path) -> None:
        self.folder, self.exists, self.restored = folder, holds_index(folder), False
        self._reader, self._target = Reader(folder), MANIFEST_FILE
        if self.exists:
            try:
                self.manifest = self._stored(MANIFEST_FILE)
            except DamagedFileError:
                if not restore_manifest(folder):
                    raise
                self.manifest, self.restored = self._stored(MANIFEST_FILE), True
        self.files = IndexFolder(
            folder, self.manifest.token if self.exists else secrets.token_hex(4)
        )

    def start(self, model: StoredModel, spaces: dict[str, Space]) -> None:
        self.manifest = Manifest(self.files.token, str(self.folder.resolve()), model, spaces)

    def snapshot(self) -> Snapshot:
        """It holds no file open, since nobody else deletes one and Windows could not."""
        self._reader = self._reader.following(self.manifest, hold=False)
        return Snapshot(self._reader, self.manifest)

    def change(self, **fields: Any) -> None:
        self.manifest = replace(self.manifest, **fields)

    def compact(self) -> None:
        self.manifest = segments.compacted(self.snapshot(), self.files)

    def commit(self) -> None:
        self.compact()
        write_manifest(self.folder / self._target, self.manifest)
        self.sweep()

    def staged(self) -> Manifest | None:
        """An unfinished move to another model. A damaged one counts as none."""
        if (self.folder / NEXT_MANIFEST_FILE).exists():
            with suppress(OutfitError):
                if (staged := self._stored(NEXT_MANIFEST_FILE)).token == self.files.token:
                    return staged
        return None

    def stage(self, manifest: Manifest) -> None:
        """Commit to a second manifest from now on, so that readers keep the old model's rows."""
        self.manifest, self._target = manifest, NEXT_MANIFEST_FILE

    def discard_staged(self) -> None:
        (self.folder / NEXT_MANIFEST_FILE).unlink(missing_ok=True)

    def finish(self) -> None:
        """Commit, and make a staged move the live index."""
        self._target = MANIFEST_FILE
        self.change(removed=[])
        self.commit()

    def sweep(self) -> None:
        """Back the manifest up, then delete what neither it nor an unfinished move names."""
        kept = set[str]()
        if holds_index(self.folder):
            live, staged = read_manifest(self.folder / MANIFEST_FILE), self.staged()
            if staged is None or staged.model == live.model:  # the move is done
                self.discard_staged()
                staged = None
            kept = live.file_names() | (staged.file_names() if staged else set())
            back_up(self.folder, live.token)
        self.files.delete_all_but(kept)

    def add_source(self, path: str, *, whole: bool, kind: SourceKind = "folder") -> None:
        sources, number = self.manifest.sources, self.manifest.next_source
        if all(source.path != path for source in sources):
            self.change(
                sources=[*sources, Source(number, path, whole, kind)], next_source=number + 1
            )
        elif whole:
            self.change(sources=[replace(s, whole=True) if s.path == path else s for s in sources])

    def places_of(self, paths: Sequence[str]) -> list[tuple[int, str]]:
        """For each path, the number of the deepest source that holds it, and the path within.

        An address stays whole, and one on the web belongs to the feed.
        """
        numbers = {source.path: source.number for source in self.manifest.sources}
        feed = next((source.path for source in self.manifest.sources if source.kind == "feed"), "")
        places = []
        for path in paths:
            folder = feed if is_web_address(path) else path
            while folder not in numbers and folder != os.path.dirname(folder):
                folder = os.path.dirname(folder)
            within = path if is_address(path) else path[len(folder) :].lstrip(os.sep)
            places.append((numbers[folder], within))
        return places

    def append(self, rows: Rows) -> None:
        self.manifest = segments.with_rows(self.manifest, rows, self.files)

    def add_vectors(self, space: str, rows: np.ndarray, vectors: np.ndarray) -> None:
        self.manifest = segments.with_vectors(self.manifest, space, rows, vectors, self.files)

    def drop(self, photo_rows: Sequence[int] | np.ndarray) -> None:
        if len(photo_rows):
            self.manifest = segments.without_photos(
                self.snapshot(), np.asarray(photo_rows), self.files
            )

    def set_skipped(self, skipped: Sequence[Skipped]) -> None:
        ordered = sorted(set(skipped), key=lambda entry: entry.path)
        entries = [
            {"source": number, "path": relative, "reason": entry.reason}
            for entry, (number, relative) in zip(
                ordered, self.places_of([entry.path for entry in ordered]), strict=True
            )
        ]
        self.change(skipped=self.put_listing("skipped", entries, self.manifest.skipped))

    def put_listing(self, kind: str, value: object, stored: StoredFile | None) -> StoredFile | None:
        """A JSON file: `stored` if that says the same, and none for an empty value."""
        content = json.dumps(value).encode()
        if stored and stored.crc32 == zlib.crc32(content) and self._reader.intact(stored):
            return stored
        return self.files.put(kind, ".json", lambda out: out.write(content)) if value else None

    def put_table(self, kind: str, table: pa.Table) -> StoredFile:
        return self.files.put_table(kind, table)

    def _stored(self, name: str) -> Manifest:
        manifest = read_manifest(self.folder / name).located(self.folder)
        check_no_links(self.folder, manifest)
        return manifest
