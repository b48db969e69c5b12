"""An opened image file becomes upright sRGB pixels, at no more cost than the size asked for."""

import io
import math
import threading
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import datetime
from typing import BinaryIO, NamedTuple

from PIL import ExifTags, Image

from retrieval.photos.color import eight_bit, srgb_on_white
from retrieval.photos.heif import HeifContainer

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_INVERSE = {6: 8, 8: 6}  # every other orientation undoes itself
_SELF_TURNING = ("TIFF", "HEIF")  # their decoders apply the orientation
_EXIF_ERRORS = (SyntaxError, ValueError, TypeError, KeyError)  # these do not spoil the pixels

_LARGE_PIXELS = 25_000_000
_one_large_photo = threading.RLock()

_JPEG_END = b"\xff\xd9"
_JPEG_FILLER = b"".join(b"\x5a\xa7" * 64 + bytes([0xFF, 0xD0 + restart]) for restart in range(8))


class Decoded(NamedTuple):
    image: Image.Image
    size: tuple[int, int]  # of the whole upright photo, which `image` may be smaller than
    taken: datetime | None


def turn_to_hold(pixels: int) -> AbstractContextManager[object]:
    """Large photos are held one at a time, so that peak memory does not grow with the cores."""
    return _one_large_photo if pixels > _LARGE_PIXELS else nullcontext()


def decode(
    image: Image.Image, file: BinaryIO | None, short_side: int | None, orientation: int | None
) -> Decoded:
    """`image` was opened from `file`, and both are closed. Without a file it is left as it is.

    `orientation` overrides the image's own.
    """
    size, pixels, codes, crop = image.size, image, None, None
    turns = []
    if orientation and image.format in _SELF_TURNING:
        applied = stated_orientation(image)
        turns.append(_INVERSE.get(applied, applied))
    if file and image.format in ("AVIF", "HEIF"):
        container = HeifContainer(_content(file))
        codes = container.color_codes
        if image.format == "AVIF":
            crop = container.crop(size)
        elif short_side:
            pixels = _embedded_thumbnail(container, image, short_side) or image
    elif nclx := image.info.get("nclx_profile"):
        codes = nclx["color_primaries"], nclx["transfer_characteristics"]
    if file and short_side:
        _draft(pixels, short_side)
    # A progressive JPEG is held whole, however small it is decoded.
    held = math.prod(size if image.info.get("progressive") else pixels.size)
    with turn_to_hold(held):
        pixels = _loaded(pixels, file, short_side)
        turns.append(orientation or _remaining_orientation(image))
        if crop:
            pixels = pixels.crop(crop)
            size = pixels.size
        pixels = eight_bit(pixels)
        if short_side and (factor := min(pixels.size) // short_side) > 1:
            pixels = pixels.reduce(factor)
        pixels = srgb_on_white(pixels, image.info.get("icc_profile"), codes)
        taken = _capture_date(image)
        if file:
            image.close()  # frees the pixels before the lock is passed on
    for turn in filter(_UPRIGHT.__contains__, turns):
        pixels = pixels.transpose(_UPRIGHT[turn])
        size = size[::-1] if turn >= 5 else size
    pixels.info = {}
    return Decoded(pixels, size, taken)


def stated_orientation(image: Image.Image) -> int:
    """What the file itself says. Ask before the pixels are loaded."""
    return image.info.get("original_orientation") or _remaining_orientation(image)


def _remaining_orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except _EXIF_ERRORS:
        return 1


def _capture_date(image: Image.Image) -> datetime | None:
    with suppress(OSError, *_EXIF_ERRORS):
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        text = tags.get(ExifTags.Base.DateTimeOriginal) or tags[ExifTags.Base.DateTimeDigitized]
        return datetime.fromisoformat(text[:10].replace(":", "-") + text[10:19])
    return None


def _content(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read()


def _draft(image: Image.Image, short_side: int) -> None:
    scale = min(1.0, short_side / min(image.size))
    image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))


def _embedded_thumbnail(
    container: HeifContainer, image: Image.Image, short_side: int
) -> Image.Image | None:
    """One that is large enough, and has the photo's shape."""
    for content in container.thumbnails():
        with suppress(OSError, ValueError, RuntimeError, EOFError):  # the photo itself may be sound
            small = Image.open(io.BytesIO(content), formats=["HEIF"])
            same_shape = abs(small.height - small.width * image.height / image.width) < 2
            if same_shape and small.mode == image.mode and short_side <= min(small.size):
                small.load()
                return small if small.width < image.width else None
    return None


def _loaded(image: Image.Image, file: BinaryIO | None, short_side: int | None) -> Image.Image:
    try:
        image.load()
    except OSError:
        if not file or image.format not in ("JPEG", "MPO"):
            raise
        # If only the end marker is missing, nothing that is put before it changes a pixel.
        content = _content(file)
        ended, padded = (_jpeg(content + end, short_side) for end in (b"", _JPEG_FILLER))
        if ended.tobytes() != padded.tobytes():
            raise
        return ended
    return image


def _jpeg(content: bytes, short_side: int | None) -> Image.Image:
    image = Image.open(io.BytesIO(content + _JPEG_END), formats=["JPEG"])
    if short_side:
        _draft(image, short_side)
    return image
