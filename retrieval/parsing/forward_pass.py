"""One pass of the network over one window of a photo."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from retrieval.parsing.heat import Heat
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import Picture


@dataclass(frozen=True)
class Detection:
    """A person, or an article shown alone, in shares of the photo."""

    box: Box
    bounds: Box = WHOLE  # what lies outside belongs to others, and is painted over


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
    detector: "ForwardPass | None" = None  # the person detector's last pass on the same person


Forward = Callable[[Picture, Box, Box], ForwardPass]  # the photo, the window and the bounds
