"""One pass of the network over one window of a photo."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from retrieval.parsing.heat import Heat
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import Picture


class Kind(IntEnum):
    """What a photo, or a window of it, is of."""

    PERSON = 0
    ARTICLE = 1  # a garment or accessory shown alone
    NOTHING = 2  # nothing that is worn


@dataclass(frozen=True)
class Detection:
    """A person, or an article shown alone, in shares of the photo."""

    box: Box
    bounds: Box = WHOLE  # what lies outside belongs to others, and is painted over
    score: float = 1.0  # the expected IoU of the box with the true one


@dataclass(frozen=True, eq=False)
class ForwardPass:
    pixels: np.ndarray  # (H, W, 3) uint8, as the network saw them
    vector: np.ndarray  # (256,)
    confidences: np.ndarray  # (classes,) the outfit encoder's
    presence: np.ndarray  # (classes,) how likely each is; the same, but for the paper's networks
    heat: Heat
    classes: np.ndarray  # (H / 4, W / 4) the likeliest class
    appearances: np.ndarray  # (classes, 32)
    features: np.ndarray  # (128, H / 16, W / 16), what `appearances` is pooled from
    levels: tuple[np.ndarray, ...] = ()  # the backbone's (C, h, w) maps, from fine to coarse
    summary: np.ndarray | None = None  # (768,) SigLIP's vector of the window
    detection: Detection | None = None
    detector: ForwardPass | None = None  # the person detector's last pass on the same person
    votes: np.ndarray | None = None  # (H / 8, W / 8, 5): each cell's person's box, and a score
    kinds: np.ndarray | None = None  # the probability of each `Kind`
    listed: np.ndarray | None = None  # (classes,) booleans: its garments, once they are named

    @property
    def kind(self) -> Kind | None:
        """None from a model that has no head for it."""
        return None if self.kinds is None else Kind(int(self.kinds.argmax()))


Forward = Callable[[Picture, Box, Box], ForwardPass]  # the photo, the window and the bounds
