"""What the parser says about one photo."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from retrieval.parsing.colors import Color
from retrieval.parsing.mask_png import PARSED, encode_mask
from retrieval.photos.box import Box

VECTOR_DIMS = 256
APPEARANCE_DIMS = 32
_FINEST_MASK = 2048  # past this, a mask is enlarged rather than computed pixel by pixel


@dataclass(frozen=True, eq=False)
class Garment:
    name: str
    confidence: float  # from 0 to 1
    area: float  # share of the photo
    colors: tuple[Color, ...]  # largest first
    appearance: np.ndarray  # (32,) float16 at unit length


@dataclass(frozen=True)
class Attribute:
    key: str  # such as sleeve_length
    value: str
    confidence: float


@dataclass(frozen=True, eq=False)
class Outfit:
    vector: np.ndarray  # (256,) float32 at unit length
    garments: tuple[Garment, ...]  # largest first; empty when nothing wearable was found
    box: Box  # the person, or the lone garment
    labels: tuple[str, ...]
    confidences: np.ndarray  # (classes,) the outfit encoder's sigmoid
    heat: np.ndarray  # (h, w, classes) gated log probabilities over `window`
    window: Box

    @property
    def colors(self) -> dict[str, str]:
        """Each garment, largest first, and its main colour."""
        return {garment.name: garment.colors[0].name for garment in self.garments}

    def mask(self, size: tuple[int, int]) -> np.ndarray:
        """Class numbers for the whole photo at `size` (width, height), as (H, W) uint8."""
        if (shrink := max(size) / _FINEST_MASK) > 1:
            smaller = self.mask((max(1, int(size[0] / shrink)), max(1, int(size[1] / shrink))))
            return np.asarray(Image.fromarray(smaller).resize(size, Image.Resampling.NEAREST))
        left, top, right, bottom = self.window.whole_pixels(size)
        mask = np.zeros(size[::-1], np.uint8)
        inside = mask[top:bottom, left:right]
        highest = np.full(inside.shape, -np.inf, np.float32)
        for number in np.unique(self.heat.argmax(axis=-1)):
            plane = Image.fromarray(np.exp(self.heat[..., number]))
            share = np.asarray(plane.resize(inside.shape[::-1], Image.Resampling.BICUBIC))
            inside[share > highest] = number
            np.maximum(highest, share, out=highest)
        return mask

    def mask_png(self, size: tuple[int, int]) -> bytes:
        """The mask as a palette PNG, whose pixel values are the class numbers."""
        return encode_mask(self.mask(size), self.labels, PARSED)
