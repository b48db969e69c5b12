"""Ranking by confidence, by a vector of people or photos, by colours and by words."""

from collections.abc import Sequence

import numpy as np

from retrieval.models.spaces import unit
from retrieval.parsing.outfit import Garment
from retrieval.search.filters import Allowed
from retrieval.search.ranked import Ranker, first_of, followed_by, matches, reranked
from retrieval.search.view import View
from retrieval.search.vocabulary import Term
from retrieval.storage.schema import PEOPLE

_RECOLORED = 20_000  # how many of the nearest a colour weight reorders
_COLOR_REACH = 1.6  # against outfit distances, which end near 1.4
_FARTHEST = 2.0  # of two unit vectors
_REWORDED = 2_000  # how many of the nearest to a text its known words reorder
_WORD_REACH = 0.02  # against distances to a text, whose spread is about 0.03


def by_confidence(view: View, allowed: Allowed) -> Ranker:
    """The surest first, and so photos with no garment last."""
    people = np.flatnonzero(allowed.people)
    scores = np.ones(len(people), np.float32)
    for term in allowed.filters.wearing or [Term()]:
        scores *= view.garments.confidence(term)[people]
    return first_of(people, 1 - scores)


def by_vector(view: View, allowed: Allowed, vector: np.ndarray, space: str) -> Ranker:
    """Everyone, whether or not a garment was recognised."""
    search = view.vectors(space)
    if view.snapshot.spaces[space].table == PEOPLE:
        return lambda count: matches(*search.nearest(vector, count, allowed.people))

    def ranked(count: int) -> np.ndarray:
        photos, distances = search.nearest(vector, count, allowed.photos)
        return matches(allowed.first_people[photos], distances)

    return ranked


def by_outfit(view: View, allowed: Allowed, vector: np.ndarray) -> Ranker:
    """A photo with no garment has no outfit. It comes last, and only if fields or tags name it."""
    search = view.vectors("outfit")

    def ranked(count: int) -> np.ndarray:
        return matches(*search.nearest(vector, count, allowed.dressed))

    named = allowed.filters.where or allowed.filters.wearing
    return followed_by(ranked, allowed.undressed, _FARTHEST) if named else ranked


def by_appearance(
    view: View, allowed: Allowed, garments: Sequence[Garment], weight: float
) -> Ranker:
    """One garment, by weights that give no looks. The weight makes colour count for more."""
    positions, appearances = view.garments.appearances(garments[0].name)
    wanted = unit(np.array([g.appearance for g in garments], np.float32).mean(axis=0))
    distances = np.hypot(
        np.sqrt((2 - 2 * appearances @ wanted).clip(min=0)),
        (1 + _COLOR_REACH * weight) * view.garments.color_distance(positions, garments),
    )
    people = view.snapshot.garments.parents[positions]
    passing = allowed.people[people]
    return first_of(people[passing], distances[passing], positions[passing])


def with_colors(view: View, ranker: Ranker, garments: Sequence[Garment], weight: float) -> Ranker:
    """Farther by how much the colours differ: of the garment that matched, or else of all."""

    def distances(found: np.ndarray) -> np.ndarray:
        if found["garment"][0] >= 0:
            mismatch = view.garments.color_distance(found["garment"], garments)
        else:
            mismatch = _color_mismatch(view, found["person"], garments)
        return np.asarray(np.hypot(found["distance"], weight * _COLOR_REACH * mismatch))

    return reranked(ranker, distances, _RECOLORED) if weight and garments else ranker


def with_words(view: View, ranker: Ranker, terms: Sequence[Term]) -> Ranker:
    """Nearer where a garment fits the known words of a text, which SigLIP sees only as a whole."""

    def distances(found: np.ndarray) -> np.ndarray:
        fit = np.mean([view.garments.confidence(term)[found["person"]] for term in terms], axis=0)
        return np.asarray(found["distance"] - _WORD_REACH * fit)

    return reranked(ranker, distances, _REWORDED) if terms else ranker


def _color_mismatch(view: View, people: np.ndarray, garments: Sequence[Garment]) -> np.ndarray:
    """From 0 to 1 over the query's garments by size. One that a person lacks counts as 1."""
    positions, starts = view.garments.of_people(people)
    classes = view.snapshot.garments.categories("name")
    agreement = np.zeros(len(positions), np.float32)
    for code, name in enumerate(classes.names):
        if wanted := [garment for garment in garments if garment.name == name]:
            same = classes.codes[positions] == code
            distances = view.garments.color_distance(positions[same], wanted)
            agreement[same] = sum(garment.area for garment in wanted) * (1 - distances)
    return np.asarray(1 - np.add.reduceat(agreement, starts) / sum(g.area for g in garments))
