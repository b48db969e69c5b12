"""Test-time augmentation: a better mask from two more passes on one person."""

from collections.abc import Callable

import numpy as np

from retrieval.parsing.heat import Heat, fused
from retrieval.photos.box import Box
from retrieval.taxonomy import map_labels

_CLOSE_UPS = (Box(0.2, 0, 0.8, 0.6), Box(0.2, 0.4, 0.8, 1))
_CLOSE_UP_WEIGHT = 1.3
_CELLS = (80, 120)
_SMALL_MODEL_WEIGHT = 0.4


def augmented(whole: Heat, mirrored_heat: Callable[[Box], Heat], window: Box) -> Heat:
    """With mirrored close-ups of the upper and the lower body, which `window` frames."""
    # The gate is that of the whole person, since half of a dress looks like a top.
    parts = [mirrored_heat(part.within(window)).regated(whole.gate) for part in _CLOSE_UPS]
    return fused([whole, *parts], [1, *[_CLOSE_UP_WEIGHT] * len(parts)], _CELLS)


def joined(heat: Heat, labels: tuple[str, ...], small: Heat, small_labels: tuple[str, ...]) -> Heat:
    """A large model's heat with a small one's. A class that the small one lacks scores there as
    the class that it is merged into, or else as anything worn."""
    anything = small.scores[..., 1:].max(axis=-1, keepdims=True)
    matches = map_labels(labels, small_labels)
    places = [len(small_labels) if match is None else match for match in matches]
    scores, gate = np.concatenate([small.scores, anything], -1), np.append(small.gate, 0)
    small = Heat(scores[..., places], np.arange(len(labels)), gate[places], small.window)
    return fused([heat, small], [1 - _SMALL_MODEL_WEIGHT, _SMALL_MODEL_WEIGHT], _CELLS)
