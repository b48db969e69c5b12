"""One spelling for each folder and photo, whichever way it was named."""

import os
import unicodedata
from collections.abc import Container
from pathlib import Path

PathLike = str | os.PathLike[str]


def absolute(path: PathLike, *, follow_link: bool = True) -> str:
    """Two ways to one folder are one source. A file keeps its name, even if it is a link."""
    given = Path(os.path.expanduser(path))  # unlike Path's own, it lets an unknown ~name be
    if os.path.isdir(given) and (follow_link or not given.is_symlink()):
        return os.path.realpath(given)
    return os.path.normpath(os.path.join(os.path.realpath(given.parent), given.name))


def is_within(path: str, folders: Container[str]) -> bool:
    while path not in folders:
        path, name = os.path.split(path)
        if not name:
            return False
    return True


class Spelling:
    """On macOS and Windows, `A.JPG` still opens once it has been renamed to `a.jpg`."""

    def __init__(self) -> None:
        self._listings: dict[str, tuple[str, set[str]]] = {}

    def on_disk(self, path: str) -> str:
        """The path with each name as its folder lists it."""
        parent, name = os.path.split(path)
        if not name:
            return path
        parent, names = self._listing(parent)
        if name not in names and os.path.lexists(path):
            name = next((other for other in names if _folded(other) == _folded(name)), name)
        return os.path.join(parent, name)

    def _listing(self, folder: str) -> tuple[str, set[str]]:
        if folder not in self._listings:
            try:
                names = set(os.listdir(folder))
            except OSError:
                names = set()
            self._listings[folder] = self.on_disk(folder), names
        return self._listings[folder]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
