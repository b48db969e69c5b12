"""Test-time augmentation: a better mask from five more passes on one person."""

from collections.abc import Callable

import numpy as np

from retrieval.parsing.heat import Heat, fused
from retrieval.photos.box import WHOLE, Box
from retrieval.taxonomy import map_labels

_NARROWED = Box(0.12, 0, 0.88, 1)
_CLOSE_UPS = [Box(0.15, top, 0.85, top + 0.5) for top in (0, 0.25, 0.5)]
_CELLS = (80, 120)
_SMALL_MODEL_WEIGHT = 0.4


def augmented(heat_of: Callable[[Box, bool], Heat], window: Box) -> Heat:
    """The person whole and in parts. `heat_of` makes one pass on a window, mirrored or not."""
    whole = [heat_of(WHOLE.within(window), False), heat_of(_NARROWED.within(window), True)]
    gate = (whole[0].gate + whole[1].gate) / 2  # half of a dress looks like a top
    parts = [
        heat_of(part.within(window), n == 1).regated(gate) for n, part in enumerate(_CLOSE_UPS)
    ]
    return fused([*whole, *parts], [1, 1, 1.3, 1.3, 1.3], _CELLS)


def joined(heat: Heat, labels: tuple[str, ...], small: Heat, small_labels: tuple[str, ...]) -> Heat:
    """A large model's heat with a small one's. A class that the small one lacks scores there as
    the class that it is merged into, or else as anything worn."""
    anything = small.scores[..., 1:].max(axis=-1, keepdims=True)
    matches = map_labels(labels, small_labels)
    places = [len(small_labels) if match is None else match for match in matches]
    scores, gate = np.concatenate([small.scores, anything], -1), np.append(small.gate, 0)
    small = Heat(scores[..., places], np.arange(len(labels)), gate[places], small.window)
    return fused([heat, small], [1 - _SMALL_MODEL_WEIGHT, _SMALL_MODEL_WEIGHT], _CELLS)
