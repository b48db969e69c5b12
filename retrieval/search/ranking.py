"""Putting the allowed rows in order, and showing each photo or product once."""

from collections.abc import Callable, Sequence

import numpy as np

from retrieval.errors import OutfitError
from retrieval.search.query_embedding import QueryEmbedding
from retrieval.search.view import View
from retrieval.search.vocabulary import Term
from retrieval.storage.schema import GLANCE_SIDE

Ranked = tuple[np.ndarray, np.ndarray]  # positions and distances, nearest first
Ranker = Callable[[int], Ranked]  # gives the first n, or all if there are fewer

_RECOLORED = 20_000  # how many of the nearest outfits a colour weight reorders
_COLOR_REACH = 1.6  # against outfit distances, which end near 1.4
_MIDDLE = slice(42, 45)  # of a glance
_COPY_LEVELS = 3  # of 255: saving or resizing a photo moves its glance by less


def by_confidence(view: View, allowed: np.ndarray, wearing: Sequence[Term]) -> Ranker:
    positions = np.flatnonzero(allowed)
    scores = np.ones(len(positions), np.float32)
    for term in wearing or [Term(None)]:
        scores *= view.garments.confidence(term)[positions]
    return _first_of(positions, 1 - scores)


def by_vector(
    view: View, allowed: np.ndarray, subject: QueryEmbedding, space: str, color_weight: float
) -> Ranker:
    search = view.vectors(space)
    if not color_weight or not subject.garments:
        return lambda count: search.nearest(subject.vector, count, allowed)
    mismatch = _color_mismatch(view, subject)

    def ranked(count: int) -> Ranked:
        positions, distances = search.nearest(subject.vector, max(count, _RECOLORED), allowed)
        colors = color_weight * _COLOR_REACH * mismatch[positions]
        return _first_of(positions, np.hypot(distances, colors))(count)

    return ranked


def by_garment(
    view: View, allowed: np.ndarray, subject: QueryEmbedding, name: str, color_weight: float
) -> Ranker:
    """A garment's look includes its colour; the weight makes colour count for more."""
    if not (models := [garment for garment in subject.garments if garment.name == name]):
        shown = ", ".join(dict.fromkeys(garment.name for garment in subject.garments))
        raise OutfitError(f"No {name} was found in the query photo. Choose one of: {shown}.")
    wearers = view.garments.wearers(name)
    if not len(wearers.positions):
        return _first_of(wearers.positions, wearers.confidences)
    wanted = np.mean([garment.appearance for garment in models], axis=0, dtype=np.float32)
    cosines = view.garments.appearances(name) @ (wanted / np.linalg.norm(wanted))
    colors = np.min([wearers.color_distance(garment) for garment in models], axis=0)
    distances = np.hypot(
        np.sqrt((2 - 2 * cosines).clip(min=0)), (1 + _COLOR_REACH * color_weight) * colors
    )
    passing = allowed[wearers.positions]
    return _first_of(wearers.positions[passing], distances[passing])


def distinct(
    view: View, ranker: Ranker, count: int, group_by: str | None
) -> list[tuple[int, float, list[int]]]:
    """The first `count` as (position, distance, copies), going deeper until there are enough."""
    groups = view.fields[view.field_name(group_by)] if group_by else None
    depth, total = count + 6, len(view.snapshot)
    while True:
        positions, distances = ranker(min(depth, max(total, 1)))
        kept: list[tuple[int, float, list[int]]] = []
        originals, seen_groups = _Originals(view, len(positions)), set()
        for position, distance in zip(positions.tolist(), distances.tolist(), strict=True):
            if (original := originals.find(position)) is not None:
                kept[original][2].append(position)
                continue
            if groups and (link := groups[1][position]) >= 0 and groups[0][link].is_valid:
                if (group := groups[0][link].as_py()) in seen_groups:
                    continue
                seen_groups.add(group)
            if len(kept) == count:
                break
            originals.add(position)
            kept.append((position, distance, []))
        if len(kept) == count or len(positions) < depth:
            return kept
        depth *= 4


class _Originals:
    """The photos shown so far, known by their glances."""

    def __init__(self, view: View, capacity: int) -> None:
        self._snapshot, self._count = view.snapshot, 0
        self._glances = np.empty((3 * GLANCE_SIDE**2, capacity), np.int16)

    def find(self, position: int) -> int | None:
        glance, shown = self._glance(position)[:, None], self._glances[:, : self._count]
        # One cell rules out nearly all, which keeps a search for thousands of hits quick.
        alike = np.flatnonzero(np.abs(shown[_MIDDLE] - glance[_MIDDLE]).max(axis=0) <= _COPY_LEVELS)
        alike = alike[np.abs(shown[:, alike] - glance).max(axis=0) <= _COPY_LEVELS]
        return int(alike[0]) if len(alike) else None

    def add(self, position: int) -> None:
        self._glances[:, self._count] = self._glance(position)
        self._count += 1

    def _glance(self, position: int) -> np.ndarray:
        return np.frombuffer(self._snapshot.value(position, "glance"), np.uint8).astype(np.int16)


def _color_mismatch(view: View, subject: QueryEmbedding) -> np.ndarray:
    """For each row, from 0 to 1 over the query's garments by size. One it lacks counts as 1."""
    total, weights = np.zeros(len(view.snapshot), np.float32), 0.0
    for name in dict.fromkeys(garment.name for garment in subject.garments):
        models = [garment for garment in subject.garments if garment.name == name]
        wearers, weight = view.garments.wearers(name), sum(garment.area for garment in models)
        distances = np.min([wearers.color_distance(garment) for garment in models], axis=0)
        total[wearers.positions] += weight * (1 - distances)
        weights += weight
    return np.asarray(1 - total / weights)


def _first_of(positions: np.ndarray, distances: np.ndarray) -> Ranker:
    def ranked(count: int) -> Ranked:
        near = np.arange(len(positions))
        if count < len(positions):  # ties at the edge all come in, so that pages never overlap
            near = np.flatnonzero(distances <= np.partition(distances, count)[count])
        order = near[np.lexsort((positions[near], distances[near]))][:count]
        return positions[order], distances[order]

    return ranked
