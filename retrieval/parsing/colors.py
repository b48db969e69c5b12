"""A garment's main colours in CIELAB, and their everyday names."""

import math
from dataclasses import dataclass

import numpy as np

COLOR_NAMES = (
    "black", "grey", "white", "beige", "brown", "red", "burgundy", "pink", "orange", "yellow",
    "olive", "green", "teal", "blue", "navy", "purple",
)  # fmt: skip
MAIN_COLORS = 3
GROUND_WHITE = 246

_LEVELS = np.arange(256, dtype=np.float32) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92)
_TO_XYZ = np.array(  # sRGB under D65, each row divided by the white point's value
    [[0.43395, 0.37621, 0.18984], [0.21267, 0.71515, 0.07218], [0.01776, 0.10948, 0.87276]],
    np.float32,
)
_STEPS = 2**14  # of the table of CIELAB's cube root, which is quicker read than computed
_MIDDLES = (np.arange(_STEPS + 1, dtype=np.float32) + 0.5) / _STEPS
_CURVED = np.where(_MIDDLES > 0.008856, np.cbrt(_MIDDLES), _MIDDLES * 7.787 + 16 / 116)
_TO_LAB = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]], np.float32)
# Folds and shadows move lightness far more than hue, so lightness counts for less.
SHADE_WEIGHTS = np.array([0.6, 1, 1], np.float32)
_SAME_COLOR = 17.0
_CELL_SIZES, _CELL_OFFSETS = np.array([[[20.01], [24], [24]], [[0], [4.5], [4.5]]], np.float32)


@dataclass(frozen=True)
class Color:
    name: str
    lab: tuple[float, float, float]
    share: float  # of the garment's pixels


def srgb_to_lab(rgb: np.ndarray) -> np.ndarray:
    """(..., 3) uint8 to (..., 3) float32."""
    channels = _LINEAR.take(rgb).reshape(-1, 3).T  # a row each, so that numpy's loops are long
    lab = _TO_LAB @ _CURVED.take((_STEPS * _TO_XYZ @ channels).astype(np.intp))
    lab[0] -= 16
    return np.asarray(lab.T.reshape(rgb.shape))


def main_colors(
    rgb: np.ndarray, owner: np.ndarray, weight: np.ndarray, owners: int, studio: bool = False
) -> list[tuple[Color, ...]]:
    """Up to three colours for each owner, largest first, from (P, 3) pixels and their (P,) owners.

    Each colour is the mean around the densest spot among the pixels that no earlier one took.
    `studio` says that the photo is on a pure white ground.
    """
    if studio:  # where a mask spills over, or a handle leaves a hole, the white is the ground's
        weight = np.where(rgb.min(axis=1) >= GROUND_WHITE, 0.1 * weight, weight)
    lab = srgb_to_lab(rgb).T
    shaded = lab * SHADE_WEIGHTS[:, None]
    lightness, a, b = (lab / _CELL_SIZES + _CELL_OFFSETS).clip(0, 8).astype(np.intp)
    cell = 81 * lightness + 9 * a + b
    totals = np.maximum(np.bincount(owner, weight, owners), 1e-9)
    membership = (owner == np.arange(owners)[:, None]).astype(np.float32)
    found: list[list[Color]] = [[] for _ in range(owners)]
    for _ in range(MAIN_COLORS):
        counts = np.bincount(owner * 405 + cell, weight, owners * 405).reshape(owners, 405)
        near = cell == counts.argmax(axis=1)[owner]
        for _ in range(2):
            centres, _ = _means(membership * (weight * near), shaded)
            near = np.square(shaded - centres.T @ membership).sum(axis=0) < _SAME_COLOR**2
        centres, sizes = _means(membership * (weight * near), lab)
        for colors, centre, share in zip(found, centres.tolist(), sizes / totals, strict=True):
            if share >= 0.1 or (share > 0 and not colors):
                colors.append(
                    Color(
                        color_name(*(_as_outdoors(*centre) if studio else centre)),
                        tuple(centre),
                        float(share),
                    )
                )
        weight = weight * ~near
    return [tuple(sorted(colors, key=lambda color: -color.share)) for colors in found]


def _means(weights: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sizes = weights.sum(axis=1)
    return weights @ values.T / np.maximum(sizes, 1e-9)[:, None], sizes


def _as_outdoors(lightness: float, a: float, b: float) -> tuple[float, float, float]:
    """A studio's light is neutral, so a faint tint is the cloth's own; and it lifts the blacks."""
    chroma, hue = math.hypot(a, b), math.degrees(math.atan2(b, a)) % 360
    dark = lightness < 45
    # Dark dyes lean to navy or brown; black cloth itself often leans to green.
    telling = 225 <= hue < 325 or (dark and 5 <= hue < 80)
    gain = (
        max(1, min(3.2 if lightness < 23 or not dark else 1.9, 20 / max(chroma, 1)))
        if telling
        else 1
    )
    return lightness - 8 * dark - 9 * (70 < lightness < 85), gain * a, gain * b


def color_name(lightness: float, a: float, b: float) -> str:
    """One of COLOR_NAMES, by lightness, chroma and hue."""
    chroma, hue = math.hypot(a, b), math.degrees(math.atan2(b, a)) % 360
    warm, bluish = 25 <= hue < 110, 225 <= hue < 305
    # White cloth in daylight shade turns blue; a little warmth already reads as beige or brown.
    if chroma < (7 + lightness / 16 if bluish else 7 + max(0, lightness - 75) / 8):
        return "black" if lightness < 27 else "grey" if lightness < 76 else "white"
    if lightness < 9 and chroma < 13:
        return "black"
    if bluish:
        return "navy" if lightness < 26 and chroma < 48 else "blue"
    if 305 <= hue < 340:
        return "blue" if hue < 309 and chroma > 80 else "pink" if lightness > 68 else "purple"
    if 175 <= hue < 225:
        return "blue" if hue > 205 and lightness > 55 else "teal"
    if 110 <= hue < 175:
        return "olive" if hue < 125 and lightness < 58 else "green"
    if not warm or hue < 42:
        return _name_of_red(lightness, chroma, hue)
    if hue >= 76 and chroma > 38 and lightness > 58:
        return "yellow"
    if chroma > 42 and lightness > 48 and hue < 76:
        return "orange"
    if lightness > 54:
        return "pink" if hue < 50 else "beige"
    return "olive" if hue > 88 else "red" if hue < 48 and chroma > 48 else "brown"


def _name_of_red(lightness: float, chroma: float, hue: float) -> str:
    orange_side = 25 <= hue < 42
    if lightness > (66 if orange_side and chroma > 40 else 56):
        return "pink"
    if chroma < (32 if orange_side else 13):
        return "brown" if hue < 42 else "purple"
    if lightness < 31 and chroma < 50:
        return "burgundy"
    return (
        "red"
        if 14 <= hue < 42 and (chroma > 30 or lightness < 48)
        else "pink"
        if lightness > 40
        else "burgundy"
    )
