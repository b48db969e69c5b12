"""People in order of distance, and the ways to combine such orders."""

from collections.abc import Callable

import numpy as np

# `garment` is the one that matched, or -1. `likeness` is NaN unless looks were compared.
MATCH = np.dtype([("person", "i8"), ("garment", "i8"), ("distance", "f4"), ("likeness", "f4")])

Ranker = Callable[[int], np.ndarray]  # the first n matches, or all if there are fewer


def matches(
    people: np.ndarray, distances: np.ndarray | float, garments: np.ndarray | int = -1
) -> np.ndarray:
    found = np.empty(len(people), MATCH)
    found["person"], found["garment"] = people, garments
    found["distance"], found["likeness"] = distances, np.nan
    return found


def in_order(found: np.ndarray) -> np.ndarray:
    return np.asarray(found[np.lexsort((found["person"], found["distance"]))])


def first_of(
    people: np.ndarray, distances: np.ndarray, garments: np.ndarray | None = None
) -> Ranker:
    """Of people whose distances are all known."""

    def ranked(count: int) -> np.ndarray:
        near = np.arange(len(people))
        if count < len(people):  # ties at the edge all come in, so that pages never overlap
            near = np.flatnonzero(distances <= np.partition(distances, count)[count])
        near = near[np.argsort(distances[near], kind="stable")[:count]]
        return matches(people[near], distances[near], -1 if garments is None else garments[near])

    return ranked


def followed_by(ranker: Ranker, people: np.ndarray, distance: float) -> Ranker:
    def ranked(count: int) -> np.ndarray:
        found = ranker(count)
        return np.concatenate([found, matches(people[: count - len(found)], distance)])

    return ranked


def reranked(
    candidates: Ranker, distances: Callable[[np.ndarray], np.ndarray], pool: int
) -> Ranker:
    """The first `pool` candidates by other distances, then those of ever larger pools.

    The pools do not depend on how many hits are asked for, so pages never overlap.
    """

    def ranked(count: int) -> np.ndarray:
        done, depth = np.empty(0, MATCH), pool
        while True:
            found = candidates(depth)
            new = found[np.unique(found["person"], return_index=True)[1]]
            new = new[~np.isin(new["person"], done["person"])]
            if len(new):
                new["distance"] = distances(new)
            done = np.concatenate([done, in_order(new)])
            if len(done) >= count or len(found) < depth:
                done["distance"] = np.maximum.accumulate(done["distance"])
                return done[:count]
            depth *= 8

    return ranked
