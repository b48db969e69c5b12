"""Telling a deleted photo from one whose drive is unplugged, or whose folder has moved."""

import os
from collections import Counter
from collections.abc import Container, Iterable
from pathlib import Path

from retrieval.ingest.paths import Spelling, is_within
from retrieval.ingest.places import Places
from retrieval.photos.walk import walk_photos


class Reach:
    """What the disk says at one sync."""

    def __init__(self, sources: Container[str], places: Places, unlistable: Container[str]) -> None:
        self._sources, self._seen, self._unlistable = sources, places.folders, unlistable
        self._answers: dict[str, str | None] = {}
        self._spelling = Spelling()

    def has_file(self, path: str) -> bool:
        return os.path.isfile(path) and self._spelling.on_disk(path) == path

    def unavailable(self, folder: str) -> str | None:
        """The folder, or the highest above it, that looks like a drive that is not plugged in."""
        if folder not in self._answers:
            parent = os.path.dirname(folder)
            inner = parent != folder and is_within(parent, self._sources)
            above = self.unavailable(parent) if inner else None
            self._answers[folder] = above or (folder if self._looks_unplugged(folder) else None)
        return self._answers[folder]

    def has_moved(self, folder: str, photos: int, new_places: Iterable[str]) -> bool:
        """Whether an unavailable folder is known to lie elsewhere now, and not just a copy of it.

        `new_places` has a folder for each of its `photos` that turned up with its name and time.
        """
        seen = self._seen.get(folder)
        if folder in self._unlistable or (seen and _device_around(folder) != seen.device):
            return False
        return any(
            2 * count >= photos or (seen and seen.is_same(place))
            for place, count in Counter(new_places).items()
        )

    def _looks_unplugged(self, folder: str) -> bool:
        seen = self._seen.get(folder)
        if folder in self._unlistable:
            return True
        if folder in self._sources or os.path.islink(folder) or (seen and seen.is_mount):
            return not (os.path.isdir(folder) and any(walk_photos(Path(folder))))
        # Deleting its photos leaves a folder the same one. What an unmount uncovers is another.
        return _is_empty(folder) and not (seen and seen.is_same(folder))


def _is_empty(folder: str) -> bool:
    try:
        with os.scandir(folder) as listing:
            return next(listing, None) is None
    except OSError:
        return False


def _device_around(path: str) -> int | None:
    """That of the nearest folder that exists, if no link on the way leads nowhere."""
    nearest = next((p for p in (Path(path), *Path(path).parents) if os.path.lexists(p)), None)
    return nearest.stat().st_dev if nearest and os.path.exists(nearest) else None
