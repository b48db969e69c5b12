"""What one sync remembers for the next, besides the rows."""

import os
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from retrieval.ingest.paths import is_within
from retrieval.photos.walk import PhotoFile
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.writer import Store


class SeenFolder(NamedTuple):
    """A folder as it was when it last held photos."""

    device: int
    inode: int
    is_mount: bool
    checked_ns: int | None  # files whose change time is no later are known to match their rows

    def is_same(self, path: str) -> bool:
        try:
            status = os.stat(path)
        except OSError:
            return False
        return (status.st_dev, status.st_ino) == (self.device, self.inode)


@dataclass
class Places:
    named: set[str] = field(default_factory=set)  # photos that no walk of a folder would find
    folders: dict[str, SeenFolder] = field(default_factory=dict)

    @classmethod
    def load(cls, snapshot: Snapshot) -> Places:
        """Without the stored listing, the rows still tell which photos were named singly."""
        numbers = {source.number for source in snapshot.sources}
        if stored := snapshot.listing(snapshot.manifest.places):
            return cls(
                {snapshot.full_path(*place) for place in stored["named"] if place[0] in numbers},
                {
                    snapshot.full_path(number, path): SeenFolder(*seen)
                    for number, path, *seen in stored["folders"]
                    if number in numbers
                },
            )
        partly = {s.path for s in snapshot.sources if s.kind == "folder" and not s.whole}
        whole = {s.path for s in snapshot.sources if s.whole}
        known = (
            [*snapshot.readable_paths(), *(s.path for s in snapshot.skipped())] if partly else []
        )
        return cls(
            {path for path in known if is_within(path, partly) and not is_within(path, whole)}
        )

    def save(self, store: Store) -> None:
        sources = {source.path for source in store.manifest.sources}
        named, folders = (
            sorted(path for path in paths if is_within(path, sources))
            for paths in (self.named, self.folders)
        )
        listing = {
            "named": store.places_of(named),
            "folders": [
                (*place, *self.folders[folder])
                for place, folder in zip(store.places_of(folders), folders, strict=True)
            ],
        }
        store.change(places=store.put_listing("places", listing, store.manifest.places))

    def note_folders(self, files: Iterable[PhotoFile], sources: Container[str]) -> None:
        """The folders that hold these files, and those above them within the sources."""
        noted = set[str]()
        for folder in {os.path.dirname(file.path) for file in files}:
            while folder not in noted and is_within(folder, sources):
                noted.add(folder)
                folder = os.path.dirname(folder)
        for folder in noted:
            with suppress(OSError):
                status, earlier = os.stat(folder), self.folders.get(folder)
                self.folders[folder] = SeenFolder(
                    status.st_dev,
                    status.st_ino,
                    os.path.ismount(folder),
                    earlier.checked_ns if earlier else None,
                )

    def may_have_changed(self, file: PhotoFile) -> bool:
        """Swapping two files leaves their sizes and modification times, but not change times."""
        seen = self.folders.get(os.path.dirname(file.path))
        return bool(seen and seen.checked_ns is not None and file.changed_ns > seen.checked_ns)

    def note_checked(self, files: Iterable[PhotoFile], partly_seen: Container[str]) -> None:
        for file in files:
            seen = self.folders.get(folder := os.path.dirname(file.path))
            if seen and file.changed_ns > (seen.checked_ns or 0) and folder not in partly_seen:
                self.folders[folder] = seen._replace(checked_ns=file.changed_ns)

    def forget(self, paths: Container[str]) -> None:
        """All at or under these paths."""
        self.named = {path for path in self.named if not is_within(path, paths)}
        self.folders = {f: seen for f, seen in self.folders.items() if not is_within(f, paths)}
