"""Soft colour names: SigLIP's, and those of the measured colour under many plausible lights."""

from collections.abc import Sequence

import numpy as np

from retrieval.parsing.colors import COLOR_NAMES, color_name
from retrieval.training.look.prints import PRINTS
from retrieval.training.look.samples import Sample

_LIGHTS = np.random.default_rng(0).normal(size=(32, 3))  # exposure, tint and warmth
_MANY_COLORS = set(PRINTS) - {"solid", "graphic"}
_NEUTRAL = np.isin(COLOR_NAMES, ("black", "grey", "white"))


def color_labels(zero_shot: np.ndarray, samples: Sequence[Sample], worn: np.ndarray) -> np.ndarray:
    """(samples, colours), from SigLIP's. `worn` says where each garment was photographed.

    On the street people discount a tint that SigLIP and the camera both report. A studio's light
    is neutral, so there the colour is as measured.
    """
    as_taken = {s.item.identity: s.lab for s in samples if s.kind == "plain" and not s.item.drawn}
    odds = np.zeros(zero_shot.shape)
    for row, sample in enumerate(samples):
        studio, item = sample.kind not in ("plain", "closer"), sample.item
        lab = sample.lab if studio else as_taken.get(item.identity)
        if lab is None or item.drawn in _MANY_COLORS:
            continue
        outdoors = bool(worn[row]) and not studio
        odds[row] = _under_lights(np.array(lab), outdoors) + 0.03
        odds[row] *= np.exp(2 * outdoors * _NEUTRAL) * (1 if item.drawn else zero_shot[row] ** 0.5)
    return np.asarray(odds / np.maximum(odds.sum(axis=1, keepdims=True), 1e-30), np.float32)


def _under_lights(lab: np.ndarray, outdoors: bool) -> np.ndarray:
    """How often each name fits. Street photos are mostly dark, which hides a dark dye's hue."""
    gains, shade = np.exp(0.2 * outdoors + 0.17 * _LIGHTS[:, :1]), 1 - lab[0] / 100
    lightness = (lab[0] + 16) * gains ** (0.3 + shade) - 16
    tints = (lab[1:] + (lab[0] + 16) * _LIGHTS[:, 1:] * (0.05, 0.08)) * gains ** (2 * shade)
    names = [color_name(*color) for color in np.hstack([lightness, tints]).tolist()]
    return np.array([names.count(name) / len(names) for name in COLOR_NAMES])
