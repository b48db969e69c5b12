"""Pixels of any depth and colour space become 8-bit sRGB on white."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

# Numbers of ITU-T H.273, by which HEIC and AVIF files name a colour space.
_PQ, _HLG = 16, 18
_TO_SRGB_PRIMARIES = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],
}  # from BT.2020 and from Display P3
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)
_WHITE_NITS = 203  # where ITU-R BT.2408 puts a white shirt in an HDR picture
_STRIP_PIXELS = 1_000_000


def eight_bit(image: Image.Image) -> Image.Image:
    """To L, RGB or CMYK, with alpha where there is any."""
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
        values = np.asarray(image)
        white = 1 if image.mode == "F" else 65535
        grey = (values * np.float32(255 / white) + 0.5).clip(0, 255).astype(np.uint8)
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
        return Image.fromarray(grey)
    if image.mode in ("LA", "RGBA"):
        return image
    if image.has_transparency_data:
        return image.convert("LA" if image.mode in ("1", "L") else "RGBA")
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def srgb_on_white(
    image: Image.Image, profile: bytes | None, codes: tuple[int, int] | None
) -> Image.Image:
    """A new image. `profile` is an ICC profile; `codes` are H.273 primaries and transfer."""
    alpha = image.getchannel("A") if image.mode in ("LA", "RGBA") else None
    if alpha:
        image = image.convert(image.mode[:-1])
    if codes and (codes[1] in (_PQ, _HLG) or (codes[0] in _TO_SRGB_PRIMARIES and not profile)):
        image = _from_coded_space(image.convert("RGB"), *codes)
    elif profile and (transform := _transform_to_srgb(profile, image.mode)):
        image = transform.apply(image)
    else:
        image = image.convert("RGB")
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
    except OSError, ImageCms.PyCMSError:  # viewers ignore a damaged or mismatched profile too
        return None


def _from_coded_space(image: Image.Image, primaries: int, transfer: int) -> Image.Image:
    pixels = np.array(image).reshape(-1, 3)
    light = _linear_light(np.linspace(0, 1, 256), transfer).astype(np.float32)
    matrix = np.array(_TO_SRGB_PRIMARIES.get(primaries, np.eye(3)), np.float32)
    for start in range(0, len(pixels), _STRIP_PIXELS):
        strip = pixels[start : start + _STRIP_PIXELS]
        linear = (light[strip] @ matrix.T).clip(0)
        if transfer == _HLG:  # the display's gamma of 1.2, at a peak of 1,000 nits
            linear *= (linear @ _LUMINANCE)[:, None] ** 0.2 * (1000 / _WHITE_NITS)
        linear /= linear.max(axis=1, keepdims=True).clip(1)  # highlights keep their hue
        encoded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
        strip[:] = 255 * encoded + 0.5
    return Image.fromarray(pixels.reshape(image.height, image.width, 3))


def _linear_light(signal: np.ndarray, transfer: int) -> np.ndarray:
    """The inverse curves of ITU-R BT.2100, or else of sRGB."""
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        return np.asarray(ratio ** (1 / 0.1593017578125) * 10_000 / _WHITE_NITS)
    if transfer == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.asarray(np.where(signal <= 0.5, signal**2 / 3, bright))
    bright = ((signal + 0.055) / 1.055) ** 2.4
    return np.asarray(np.where(signal <= 0.04045, signal / 12.92, bright))
