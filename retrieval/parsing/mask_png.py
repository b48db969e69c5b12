"""Masks as palette PNGs, whose pixel values are the class numbers."""

import io
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from retrieval.taxonomy import palette

# Notes are PNG text chunks, so a mask and its status are replaced in one step.
PARSED = {"Software": "outfit-search"}  # so that `outfit parse` does not take a mask for a photo
UNCONFIRMED = "the model's; not confirmed by a person"  # as the Status, in a data set


def mask_image(mask: np.ndarray, labels: tuple[str, ...]) -> Image.Image:
    """Numbers past the labels, such as the ignored 255, are white."""
    image = Image.fromarray(mask)
    image.putpalette(bytes(np.ravel(palette(labels)).tolist()).ljust(768, b"\xff"))
    return image


def encode_mask(mask: np.ndarray, labels: tuple[str, ...], notes: dict[str, str]) -> bytes:
    image, file, chunks = mask_image(mask, labels), io.BytesIO(), PngInfo()
    for key, text in notes.items():
        chunks.add_text(key, text)
    image.save(file, "PNG", compress_level=3, pnginfo=chunks)
    return file.getvalue()


def mask_notes(path: Path) -> dict[str, str]:
    """Empty for any file that is not one of our masks."""
    if path.suffix != ".png" or not path.is_file():
        return {}
    try:
        with Image.open(path, formats=["PNG"]) as image:
            notes = image.info.items() if image.mode == "P" else ()
            return {str(key): text for key, text in notes if isinstance(text, str)}
    except OSError, ValueError, Image.DecompressionBombError:
        return {}
