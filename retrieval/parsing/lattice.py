"""Gaussian filtering in five dimensions, on the permutohedral lattice (Adams et al., 2010)."""

from collections.abc import Callable
from typing import cast

import numba
import numpy as np

_DIMS = 5
_CORNERS = _DIMS + 1
_NEGLIGIBLE = 1e-5  # most pixels believe in one class, and so have one value to splat
# A lattice point is known by the wrapped sum of its coordinates times these. Being linear, the
# key of a neighbour is a constant away; two of a million points clash once in 10^7 photos.
_MIXERS = np.random.default_rng(0).integers(-(2**63), 2**63, _CORNERS, np.int64) | 1
_STEPS = _MIXERS * _CORNERS - _MIXERS.sum()


def compiled[Function: Callable[..., object]](function: Function) -> Function:
    options = {"cache": True, "nogil": True, "fastmath": True, "error_model": "numpy"}
    return cast(Function, numba.njit(function, **options))


class Lattice:
    """Sums values over all pairs of points, in proportion to exp(-|Δ|² / 2)."""

    def __init__(self, points: np.ndarray) -> None:
        """`points` is (N, 5) float32."""
        keys, self._weights = _simplices(points @ _embedding().T, _MIXERS, _STEPS)
        self._corners, known = _numbered(keys)
        self._neighbours = _neighbours(known, _STEPS)

    def filter(self, values: np.ndarray) -> np.ndarray:
        """From (N, K) float32, between 0 and 1, to the same."""
        return _filtered(values, self._corners, self._weights, self._neighbours)

    def normalise(self) -> None:
        """Divide the kernel between two points by the square root of both their totals."""
        self._weights /= np.sqrt(self.filter(np.ones((len(self._weights), 1), np.float32)))


def _embedding() -> np.ndarray:
    """Onto the plane whose six coordinates sum to zero, scaled so that the blur has variance 1."""
    axes = (
        np.triu(np.ones((_CORNERS, _DIMS)))
        - np.diag(np.arange(1, _CORNERS + 1), -1)[:_CORNERS, :_DIMS]
    )
    return np.asarray(axes / np.linalg.norm(axes, axis=0) * _CORNERS * (2 / 3) ** 0.5, np.float32)


@compiled
def _simplices(
    points: np.ndarray, mixers: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The keys of the six lattice points around each point, and its barycentric weights."""
    keys, weights = np.empty(points.shape, np.int64), np.empty(points.shape, np.float32)
    rest, ordered = np.empty(_CORNERS, np.float32), np.empty(_CORNERS, np.float32)
    moves = np.empty(_CORNERS, np.int64)
    for point in range(len(points)):
        key, excess = 0, 0
        for axis in range(_CORNERS):
            place = points[point, axis] * np.float32(1 / _CORNERS)
            nearest = np.floor(place + np.float32(0.5))
            rest[axis] = place - nearest
            excess += int(nearest)
            key += int(nearest) * _CORNERS * mixers[axis]
        for axis in range(_CORNERS):
            rank = excess
            for other in range(_CORNERS):
                rank += (rest[other] > rest[axis]) | ((rest[other] == rest[axis]) & (other < axis))
            # Rounding may leave the plane; the coordinates that it moved most are moved back.
            back = int(rank < 0) - int(rank > _DIMS)
            key += back * _CORNERS * mixers[axis]
            ordered[rank + back * _CORNERS] = rest[axis] - back
            moves[rank + back * _CORNERS] = steps[axis]
        keys[point, 0], weights[point, 0] = key, 1 + ordered[_DIMS] - ordered[0]
        for corner in range(1, _CORNERS):
            key -= moves[_CORNERS - corner]
            keys[point, corner] = key
            weights[point, corner] = ordered[_DIMS - corner] - ordered[_CORNERS - corner]
    return keys, weights


@compiled
def _slot(table: np.ndarray, known: np.ndarray, key: int) -> int:
    """Where the key is in the hash table, or would go."""
    last = len(table) - 1
    slot = (key >> 36) & last
    while table[slot] and known[table[slot]] != key:
        slot = (slot + 1) & last
    return slot


@compiled
def _hashed(known: np.ndarray) -> np.ndarray:
    """A table of the keys' numbers, with room to grow. Small ones stay in the processor's cache."""
    table = np.zeros(1 << int(np.log2(16 * len(known) + 1000)), np.uint32)
    for number in range(1, len(known)):
        table[_slot(table, known, known[number])] = number
    return table


@compiled
def _numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each corner's number, from 1, and each number's key."""
    known, corners = np.empty(keys.size + 1, np.int64), np.empty(keys.shape, np.uint32)
    table, count = _hashed(known[:1]), 0
    for point in range(len(keys)):
        if 3 * count > len(table):
            table = _hashed(known[: count + 1])
        for corner in range(_CORNERS):
            slot = _slot(table, known, keys[point, corner])
            if not table[slot]:
                count += 1
                table[slot], known[count] = count, keys[point, corner]
            corners[point, corner] = table[slot]
    return corners, known[: count + 1]


@compiled
def _neighbours(known: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """(axes, numbers, 2): the numbers on either side, or 0."""
    table, neighbours = _hashed(known), np.zeros((_CORNERS, len(known), 2), np.uint32)
    for axis in range(_CORNERS):
        for number in range(1, len(known)):
            after = table[_slot(table, known, known[number] + steps[axis])]
            neighbours[axis, number, 0] = after
            neighbours[axis, after, 1] = number
    return neighbours


@compiled
def _filtered(
    values: np.ndarray, corners: np.ndarray, weights: np.ndarray, neighbours: np.ndarray
) -> np.ndarray:
    """Splat onto the lattice, blur along each of its axes, and slice."""
    count, channels = neighbours.shape[1], values.shape[1]
    spread, spare = np.zeros((count, channels), np.float32), np.zeros((count, channels), np.float32)
    for point in range(len(values)):
        for channel in range(channels):
            value = values[point, channel]
            if value > _NEGLIGIBLE:
                for corner in range(_CORNERS):
                    spread[corners[point, corner], channel] += weights[point, corner] * value
    for axis in range(_CORNERS):
        for number in range(1, count):
            after, before = neighbours[axis, number, 0], neighbours[axis, number, 1]
            for channel in range(channels):
                beside = spread[after, channel] + spread[before, channel]
                spare[number, channel] = spread[number, channel] + np.float32(0.5) * beside
        spread, spare = spare, spread
    sums = np.empty_like(values)
    for point in range(len(values)):
        for channel in range(channels):
            total = np.float32(0)
            for corner in range(_CORNERS):
                total += weights[point, corner] * spread[corners[point, corner], channel]
            sums[point, channel] = total
    return sums
