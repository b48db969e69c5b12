"""Moving masks between grids of cells, and the boxes around them."""

from functools import lru_cache

import numpy as np

from retrieval.photos.box import WHOLE, Box


def coverage(start: np.ndarray, end: np.ndarray, parts: int, cells: int) -> np.ndarray:
    """(..., parts, cells): how much of each of `parts` equal parts of a span lies in each cell.

    Spans are (...) shares of the `cells`, and may reach past them.
    """
    edges = (start[..., None] + (end - start)[..., None] * (np.arange(parts + 1) / parts)) * cells
    before = (edges[..., None] - np.arange(cells)).clip(0, 1)
    widths = (end - start) * cells / parts
    return np.asarray(np.diff(before, axis=-2) / widths[..., None, None], np.float32)


def resampled(masks: np.ndarray, shape: tuple[int, ...], part: Box) -> np.ndarray:
    """The `part` of (..., h, w) masks, averaged onto a grid of `shape` (rows, columns)."""
    if part == WHOLE and shape == masks.shape[-2:]:
        return masks
    down = _fixed_coverage(part.top, part.bottom, shape[0], masks.shape[-2])
    across = _fixed_coverage(part.left, part.right, shape[1], masks.shape[-1])
    rows = masks.reshape(-1, masks.shape[-1]) @ across.T  # one product for all the masks
    return np.asarray(down @ rows.reshape(*masks.shape[:-1], -1))


def bounding_boxes(masks: np.ndarray) -> np.ndarray:
    """(N, 4) shares, as in `Box`, around (N, h, w) masks. Stray cells are left out."""
    left, right = _extent(masks.sum(axis=1))
    top, bottom = _extent(masks.sum(axis=2))
    return np.stack([left, top, right, bottom], axis=1)


@lru_cache(64)
def _fixed_coverage(start: float, end: float, parts: int, cells: int) -> np.ndarray:
    return coverage(np.array(start), np.array(end), parts, cells)


def _extent(profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    before = profiles.cumsum(axis=1)
    total, cells = before[:, -1:], profiles.shape[1]
    first, last = (before < 0.005 * total).sum(axis=1), (before < 0.995 * total).sum(axis=1)
    return first / cells, (last + 1) / cells
