"""Finding the photos under a folder."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from retrieval.photos.reader import FORMATS

PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .avif .heic .heif .hif .tif .tiff .bmp .gif".split()
)
_WINDOWS_HIDDEN = 0x2


class PhotoFile(NamedTuple):
    path: str
    size: int
    modified_ns: int


def walk_photos(
    source: Path, on_unlistable: Callable[[str, OSError], None] | None = None
) -> Iterator[PhotoFile]:
    """Every photo at or under `source`, in name order, passing over hidden files.

    Links to folders are followed last, and only to folders not yet seen.
    """
    if not source.is_dir():
        yield _described(str(source))
        return
    seen: set[tuple[int, int]] = set()
    folders, links = [str(source)], list[str]()
    while folders or links:
        folder = folders.pop() if folders else links.pop(0)
        try:
            status = os.stat(folder)
            if (
                identity := (status.st_dev, status.st_ino or hash(os.path.realpath(folder)))
            ) in seen:
                continue
            seen.add(identity)
            with os.scandir(folder) as listing:
                entries = sorted(filter(_visible, listing), key=lambda entry: entry.name)
        except OSError as error:
            if on_unlistable:
                on_unlistable(folder, error)
            continue
        inner: list[str] = []
        for entry in entries:
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                (links if entry.is_symlink() else inner).append(entry.path)
            elif _looks_like_photo(entry):
                yield _described(entry.path)
        folders += reversed(inner)


def _visible(entry: os.DirEntry[str]) -> bool:
    if os.name == "nt" and getattr(entry.stat(), "st_file_attributes", 0) & _WINDOWS_HIDDEN:
        return False
    return not entry.name.startswith(".")


def _described(path: str) -> PhotoFile:
    try:
        status = os.stat(path)
    except OSError:  # such as a dangling link; the reader gives the reason
        return PhotoFile(path, 0, 0)
    return PhotoFile(path, status.st_size, status.st_mtime_ns)


def _looks_like_photo(entry: os.DirEntry[str]) -> bool:
    suffix = os.path.splitext(entry.name)[1].lower()
    if suffix in PHOTO_SUFFIXES:
        return True
    try:
        if not entry.is_file():
            return False
        with open(entry.path, "rb") as file:
            start = file.read(32)
    except OSError:
        return False
    Image.init()
    # Camera raw files start like TIFF, and any text may start with BMP's "BM".
    formats = [name for name in FORMATS if not suffix or name not in ("TIFF", "BMP")]
    return any((accepts := Image.OPEN[name][1]) and accepts(start) is True for name in formats)
