"""Three lengths, measured on the parse of a full-length figure, or else taken from its tags."""

import numpy as np

from retrieval.attributes.keys import APPLIES_TO, VALUES
from retrieval.parsing.outfit import Outfit
from retrieval.taxonomy import MERGED_INTO

GEOMETRY_KEYS = ("skirt_length", "pant_length", "sleeve_length")
_MASK_HEIGHT = 288
# Where one value gives way to the next: hems in heights from the crown, sleeves by bare arm.
_BORDERS = {
    "skirt_length": (0.655, 0.735, 0.825, 0.94),
    "pant_length": (0.66, 0.75, 0.805, 0.847),
    "sleeve_length": (-0.0117, -0.0116, -0.0087, -0.0053, -0.0028, -0.0024, 1.0),
}
_SOFTNESS = {"skirt_length": 0.012, "pant_length": 0.012, "sleeve_length": 0.0004}


def measure_lengths(outfit: Outfit, photo_size: tuple[int, int]) -> dict[str, np.ndarray]:
    """Probabilities for each key. What is neither measured nor tagged is `invisible`."""
    measures = measurements(outfit, photo_size)
    return {
        key: _probabilities(key, measures[key]) if key in measures else _from_tags(key, outfit)
        for key in GEOMETRY_KEYS
    }


def measurements(outfit: Outfit, photo_size: tuple[int, int]) -> dict[str, float]:
    height = round(_MASK_HEIGHT / max(outfit.box.height, 0.3))
    width = min(4 * height, max(1, round(height * photo_size[0] / photo_size[1])))
    left, top, right, bottom = outfit.box.whole_pixels((width, height))
    mask = outfit.mask((width, height))[top:bottom, left:right]

    def showing(*names: str) -> np.ndarray:
        return np.array([MERGED_INTO.get(label) in names for label in outfit.labels]).take(mask)

    stature = len(mask)
    head = showing("hair", "hat", "skin")[: stature // 8].any()
    feet = showing("shoes", "boots")[stature * 7 // 8 :].any()
    gown = showing("skirt", "dress")[stature * 9 // 10 :].any() and outfit.box.bottom < 0.995
    if not (head and (feet or gown)) or mask.shape[1] > 0.75 * stature:
        return {}
    measures = {}
    for key in GEOMETRY_KEYS[:2]:
        widths = showing(*APPLIES_TO[key]).sum(axis=1)
        if widths.sum() > 0.004 * stature**2:
            measures[key] = float(np.flatnonzero(widths > 0.2 * widths.max())[-1] + 1) / stature
    # Short skirts and shorts get taken for each other, but the hem is where it is.
    measures = (
        dict.fromkeys(GEOMETRY_KEYS[:2], *measures.values()) if len(measures) == 1 else measures
    )
    # Boots hide where trousers end, and such trousers are nearly always long.
    if (
        "pant_length" in measures
        and (boots := np.flatnonzero(showing("boots").sum(axis=1) > 3)).size
    ):
        measures["pant_length"] += boots[0] / stature < measures["pant_length"] + 0.02
    rows = slice(round(0.2 * stature), round(0.45 * stature))
    middle = np.median(np.nonzero(mask[rows])[1]) if mask[rows].any() else 0
    skin, offsets = showing("skin")[rows], (np.arange(mask.shape[1]) - middle) / stature
    arms = np.array([skin[:, side * offsets > 0.045].sum(axis=1) for side in (-1, 1)]) / stature
    # No row counts for more than a thin arm's width, or a bare hand would pass for a forearm.
    measures["sleeve_length"] = -float(arms.clip(max=0.03).sum()) / stature
    return measures


def _from_tags(key: str, outfit: Outfit) -> np.ndarray:
    """The tag of the largest garment that has one."""
    chances = np.zeros(len(VALUES[key]))
    if tag := next((t for g in outfit.garments for t in g.tags if t.key == key), None):
        chances[VALUES[key].index(tag.value)] = tag.confidence
    chances[0] = 1 - chances.sum()
    return chances


def _probabilities(key: str, measure: float) -> np.ndarray:
    past = 0.5 + 0.5 * np.tanh((measure - np.array(_BORDERS[key])) / (2 * _SOFTNESS[key]))
    return np.append(0, -np.diff([1, *past, 0]))
