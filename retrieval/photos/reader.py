"""A file, its bytes, an image or an array becomes an upright sRGB picture."""

import hashlib
import io
import math
import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import IO, Any, BinaryIO

import numpy as np
from PIL import Image, PngImagePlugin, UnidentifiedImageError

from retrieval.errors import UnreadablePhotoError
from retrieval.files import printable
from retrieval.photos import formats
from retrieval.photos.addresses import is_address
from retrieval.photos.decoding import decode, stated_orientation, turn_to_hold
from retrieval.photos.sidecars import sidecar_orientation

PIXEL_LIMIT = 250_000_000  # a 200 MP phone photo has 199,756,800
SIDE_LIMIT = 65_535  # JPEG's own
BYTE_LIMIT = 2_000_000_000

if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, PIXEL_LIMIT)
# Blocks this large go back to the system when freed. Smaller ones stay with each thread's heap.
Image.core.set_block_size(64 << 20)  # type: ignore[attr-defined]
# Editors write megabytes of history into one chunk. The limit on all text together stays.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # refused below
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")

type _Reopenable = str | os.PathLike[str] | bytes | Image.Image


class PhotoTooLargeError(UnreadablePhotoError):
    def __init__(self, name: str, pixel_limit: int) -> None:
        super().__init__(
            name,
            f"it has more than {pixel_limit // 10**6} megapixels, or a side over "
            f"{SIDE_LIMIT:,} pixels; save a smaller copy",
        )


@dataclass(frozen=True)
class Picture:
    """An upright sRGB photo. `image` may be smaller than `size`, the photo's own (w, h)."""

    image: Image.Image
    size: tuple[int, int]
    sha256: str
    source: _Reopenable | None = None
    taken: datetime | None = None  # by the camera's clock, which has no time zone
    name: str = "the image"  # for messages
    _detailed: list[Image.Image] = field(
        default_factory=list, init=False, repr=False, compare=False
    )

    @classmethod
    def from_image(cls, image: Image.Image) -> Picture:
        """Take an image that is already upright and in sRGB."""
        rgb = image.convert("RGB")
        return cls(rgb, rgb.size, hashlib.sha256(rgb.tobytes()).hexdigest())

    def with_detail(self, short_side: float) -> Image.Image:
        """The image with at least this short side if the file has it, decoded again if need be."""
        if self.source is None or min(self.image.size) >= min(short_side, *self.size):
            return self.image
        wanted = min(math.ceil(short_side), *self.size)
        for image in self._detailed:  # the people of one photo mostly need the same size
            if wanted <= min(image.size) < 2 * wanted:
                return image
        with _opened(self.source, self.name) as (opened, file):
            image = decode(opened, file, wanted, _override(self.source, opened)).image
        self._detailed[:] = [image]
        return image


type PhotoSource = _Reopenable | IO[bytes] | np.ndarray | Picture


def is_photo(value: object) -> bool:
    """Whether this is one photo, although text, files and arrays can also be iterated."""
    if isinstance(value, np.ndarray):
        return value.ndim in (2, 3)
    kinds = (str, os.PathLike, bytes, bytearray, memoryview, Image.Image, Picture)
    return isinstance(value, kinds) or hasattr(value, "read")


def read_picture(source: PhotoSource, short_side: int | None = None, name: str = "") -> Picture:
    """Read a photo, reduced as far as leaves `short_side` pixels each way."""
    if isinstance(source, Picture):
        return source
    name = printable(name) or source_name(source)
    kept = _reopenable(source, name)
    with _opened(kept, name) as (opened, file):
        orientation = _override(kept, opened)
        digest = _hash(file or io.BytesIO(opened.tobytes()), orientation)
        image, size, taken = decode(opened, file, short_side, orientation)
    return Picture(image, size, digest, kept, taken, name)


def photo_hash(path: str | os.PathLike[str]) -> str:
    """`Picture.sha256` without decoding: the file's hash, unless a sidecar turns the photo."""
    if sidecar_orientation(os.fspath(path)):
        with suppress(UnreadablePhotoError), _opened(path, "") as (opened, turned):
            assert turned
            return _hash(turned, _override(path, opened))
    with open(path, "rb") as file:
        return _hash(file, None)


def count_pixels(content: bytes, name: str, limit: int) -> int:
    """From the header alone. A photo with more than `limit` is refused."""
    if 0 < (canvas := formats.webp_pixels(content[: formats.SIGNATURE_BYTES])) <= limit:
        return canvas
    with _opened(content, name, limit) as (image, _):
        return image.width * image.height


def source_name(source: PhotoSource) -> str:
    if isinstance(source, str | os.PathLike):
        return printable(os.fspath(source))
    if isinstance(source, np.ndarray):
        return "the array"
    if isinstance(source, Image.Image):
        return printable(getattr(source, "filename", "") or "the image")
    name = getattr(source, "name", None)
    return printable(name) if isinstance(name, str) else "the uploaded photo"


