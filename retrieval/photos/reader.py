"""A file becomes an upright sRGB picture."""

import hashlib
import io
import math
import os
import stat
import threading
import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from retrieval.errors import UnreadablePhotoError
from retrieval.files import printable

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
PIXEL_LIMIT = 250_000_000  # a 200 MP phone photo has 199,756,800
BYTE_LIMIT = 2_000_000_000

PhotoSource = str | os.PathLike[str] | bytes

pillow_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, PIXEL_LIMIT)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # refused below
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_LARGE_PIXELS = 30_000_000
_one_large_photo = threading.Lock()  # keeps peak memory independent of the number of cores
_TOO_LARGE = f"it has more than {PIXEL_LIMIT // 10**6} megapixels; save a smaller copy"


@dataclass(frozen=True)
class Picture:
    """An upright sRGB photo. `image` may be smaller than `size`, the photo's own (w, h)."""

    image: Image.Image
    size: tuple[int, int]
    sha256: str
    source: PhotoSource | None = None

    @classmethod
    def from_image(cls, image: Image.Image) -> "Picture":
        """Take an image that is already upright and in sRGB."""
        rgb = image.convert("RGB")
        return cls(rgb, rgb.size, hashlib.sha256(rgb.tobytes()).hexdigest())

    def with_detail(self, short_side: float) -> Image.Image:
        """The image with at least this short side if the file has it, decoded again if need be."""
        if self.source is None or min(self.image.size) >= min(short_side, *self.size):
            return self.image
        return read_picture(self.source, math.ceil(short_side)).image


def read_picture(source: PhotoSource, short_side: int | None = None) -> Picture:
    """Read a path or a file's bytes, reduced as far as leaves `short_side` pixels each way."""
    name = source_name(source)
    try:
        with _open(source, name) as file:
            image, size = _decode(file, name, short_side)
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
            return Picture(image, size, digest.hexdigest(), source)
    except UnreadablePhotoError:
        raise
    except UnidentifiedImageError:
        reason = "it is not a JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP or GIF photo; save it as one"
    except Image.DecompressionBombError:
        reason = _TOO_LARGE
    except Exception as error:  # decoders raise all manner of errors on damaged files
        if isinstance(error, OSError) and error.errno and error.filename:
            reason = f"it cannot be opened ({error.strerror}); check the path and its permissions"
        else:
            reason = f"it is cut off or damaged ({str(error).strip()}); copy or save it again"
    raise UnreadablePhotoError(name, reason)


def source_name(source: PhotoSource) -> str:
    return "the uploaded photo" if isinstance(source, bytes) else printable(os.fspath(source))


def _open(source: PhotoSource, name: str) -> BinaryIO:
    if isinstance(source, bytes):
        length = len(source)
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


def _decode(
    file: BinaryIO, name: str, short_side: int | None
) -> tuple[Image.Image, tuple[int, int]]:
    image: Image.Image = Image.open(file, formats=FORMATS)
    width, height = image.size
    if width * height > PIXEL_LIMIT:
        raise UnreadablePhotoError(name, _TOO_LARGE)
    if short_side:
        scale = min(1.0, short_side / min(width, height))
        image.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))
    with _one_large_photo if image.width * image.height > _LARGE_PIXELS else nullcontext():
        image.load()
        # Asked after loading: the TIFF and HEIF decoders turn the photo themselves.
        orientation = _orientation(image)
        profile = image.info.get("icc_profile")
        image = _eight_bit(image)
        if short_side and (factor := min(image.size) // short_side) > 1:
            image = image.reduce(factor)
    image = _srgb_on_white(image, profile)
    if orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
    image.info = {}
    return image, (height, width) if orientation in (5, 6, 7, 8) else (width, height)


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError):  # damaged EXIF does not spoil the pixels
        return 1


def _eight_bit(image: Image.Image) -> Image.Image:
    """To L, RGB or CMYK, with alpha where there is any."""
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
        values = np.asarray(image)
        white = 1 if image.mode == "F" else 65535
        grey = (values * np.float32(255 / white) + 0.5).clip(0, 255).astype(np.uint8)
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
        return Image.fromarray(grey)
    if image.has_transparency_data:
        return image.convert("LA" if image.mode in ("1", "L", "LA") else "RGBA")
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _srgb_on_white(image: Image.Image, profile: bytes | None) -> Image.Image:
    alpha = image.getchannel("A") if image.mode in ("LA", "RGBA") else None
    if alpha:
        image = image.convert(image.mode[:-1])
    transform = _transform_to_srgb(profile, image.mode) if profile else None
    image = transform.apply(image) if transform else image.convert("RGB")
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha) if alpha else image


@lru_cache(maxsize=16)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode == "RGB" and (embedded.profile.profile_description or "").startswith("sRGB IEC"):
            return None
        srgb = ImageCms.createProfile("sRGB")
        # Without its one-pixel cache, a transform can be shared between threads.
        return ImageCms.buildTransform(embedded, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except (OSError, ImageCms.PyCMSError):  # viewers ignore a damaged or mismatched profile too
        return None
