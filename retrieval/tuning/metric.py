"""Learning which differences between features matter, from views of the same garment."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import combinations

import numpy as np

from retrieval.parsing.look.heads import Calibration

_MOST_VIEWS = 12  # of one garment
# The last four say how a garment was photographed more than which it is.
_WEIGHTS = {
    "level0": 2, "level1": 2, "level2": 1.5, "level3": 1.5, "level4": 0.7, "parts": 2.5,
    "colors": 0.7, "layout": 0.7, "light": 0, "place": 0, "worn": 0, "class": 0,
}  # fmt: skip


def matching_pairs(groups: Iterable[Hashable | None]) -> np.ndarray:
    """(pairs, 2) rows that share a group. None belongs to no group."""
    members = defaultdict(list)
    for row, group in enumerate(groups):
        if group is not None:
            members[group].append(row)
    pairs = [pair for rows in members.values() for pair in combinations(rows[:_MOST_VIEWS], 2)]
    return np.array(pairs, np.intp).reshape(-1, 2)


def instance_weights(blocks: Iterable[str]) -> dict[str, float]:
    """How much each block of features counts before whitening; chosen on validation pairs."""
    return {name: weight for name in blocks if (weight := _WEIGHTS.get(name, 1))}


def whitened_projection(
    features: np.ndarray, differences: np.ndarray, dims: int, shrinkage: float = 0.3
) -> np.ndarray:
    """(values, dims): the directions in which garments vary most against views of one garment.

    The differences are not centred, so a steady offset between worn and flat is removed too.
    """
    noise, axes = np.linalg.eigh(differences.T @ differences)
    whitening = axes / np.sqrt(noise.clip(min=0) + shrinkage * noise.mean() + 1e-9)
    whitened = (features - features.mean(axis=0)) @ whitening
    variances, axes = np.linalg.eigh(whitened.T @ whitened / len(features))
    variances, axes = variances[-dims:].clip(min=0), axes[:, -dims:]
    return np.asarray(whitening @ axes / np.sqrt(variances + 0.01 * variances.mean() + 1e-12))


def nearest_distances(queries: np.ndarray, gallery: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each unit query to its own row of the gallery, and to the nearest of the others."""
    distances = np.sqrt((2 - 2 * queries @ gallery.T).clip(min=0))
    own = distances.diagonal().copy()
    np.fill_diagonal(distances, 2)
    return own, distances.min(axis=1)


def calibrate(queries: np.ndarray, gallery: np.ndarray) -> Calibration:
    """How often a first hit is the query's own row, where that row is in stock half the time."""
    own, other = nearest_distances(queries, gallery)
    distances = np.concatenate([np.minimum(own, other), other])
    same = np.concatenate([own < other, np.zeros(len(own))])
    # Platt's smoothing, and two sure points, keep the curve finite and falling on a few rows.
    distances, same = np.append(distances, [0, 2]), np.append(same, [1, 0])
    matches = np.count_nonzero(same)
    same = np.where(same, 1 - 1 / (matches + 2), 1 / (len(same) - matches + 2))
    inputs, weights = np.column_stack([distances, np.ones(len(same))]), np.zeros(2)
    for _ in range(25):  # Newton's method
        chances = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        curvature = inputs.T * (chances * (1 - chances)) @ inputs
        weights += np.linalg.solve(curvature, inputs.T @ (same - chances))
    return Calibration(round(float(-weights[1] / weights[0]), 4), round(float(-weights[0]), 3))
