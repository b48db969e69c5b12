"""Small JPEGs of indexed photos.

Those of files are made on demand and kept in the user's cache. Those of fetched photos are kept in
the index, since they cannot be made again offline.
"""

import base64
import hashlib
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from PIL import Image

from retrieval.errors import OutfitError, UnreadablePhotoError
from retrieval.files import cache_folder, write_atomically
from retrieval.photos.addresses import Address
from retrieval.photos.reader import Picture, read_picture

THUMBNAIL_SIDE = 420
_KEY = re.compile(r"[0-9a-f]{16}")


def thumbnail_key(sha256: str) -> str:
    return sha256[:16]


def content_key(content: bytes) -> str:
    return thumbnail_key(hashlib.sha256(content).hexdigest())


def thumbnail(path: Path | Address, sha256: str, index: Path | None = None) -> bytes | None:
    """None if the photo has moved, or the file there is no longer that photo."""
    if not (key := _KEY.match(sha256)):
        return None
    if isinstance(path, Address):
        with suppress(OSError):
            return StoredThumbnails(index).path(key[0]).read_bytes() if index else None
        return None
    if not path.is_file():
        forget_thumbnails([sha256])
        return None
    with suppress(OSError):
        return _cached(key[0]).read_bytes()
    try:
        picture = read_picture(path, THUMBNAIL_SIDE * 3 // 5)  # about a portrait's width
    except UnreadablePhotoError:
        return None
    if not picture.sha256.startswith(key[0]):
        return None
    content = make_thumbnail(picture)
    with suppress(OSError):  # without a cache it is only slower
        write_atomically(_cached(key[0]), content, durable=False)
    return content


def make_thumbnail(picture: Picture) -> bytes:
    return as_jpeg(shrunk(picture.image, THUMBNAIL_SIDE))


def forget_thumbnails(sha256s: Iterable[str]) -> None:
    """Delete the cached thumbnails of photos that have left an index."""
    for key in filter(None, map(_KEY.match, sha256s)):
        with suppress(OSError):
            _cached(key[0]).unlink()


def _cached(key: str) -> Path:
    return cache_folder("thumbnails") / f"{key}.jpg"


class StoredThumbnails:
    """The `thumbnails` folder of an index."""

    def __init__(self, index: Path) -> None:
        self._folder = index.resolve() / "thumbnails"

    def path(self, sha256: str) -> Path:
        path = self._folder / sha256[:2] / f"{thumbnail_key(sha256)}.jpg"
        if path.resolve() != path:
            raise OutfitError(f"{self._folder} leads out of the index. Delete it and index again.")
        return path

    def put(self, sha256: str, content: bytes) -> None:
        path = self.path(sha256)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content, durable=False)

    def keys(self) -> set[str]:
        return {path.stem for path in self._folder.glob("??/*.jpg") if _KEY.fullmatch(path.stem)}

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.path(key).unlink(missing_ok=True)


def shrunk(image: Image.Image, long_side: int) -> Image.Image:
    smaller = image.copy()
    smaller.thumbnail((long_side, long_side), Image.Resampling.HAMMING)  # quicker than bicubic
    return smaller


def as_jpeg(image: Image.Image, quality: int = 82) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def data_address(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
