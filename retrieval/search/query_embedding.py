"""What a search looks for: the query's photos and text as one vector, with their garments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retrieval.models.spaces import unit
from retrieval.parsing.outfit import Garment
from retrieval.parsing.signature import SET_DIMS, SIGNATURE_DIMS, expected_signature
from retrieval.taxonomy import MERGED_INTO, OUTFIT_CLASSES

# "With a skirt" means in place of the trousers, not over them.
_ALTERNATIVES = (("pants", "shorts", "skirt", "dress"), ("coat", "jacket"), ("shoes", "boots"))
_UNDER_A_DRESS = ("top", "shirt")
_LOOK_KEPT = 0.5  # the silhouette and cut were partly those of what has been replaced


@dataclass(frozen=True, eq=False)
class QueryEmbedding:
    vector: np.ndarray
    garments: tuple[Garment, ...] = ()  # of every query photo
    names: tuple[str, ...] = ()  # the outfit asked for


def blended(subjects: Sequence[QueryEmbedding]) -> QueryEmbedding:
    """A mood board: its garments are those that at least half of its photos show."""
    if len(subjects) == 1:
        return subjects[0]
    names = [name for subject in subjects for name in subject.names]
    photos = sum(bool(subject.names) for subject in subjects)
    return QueryEmbedding(
        unit(np.mean([subject.vector for subject in subjects], axis=0)),
        tuple(garment for subject in subjects for garment in subject.garments),
        tuple(name for name in dict.fromkeys(names) if 2 * names.count(name) >= photos),
    )


def edited(subject: QueryEmbedding, add: Sequence[str], drop: Sequence[str]) -> QueryEmbedding:
    """The same look with other garments: the vector's set part is built anew."""
    replaced = {name for group in _ALTERNATIVES if set(group) & set(add) for name in group}
    replaced |= set(_UNDER_A_DRESS if "dress" in add else ())
    kept = [name for name in subject.names if name not in {*replaced, *drop, *add}]
    names = (*kept, *add)
    garments = tuple(garment for garment in subject.garments if garment.name in names)
    if not any(map(in_outfit, (*add, *drop))):
        return QueryEmbedding(subject.vector, garments, names)
    sureness = {g.name: max(0.75, g.confidence) for g in garments} | dict.fromkeys(add, 1.0)
    chances = np.zeros(len(OUTFIT_CLASSES))
    for name in filter(in_outfit, names):
        chances[OUTFIT_CLASSES.index(MERGED_INTO[name])] = sureness[name]
    vector = np.zeros_like(subject.vector)
    vector[:SET_DIMS] = unit(expected_signature(chances))
    vector[SIGNATURE_DIMS:] = _LOOK_KEPT * subject.vector[SIGNATURE_DIMS:]
    return QueryEmbedding(unit(vector), garments, names)


def in_outfit(name: str) -> bool:
    return MERGED_INTO.get(name) in OUTFIT_CLASSES
