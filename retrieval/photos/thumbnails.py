"""Small JPEGs of indexed photos, kept in the user's cache."""

import base64
import io
from contextlib import suppress
from pathlib import Path

from PIL import Image

from retrieval.errors import UnreadablePhotoError
from retrieval.files import cache_folder, write_atomically
from retrieval.photos.reader import read_picture

THUMBNAIL_SIDE = 420


def thumbnail(path: Path, photo_id: str) -> bytes | None:
    """None if the photo has moved, or the file there is no longer that photo."""
    if not path.is_file():
        return None
    with suppress(OSError):
        return (cache_folder("thumbnails") / f"{photo_id}.jpg").read_bytes()
    try:
        picture = read_picture(path, THUMBNAIL_SIDE * 2 // 3)
    except UnreadablePhotoError:
        return None
    if not picture.sha256.startswith(photo_id):
        return None
    content = as_jpeg(shrunk(picture.image, THUMBNAIL_SIDE))
    with suppress(OSError):  # without a cache it is only slower
        write_atomically(cache_folder("thumbnails") / f"{photo_id}.jpg", content, durable=False)
    return content


def shrunk(image: Image.Image, long_side: int) -> Image.Image:
    smaller = image.copy()
    smaller.thumbnail((long_side, long_side))
    return smaller


def as_jpeg(image: Image.Image, quality: int = 82) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def data_address(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