def _reopenable(source: Any, name: str) -> _Reopenable:
    if isinstance(source, str | os.PathLike | bytes | Image.Image):
        return source
    if isinstance(source, bytearray | memoryview):
        return bytes(source)
    if isinstance(source, np.ndarray):
        return _image_of(source, name)
    if not hasattr(source, "read"):
        raise TypeError(
            "A photo is a path, bytes, an open file, a PIL image or an array, "
            f"not {type(source).__name__}."
        )
    if isinstance(source, io.TextIOBase) or getattr(source, "closed", False):
        raise UnreadablePhotoError(name, "it is closed, or open as text; open it with mode 'rb'")
    with suppress(AttributeError, OSError):  # a stream cannot go back, and need not
        source.seek(0)
    return bytes(source.read())


def _image_of(array: np.ndarray, name: str) -> Image.Image:
    pixels = array[..., 0] if array.shape[2:] == (1,) else array
    shaped = pixels.ndim >= 2 and pixels.shape[2:] in ((), (3,), (4,)) and pixels.size > 0
    if shaped and pixels.dtype == np.uint8:
        return Image.fromarray(pixels)
    if shaped and pixels.dtype.kind in "uif":
        white = 1 if pixels.dtype.kind == "f" and pixels.max() < 2 else 255
        white = 65535 if pixels.dtype == np.uint16 else white
        scaled = pixels * np.float32(255 / white)
        if scaled.min() > -32 and scaled.max() < 288:  # resampling overshoots a little
            return Image.fromarray((scaled + 0.5).clip(0, 255).astype(np.uint8))
    raise UnreadablePhotoError(
        name,
        f"it is {array.dtype} of shape {array.shape}; give (height, width, 3) in RGB order, "
        "as uint8 or as floats from 0 to 1",
    )


@contextmanager
def _opened(
    source: _Reopenable, name: str, pixel_limit: int = PIXEL_LIMIT
) -> Iterator[tuple[Image.Image, BinaryIO | None]]:
    """The image with its header read, and its file. Any failure in the block gets a reason."""
    start = b""
    try:
        if isinstance(source, Image.Image):
            yield _within_limits(source, name, pixel_limit), None
            return
        with _file(source, name) as file:
            start = file.read(formats.SIGNATURE_BYTES)
            if (canvas := formats.webp_pixels(start)) > pixel_limit:
                raise PhotoTooLargeError(name, pixel_limit)
            with turn_to_hold(2 * canvas):
                image = Image.open(file, formats=formats.FORMATS)
                if formats.is_raw(image, start, name):
                    raise UnreadablePhotoError(name, formats.export_advice("camera RAW"))
                yield _within_limits(image, name, pixel_limit), file
        return
    except UnreadablePhotoError:
        raise
    except Image.DecompressionBombError:
        raise PhotoTooLargeError(name, pixel_limit) from None
    except UnidentifiedImageError:
        reason = formats.unsupported_reason(start, name)
    except MemoryError:
        reason = "there is not enough memory to decode it; save a smaller copy"
    except Exception as error:  # decoders raise all manner of errors on damaged files
        if isinstance(error, OSError) and error.errno and error.filename:
            reason = f"it cannot be opened ({error.strerror}); check the path and its permissions"
        else:
            reason = f"it is cut off or damaged ({str(error).strip()}); copy or save it again"
    raise UnreadablePhotoError(name, reason)


def _within_limits(image: Image.Image, name: str, pixel_limit: int) -> Image.Image:
    if image.width * image.height > pixel_limit or max(image.size) > SIDE_LIMIT:
        raise PhotoTooLargeError(name, pixel_limit)
    if not min(image.size):
        raise UnreadablePhotoError(name, "it has no pixels; give a photo")
    return image


def _file(source: str | os.PathLike[str] | bytes, name: str) -> BinaryIO:
    if isinstance(source, bytes):
        length = len(source)
    elif isinstance(source, str) and is_address(source):
        raise UnreadablePhotoError(name, "only indexing fetches addresses; download it first")
    else:
        status = os.stat(source)
        if not stat.S_ISREG(status.st_mode):
            raise UnreadablePhotoError(name, "it is not a file; name a photo")
        length = status.st_size
    if length == 0:
        raise UnreadablePhotoError(name, "the file is empty; copy or save it again")
    if length > BYTE_LIMIT:
        raise UnreadablePhotoError(name, "the file is larger than 2 GB; save a smaller copy")
    return io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb")


def _override(source: _Reopenable, image: Image.Image) -> int | None:
    """A sidecar's orientation, where it differs from the file's own."""
    if not isinstance(source, str | os.PathLike):
        return None
    stated = sidecar_orientation(os.fspath(source))
    return stated if stated and stated != stated_orientation(image) else None


def _hash(file: BinaryIO, orientation: int | None) -> str:
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
    if orientation:
        digest.update(b"orientation %d" % orientation)
    return str(digest.hexdigest())
