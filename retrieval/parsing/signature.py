"""The part of the outfit vector that stands for the set of garments."""

import numpy as np

from retrieval.taxonomy import OUTFIT_CLASSES

# What a photo without any outfit garment is about, such as a shop's photo of one shoe.
LONE_ITEMS = ("shoes", "bag", "hat")

_FIRST, _SECOND = np.triu_indices(len(OUTFIT_CLASSES))
SET_DIMS = len(_FIRST)
SIGNATURE_DIMS = SET_DIMS + len(LONE_ITEMS) + 1
_COSINE_SHARE = 0.2


def set_signatures(sets: np.ndarray) -> np.ndarray:
    """(N, 12) of 0 and 1 to (N, 78) unit vectors, or zero for the empty set.

    There is one value for each garment and each pair. The dot product of two sets is
    0.2 c + 0.8 c², with c their cosine, which follows their Jaccard overlap closely.
    """
    count = np.maximum(sets.sum(axis=1, keepdims=True), 1)
    pair = (1 - _COSINE_SHARE) / count**2
    squares = np.where(_FIRST == _SECOND, pair + _COSINE_SHARE / count, 2 * pair)
    return np.asarray(sets[:, _FIRST] * sets[:, _SECOND] * np.sqrt(squares), np.float32)


def possible_sets(most_garments: int = 5) -> np.ndarray:
    """Every outfit of up to that many garments, (N, 12) of 0 and 1, the empty one first."""
    bits = np.arange(2 ** len(OUTFIT_CLASSES))[:, None] >> np.arange(len(OUTFIT_CLASSES)) & 1
    return np.asarray(bits[bits.sum(axis=1) <= most_garments], np.float32)


def expected_signature(chances: np.ndarray) -> np.ndarray:
    """(12,) independent garment probabilities to the (78,) mean signature over all outfits."""
    sets = possible_sets()
    odds = np.where(sets > 0, chances, 1 - chances).prod(axis=1)
    return np.asarray(odds / max(odds.sum(), 1e-30) @ set_signatures(sets), np.float32)
