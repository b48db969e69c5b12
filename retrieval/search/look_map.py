"""Photos on a grid, with like looks side by side.

The grid is halved again and again, and each time its photos are parted along the direction in
which they differ most. Unlike a scatter plot, no photo hides another.
"""

import math
from dataclasses import dataclass

import numpy as np

from retrieval.models.spaces import OUTFIT_SPACE
from retrieval.search.view import LOOK_SPACE, View

MOST_MAPPED = 10_000
_COLUMNS_TO_ROWS = 3  # with upright photos, about the shape of a wide window
_DIMS = 24
_OUTFIT_WEIGHT = 0.7  # against the look of the largest garment
_LAB_REACH = 60  # without look vectors: the colour difference that counts as a whole other look
_FEWEST_PARTED = 4


@dataclass(frozen=True)
class LookMap:
    ids: list[str]  # row by row; the last row may be short
    columns: int
    is_sample: bool


def look_map(view: View) -> LookMap:
    total = len(view.snapshot)
    if not total:
        return LookMap([], 1, is_sample=False)
    photos = np.linspace(0, total - 1, min(total, MOST_MAPPED)).round().astype(int)
    columns = min(len(photos), math.ceil(math.sqrt(_COLUMNS_TO_ROWS * len(photos))))
    placed = photos[arranged(_looks(view, photos), columns)]
    return LookMap(list(map(view.ids.id_of, placed.tolist())), columns, total > len(photos))


def arranged(vectors: np.ndarray, columns: int) -> np.ndarray:
    """For (N, D) vectors, which of them lies in each of N cells, row by row."""
    centred = vectors - vectors.mean(axis=0)
    points = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :_DIMS]
    order = np.arange(len(points))
    places = np.stack([order % columns, order // columns], axis=1)
    pending = [order.copy()]
    while pending:
        cells = pending.pop()
        axis = int(np.ptp(places[cells], axis=0).argmax())
        cells = cells[np.argsort(places[cells, axis], kind="stable")]
        members = order[cells]
        order[cells] = members[np.argsort(_spread(points[members], axis), kind="stable")]
        if len(cells) > _FEWEST_PARTED:
            along = places[cells, axis]
            first = along <= (along[0] + along[-1] - 1) // 2
            pending += [cells[first], cells[~first]]
    return order


def _spread(points: np.ndarray, axis: int) -> np.ndarray:
    """Each point along their first principal component, by power iteration.

    It starts from the whole map's component for this axis, so that neighbouring halves agree on
    which way is which.
    """
    centred = points - points.mean(axis=0)
    along = centred[:, axis]
    for _ in range(6):
        along = centred @ (along @ centred)
        along /= np.abs(along).max() + 1e-12
    return np.asarray(along)


def _looks(view: View, photos: np.ndarray) -> np.ndarray:
    """The most prominent person's outfit vector, with the look of their largest garment."""
    snapshot = view.snapshot
    people = snapshot.people.parents.searchsorted(photos)
    garments = snapshot.garments.parents.searchsorted(people)
    if view.has_looks:
        looks = snapshot.vectors_at(LOOK_SPACE, garments)
    else:
        looks = snapshot.garments.take("color_labs", garments)[:, :3] / _LAB_REACH
    return np.hstack([_OUTFIT_WEIGHT * snapshot.vectors_at(OUTFIT_SPACE, people), looks])
