"""Finding the photos under a folder."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from retrieval.photos.formats import PHOTO_SUFFIXES, SIGNATURE_BYTES, has_photo_signature, suffix_of
from retrieval.photos.sidecars import sidecar_orientation

_WINDOWS_HIDDEN = 0x2
# Folders that other programs fill with copies of the photos, by the end of their paths.
_COPIES = {
    "thumbnails": r"@eaDir|@__thumb|__MACOSX|@tmp",
    "a recycle bin": r"#recycle|@Recycle|\$RECYCLE\.BIN|RECYCLER|Network Trash Folder|lost\+found",
    "snapshots": r"#snapshot|@Recently-Snapshot|~snapshot|@sharesnap|System Volume Information",
    "a photo manager's previews": (
        r"[^/]*\.(lrdata|lrcat-data)|CaptureOne/Cache|[^/]*\.cocatalog/Cache"
        r"|[^/]*\.(photos|photo|ap|migratedphoto)library/(?!(originals|masters)$)[^/]+"
    ),
}
_COPY_PATTERNS = {why: re.compile(f"/({ends})$", re.IGNORECASE) for why, ends in _COPIES.items()}


class PhotoFile(NamedTuple):
    path: str  # or an address
    size: int
    modified_ns: int
    version: str = ""  # for an address, what its server calls this content, such as an ETag
    changed_ns: int = 0  # the inode's change time, which a rename moves too


@dataclass
class WalkNotes:
    """What a walk met besides photos."""

    unlistable: dict[str, OSError] = field(default_factory=dict)
    passed_over: dict[str, str] = field(default_factory=dict)  # a folder, and what it holds


def holds_copies(folder: str) -> str | None:
    """What the folder holds, if it is one that is passed over unless it is named outright."""
    path = folder.replace(os.sep, "/")
    return next((why for why, pattern in _COPY_PATTERNS.items() if pattern.search(path)), None)


def walk_photos(source: Path, notes: WalkNotes | None = None) -> Iterator[PhotoFile]:
    """Every photo at or under `source`, in name order, passing over hidden files.

    Links to folders are followed last, and only to folders not yet seen.
    """
    if not source.is_dir():
        yield _described(str(source), may_have_sidecar=True)
        return
    notes = notes or WalkNotes()
    seen: set[tuple[int, int]] = set()
    folders, links = [str(source)], list[str]()
    while folders or links:
        folder = folders.pop() if folders else links.pop(0)
        try:
            entries = _first_listing(folder, seen)
        except OSError as error:
            notes.unlistable[folder] = error
            continue
        sidecars = any(entry.name.endswith((".xmp", ".XMP")) for entry in entries)
        inner: list[str] = []
        for entry in entries:
            linked = entry.is_symlink()
            if not (os.path.isdir(entry) if linked else entry.is_dir()):
                if _looks_like_photo(entry):
                    yield _described(entry.path, sidecars)
            elif why := holds_copies(entry.path):
                notes.passed_over[entry.path] = why
            else:
                (links if linked else inner).append(entry.path)
        folders += reversed(inner)


def _first_listing(folder: str, seen: set[tuple[int, int]]) -> list[os.DirEntry[str]]:
    """The visible entries by name, or none if the folder has been listed by another path."""
    status = os.stat(folder)
    identity = (status.st_dev, status.st_ino or hash(os.path.realpath(folder)))
    if identity in seen:
        return []
    seen.add(identity)
    with os.scandir(folder) as listing:
        return sorted(filter(_visible, listing), key=lambda entry: entry.name)


def _visible(entry: os.DirEntry[str]) -> bool:
    if os.name == "nt":
        status = entry.stat(follow_symlinks=False)  # the link's target may be missing
        if getattr(status, "st_file_attributes", 0) & _WINDOWS_HIDDEN:
            return False
    return not entry.name.startswith(".")


def _described(path: str, may_have_sidecar: bool) -> PhotoFile:
    try:
        status = os.stat(path)
    except OSError:  # such as a dangling link; the reader gives the reason
        return PhotoFile(path, 0, 0)
    # Turning a photo in its sidecar leaves the file alone, yet must count as a change.
    turn = (sidecar_orientation(path) or 0) if may_have_sidecar else 0
    return PhotoFile(path, status.st_size, status.st_mtime_ns + turn, "", status.st_ctime_ns)


def _looks_like_photo(entry: os.DirEntry[str]) -> bool:
    if suffix_of(entry.name) in PHOTO_SUFFIXES:
        return True
    try:
        if not entry.is_file():
            return False
        with open(entry.path, "rb") as file:
            return has_photo_signature(file.read(SIGNATURE_BYTES), entry.name)
    except OSError:
        return False
