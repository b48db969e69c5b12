"""Ranking by look vectors: of one garment, or of all that a person wears."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from retrieval.models.spaces import unit
from retrieval.parsing.outfit import Garment
from retrieval.search.articles import are_neighbours
from retrieval.search.filters import Allowed
from retrieval.search.garment_table import NO_GARMENT
from retrieval.search.ranked import Ranker, matches, reranked
from retrieval.search.view import LOOK_SPACE, View
from retrieval.search.vocabulary import Term

Likeness = Callable[[np.ndarray], np.ndarray]

_SAME_ITEM = 0.1  # the likeness from which a product shot's class no longer matters
_POOL = 400  # the nearest to each query garment, whose wearers are then compared as a whole
_MOST_POOLS = 12
_AREA_POWER = 2.0  # so that a large garment counts for far more than a glimpse of another
_LEAST_AREA = 1e-3  # a row with no garment has none
_LEAST_POOLED = 0.01  # of the largest garment's weight
# Look vectors overlook the light, and so the difference between two colourways in one studio.
_SAME_SHADE = 0.25  # the share by which the very same shade shortens a distance
_OTHER_CLASS = 0.05  # added to the distance between garments that are not neighbours


@dataclass(frozen=True)
class Sought:
    """What the garment that matches must be, apart from what its wearer's other garments are."""

    name: str
    wanted: tuple[Term, ...] = ()
    unwanted: tuple[Term, ...] = ()


def by_garment(
    view: View, allowed: Allowed, sought: Sought, garments: Sequence[Garment], likeness: Likeness
) -> Ranker:
    """Articles of the garment's class and its neighbours.

    A product shot may have been given any class, or none. It is let in if it is nearer than all
    of those, or so alike that it may be the same item.
    """
    search, vector = view.vectors(LOOK_SPACE), unit(_looks(garments).mean(axis=0))
    certain, possible = view.masks.get(
        (allowed.filters, sought), lambda: _candidates(view, allowed, sought)
    )

    def ranked(count: int) -> np.ndarray:
        positions, distances = search.nearest(vector, count, possible)
        sure = certain[positions]
        leading = (np.cumsum(sure) == 0) & certain.any()
        kept = ~sure & (leading | (likeness(distances) >= _SAME_ITEM))
        if not (sure | kept).all():
            others, farther = search.nearest(vector, count, certain)
            positions = np.concatenate([positions[kept], others])
            distances = np.concatenate([distances[kept], farther])
            order = np.lexsort((positions, distances))[:count]
            positions, distances = positions[order], distances[order]
        return matches(view.snapshot.garments.parents[positions], distances, positions)

    return ranked


def by_look(view: View, allowed: Allowed, garments: Sequence[Garment]) -> Ranker:
    """How far each side's garments lie from the other's nearest, by size; and their means.

    The means do not mind that one view splits a garment in two.
    """
    search, table = view.vectors(LOOK_SPACE), view.snapshot.garments
    vectors, areas = _looks(garments), np.maximum([g.area for g in garments], _LEAST_AREA)
    weights, whole = areas**_AREA_POWER, unit(areas @ vectors).astype(np.float32)
    classes = table.categories("name")
    penalties = np.array(
        [[_penalty(garment.name, name) for name in classes.names] for garment in garments]
    )

    def candidates(depth: int) -> np.ndarray:
        order = np.argsort(-weights, kind="stable")[:_MOST_POOLS]
        largest = vectors[order[weights[order] > _LEAST_POOLED * weights.max()]]
        found = [search.nearest(vector, depth, allowed.garments)[0] for vector in largest]
        exhausted = len(found[0]) < depth  # then each list holds every allowed garment
        return matches(table.parents[found[0] if exhausted else np.concatenate(found)], 0)

    def distances(found: np.ndarray) -> np.ndarray:
        positions, starts = view.garments.of_people(found["person"])
        looks = view.looks_at(positions)
        sizes = np.maximum(table.column("area")[positions], _LEAST_AREA)
        gaps = _distances(np.einsum("qd,nd->qn", vectors, looks))
        gaps *= 1 - _SAME_SHADE * view.garments.same_shade(positions, garments)
        gaps += penalties[:, classes.codes[positions]]
        onward = weights @ np.minimum.reduceat(gaps, starts, axis=1) / weights.sum()
        theirs = sizes**_AREA_POWER
        back = np.add.reduceat(gaps.min(axis=0) * theirs, starts) / np.add.reduceat(theirs, starts)
        wholes = unit(np.add.reduceat(looks * sizes[:, None], starts))
        return np.asarray((onward + back) / 4 + _distances(np.vecdot(wholes, whole)) / 2)

    return reranked(candidates, distances, _POOL)


def with_likeness(ranker: Ranker, likeness: Likeness, least: float) -> Ranker:
    def ranked(count: int) -> np.ndarray:
        found = ranker(count)
        found["likeness"] = likeness(found["distance"])
        return np.asarray(found[found["likeness"] >= least])

    return ranked


def _candidates(view: View, allowed: Allowed, sought: Sought) -> tuple[np.ndarray, np.ndarray]:
    """(garments,) booleans: those of a fitting class, and those with the product shots."""
    passing = allowed.garments.copy()
    for term in sought.wanted:
        fitting = np.zeros(len(passing), bool)
        fitting[view.garments.matching(term)[0]] = True
        passing &= fitting
    for term in sought.unwanted:
        passing[view.garments.matching(term)[0]] = False
    if sought.name == NO_GARMENT:
        return passing, passing
    certain = passing & view.articles.like(sought.name)
    return certain, certain | (passing & view.articles.doubtful)


def _looks(garments: Sequence[Garment]) -> np.ndarray:
    return np.array([garment.look for garment in garments], np.float32)


def _distances(cosines: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt((2 - 2 * cosines).clip(min=0)))


def _penalty(first: str, second: str) -> float:
    return 0 if NO_GARMENT in (first, second) or are_neighbours(first, second) else _OTHER_CLASS
