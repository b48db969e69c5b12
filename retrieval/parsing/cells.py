"""From a map of cells to the box around them."""

import numpy as np

from retrieval.photos.box import Box

_STRAY_SHARE = 0.02  # of a shape's cells, left outside each edge of its box


def box_around(cells: np.ndarray, stray_share: float = _STRAY_SHARE) -> Box:
    """Around all but a few stray cells of an (h, w) boolean map, in shares of the map."""

    def span(counts: np.ndarray) -> list[float]:
        running = counts.cumsum()
        stray = int(stray_share * running[-1])
        first, last = running.searchsorted([stray + 1, running[-1] - stray]).tolist()
        return [first / len(counts), (last + 1) / len(counts)]

    (left, right), (top, bottom) = span(cells.sum(axis=0)), span(cells.sum(axis=1))
    return Box(left, top, right, bottom)
