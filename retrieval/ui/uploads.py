"""Uploaded photos, kept in the user's cache for a while so that an address can name them."""

import hashlib
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from retrieval.errors import OutfitError
from retrieval.files import cache_folder, write_atomically
from retrieval.photos.reader import count_pixels

KEPT_DAYS = 7  # from the last use
MOST_BYTES = 50_000_000
MOST_PIXELS = 64_000_000
_KEY = re.compile(r"upload-[0-9a-f]{16}")
_LONGEST_NAME = 200


def is_upload(key: str) -> bool:
    return bool(_KEY.fullmatch(key))


def keep(content: bytes, name: str) -> str:
    """Returns the photo's key."""
    if len(content) > MOST_BYTES:
        raise OutfitError(f"{name}: it is over {MOST_BYTES // 10**6} MB; upload a smaller copy")
    count_pixels(content, name, MOST_PIXELS)
    forget_old()
    key = f"upload-{hashlib.sha256(content).hexdigest()[:16]}"
    photo, label = _files(key)
    write_atomically(label, name[-_LONGEST_NAME:].encode(), durable=False)
    write_atomically(photo, content, durable=False)
    return key


def find(key: str) -> tuple[Path, str]:
    """The file and the name that it came with. Its time starts again."""
    photo, label = _files(key)
    with suppress(OSError):
        if not _is_old(photo):
            os.utime(photo)
            os.utime(label)
            return photo, label.read_text("utf-8")
    raise OutfitError(
        "This address names an uploaded photo that is not here. An upload stays only on the "
        f"computer that runs the app, for {KEPT_DAYS} days after its last use. Upload it again."
    )


def forget_old() -> None:
    with suppress(OSError):
        for path in cache_folder("uploads").glob("upload-*"):
            if _is_old(path):
                path.unlink()


def _is_old(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > KEPT_DAYS * 86_400


def _files(key: str) -> tuple[Path, Path]:
    photo = cache_folder("uploads") / key
    return photo, photo.with_suffix(".name")
