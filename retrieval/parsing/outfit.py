"""What the parser says about one person, or one article shown alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retrieval.parsing.colors import Color
from retrieval.parsing.heat import Heat
from retrieval.parsing.mask_png import PARSED, encode_mask
from retrieval.photos.box import WHOLE, Box

VECTOR_DIMS = 256
APPEARANCE_DIMS = 32


@dataclass(frozen=True)
class Attribute:
    key: str  # such as sleeve_length
    value: str
    confidence: float


@dataclass(frozen=True, eq=False)
class Garment:
    name: str
    confidence: float  # from 0 to 1
    area: float  # share of the photo
    colors: tuple[Color, ...]  # largest first
    appearance: np.ndarray  # (32,) float16 at unit length
    box: Box = WHOLE
    look: np.ndarray | None = None  # which garment this is: (D,) float32 at unit length
    tags: tuple[Attribute, ...] = ()  # such as pattern: striped


@dataclass(frozen=True, eq=False)
class Outfit:
    vector: np.ndarray  # (256,) float32 at unit length
    garments: tuple[Garment, ...]  # largest first; empty when nothing wearable was found
    box: Box  # the person, or the lone garment
    labels: tuple[str, ...]
    confidences: np.ndarray  # (classes,) the outfit encoder's sigmoid
    heat: Heat
    worn: bool = True  # False for a product shot, and where there is no garment
    look: np.ndarray | None = None  # of all that the photo shows, where it has no garment
    siglip: np.ndarray | None = None  # (768,) at unit length, from a model that runs SigLIP
    tags: tuple[Attribute, ...] = ()  # of all that the photo shows, where it has no garment

    @property
    def colors(self) -> dict[str, str]:
        """Each garment, largest first, and its main colour."""
        return {garment.name: garment.colors[0].name for garment in self.garments}

    def mask(self, size: tuple[int, int]) -> np.ndarray:
        """Class numbers for the whole photo at `size` (width, height), as (H, W) uint8."""
        return self.heat.mask(size)

    def mask_png(self, size: tuple[int, int]) -> bytes:
        """The mask as a palette PNG, whose pixel values are the class numbers."""
        return encode_mask(self.mask(size), self.labels, PARSED)


def mask_of_all(people: Sequence[Outfit], size: tuple[int, int]) -> np.ndarray:
    """One mask for everyone, as `Outfit.mask`. Where two overlap, the earlier is in front."""
    mask = people[0].mask(size)
    for person in people[1:]:
        mask = np.where(mask > 0, mask, person.mask(size))
    return mask
