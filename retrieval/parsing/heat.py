"""Where each class is likely, over one window of a photo."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from retrieval.parsing.cells import box_around
from retrieval.photos.box import Box

_SMOOTH = Image.Resampling.BICUBIC
_FINEST_MASK = 2048  # past this, a mask is enlarged rather than computed pixel by pixel


@dataclass(frozen=True, eq=False)
class Heat:
    """Outside `window`, all is background."""

    scores: np.ndarray  # (h, w, K) log probabilities
    classes: np.ndarray  # (K,) class numbers, rising from 0
    gate: np.ndarray  # (K,) what the outfit encoder added to each class's score
    window: Box

    def likeliest(self) -> np.ndarray:
        """(h, w) class numbers."""
        return np.asarray(self.classes[self.scores.argmax(axis=-1)])

    def regated(self, gate: np.ndarray | float) -> Heat:
        """Under another gate; 0 is none."""
        scores = _normalised(self.scores + (gate - self.gate))
        return replace(self, scores=scores, gate=np.broadcast_to(gate, self.gate.shape))

    def planes(self, size: tuple[int, int], places: np.ndarray) -> Iterator[np.ndarray]:
        """The probabilities of the classes at these `places`, each over the window at `size`."""
        for place in places:
            plane = Image.fromarray(np.exp(self.scores[..., place]))
            yield np.asarray(plane.resize(size, _SMOOTH))

    def mask(self, size: tuple[int, int]) -> np.ndarray:
        """Class numbers for the whole photo at `size` (width, height), as (H, W) uint8."""
        if (shrink := max(size) / _FINEST_MASK) > 1:
            smaller = self.mask((max(1, int(size[0] / shrink)), max(1, int(size[1] / shrink))))
            return np.asarray(Image.fromarray(smaller).resize(size, Image.Resampling.NEAREST))
        left, top, right, bottom = self.window.whole_pixels(size)
        mask = np.zeros(size[::-1], np.uint8)
        inside = mask[top:bottom, left:right]
        highest = np.full(inside.shape, -np.inf, np.float32)
        likeliest = self.scores.argmax(axis=-1)
        places = np.flatnonzero(np.bincount(likeliest.ravel()))
        # The background comes last, and only where it has a rival.
        for place in places[::-1] if places.any() else ():
            part = _reach(likeliest == place if place else likeliest > 0)
            left, top, right, bottom = part.whole_pixels(inside.shape[::-1])
            part = Box(left, top, right, bottom).relative_to(Box(0, 0, *inside.shape[::-1]))
            plane = Image.fromarray(np.exp(self.scores[..., place]))
            share = np.asarray(part.cut(plane, (right - left, bottom - top), _SMOOTH))
            pixels = np.s_[top:bottom, left:right]
            np.copyto(inside[pixels], int(self.classes[place]), where=share > highest[pixels])
            np.maximum(highest[pixels], share, out=highest[pixels])
        return mask


def fused(heats: Sequence[Heat], weights: Sequence[float], cells: tuple[int, int]) -> Heat:
    """The weighted geometric mean, on `cells` (w, h) over the first one's window.

    Each counts only where its own window reaches. All have the same classes.
    """
    first = heats[0]
    total, counted = np.float32(0), np.float32(0)
    for heat, weight in zip(heats, weights, strict=True):
        part, (rows, columns, _) = first.window.relative_to(heat.window), heat.scores.shape
        across = _interpolation(part.left, part.right, cells[0], columns)
        down = _interpolation(part.top, part.bottom, cells[1], rows) * weight
        total = total + across @ np.tensordot(down, heat.scores, 1)
        counted = counted + np.outer(down.sum(axis=1), across.sum(axis=1))[..., None]
    gate = np.average([heat.gate for heat in heats], 0, weights)
    return replace(first, scores=_normalised(np.asarray(total / counted)), gate=gate)


def _reach(cells: np.ndarray) -> Box:
    """The box of an (h, w) boolean map, and a cell more each way: as far as its class can win."""
    margins = np.array([[-1], [1]]) / cells.shape[::-1]
    return Box(*(box_around(cells, 0) + margins.ravel())).clipped()


def _interpolation(start: float, end: float, wanted: int, cells: int) -> np.ndarray:
    """(wanted, cells) linear weights for that share of the cells; none beyond them."""
    centres = (start + (np.arange(wanted)[:, None] + 0.5) / wanted * (end - start)) * cells
    weights = 1 - np.abs(centres.clip(0.5, cells - 0.5) - 0.5 - np.arange(cells))
    return np.asarray(weights.clip(min=0) * (centres >= 0) * (centres <= cells), np.float32)


def _normalised(scores: np.ndarray) -> np.ndarray:
    scores = (scores - scores.max(axis=-1, keepdims=True)).astype(np.float32)
    return np.asarray(scores - np.log(np.exp(scores).sum(axis=-1, keepdims=True)))
