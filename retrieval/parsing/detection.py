"""From the detector's map, in which each cell votes for its person's box, to a list of people."""

import numpy as np

from retrieval.parsing.forward_pass import Detection
from retrieval.parsing.heat import Heat
from retrieval.photos.box import Box

_SAME_PERSON = 0.45  # IoU
_NEAR = Box(-0.15, -0.1, 1.15, 1.1)  # of a detected box, which may have missed an arm or the feet


def areas(boxes: np.ndarray) -> np.ndarray:
    return np.asarray((boxes[..., 2:4] - boxes[..., :2]).clip(min=0).prod(axis=-1))


def intersections(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    sides = np.minimum(boxes[..., 2:4], box[2:4]) - np.maximum(boxes[..., :2], box[:2])
    return np.asarray(sides.clip(min=0).prod(axis=-1))


def overlaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The IoU of each of (N, 4) with one box."""
    shared = intersections(boxes, box)
    return np.asarray(shared / (areas(boxes) + areas(box) - shared + 1e-9))


def prominence(boxes: np.ndarray) -> np.ndarray:
    """Size, with a slight preference for the middle."""
    off_centre = np.abs((boxes[..., 0] + boxes[..., 2]) / 2 - 0.5)
    return np.asarray(areas(boxes) * (1 - 0.5 * off_centre))


def likely_votes(votes: np.ndarray, least_score: float) -> np.ndarray:
    """Of (h, w, 5) boxes and scores, the (N, 5) that have a say in a person of `least_score`."""
    return np.asarray(votes[votes[..., 4] > 0.7 * least_score].clip(0, 1))


def decode(rows: np.ndarray, window: Box, least_score: float) -> list[Detection]:
    """Non-maximum suppression with box voting, on (N, 5) boxes and scores over `window`."""
    found = []
    while len(rows) and (best := rows[rows[:, 4].argmax()])[4] >= least_score:
        agreement = overlaps(rows, best)
        weights = (rows[:, 4] * (agreement > _SAME_PERSON) * agreement) ** 4 + 1e-12
        box = weights @ rows[:, :4] / weights.sum()
        found.append(Detection(Box(*box.tolist()).within(window), score=float(best[4])))
        rows = rows[(agreement < _SAME_PERSON) & (rows[:, 4] < best[4])]
    return found


def overlap(one: Box, other: Box) -> float:
    shared = shared_area(one, other)
    return shared / (one.area + other.area - shared + 1e-9)


def shared_area(one: Box, other: Box) -> float:
    across = min(one.right, other.right) - max(one.left, other.left)
    return max(0, across) * max(0, min(one.bottom, other.bottom) - max(one.top, other.top))


def cells_near(person: Box, heat: Heat) -> tuple[slice, slice]:
    """The rows and columns of the heat that lie in or near the box."""
    rows, columns, _ = heat.scores.shape
    near = _NEAR.within(person).relative_to(heat.window).clipped()
    left, top, right, bottom = near.whole_pixels((columns, rows))
    return slice(top, bottom), slice(left, right)
