"""What a search looks for: the query's photos as one vector, with their garments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from retrieval.models.spaces import unit
from retrieval.parsing.outfit import Garment
from retrieval.parsing.signature import SET_DIMS, SIGNATURE_DIMS, expected_signature
from retrieval.search.vocabulary import Term
from retrieval.taxonomy import MERGED_INTO, OUTFIT_CLASSES

# "With a skirt" means in place of the trousers, not over them.
_ALTERNATIVES = (("pants", "shorts", "skirt", "dress"), ("coat", "jacket"), ("shoes", "boots"))
_UNDER_A_DRESS = ("top", "shirt")
_STYLE_KEPT = 0.5  # the silhouette and cut were partly those of what has been replaced


@dataclass(frozen=True, eq=False)
class QueryEmbedding:
    label: str  # the photo's name, for messages
    vector: np.ndarray | None  # None for a look vector, which is in `looks`
    garments: tuple[Garment, ...] = ()  # of every query photo
    looks: tuple[Garment, ...] = ()  # those, or one without a class for a photo that has none
    names: tuple[str, ...] = ()  # the outfit asked for
    implies_look: bool = False  # a product or single garment, which has a look but no outfit
    left_out: frozenset[int] = frozenset()  # the other photos of the query's own product

    @property
    def is_one_garment(self) -> bool:
        """A look vector, a product's article, or a garment chosen from an indexed photo."""
        return self.vector is None or (self.implies_look and len(self.garments) == 1)


def blended(queries: Sequence[QueryEmbedding]) -> QueryEmbedding:
    """A mood board: its garments are those that at least half of its photos show."""
    if len(queries) == 1:
        return queries[0]
    names = [name for query in queries for name in query.names]
    photos = sum(bool(query.names) for query in queries)
    vectors = [query.vector for query in queries if query.vector is not None]
    return QueryEmbedding(
        "the query photos",
        unit(np.mean(vectors, axis=0)) if vectors else None,
        tuple(garment for query in queries for garment in query.garments),
        tuple(garment for query in queries for garment in query.looks),
        tuple(name for name in dict.fromkeys(names) if 2 * names.count(name) >= photos),
        any(query.implies_look for query in queries),
        frozenset().union(*(query.left_out for query in queries)),
    )


def edited(query: QueryEmbedding, add: Sequence[Term], drop: Sequence[Term]) -> QueryEmbedding:
    """The same person in other garments. The vector is left as it is."""
    if not (add or drop):
        return query
    added = list(dict.fromkeys(term.garment for term in add if term.garment))
    gone = {name for group in _ALTERNATIVES if set(group) & set(added) for name in group}
    gone |= set(_UNDER_A_DRESS if "dress" in added else ())
    gone |= {name for term in drop for name in term.garments}
    gone |= {g.name for g in query.garments if any(_is_of_type(g, term) for term in drop)}
    names = (*(name for name in query.names if name not in {*gone, *added}), *added)
    garments = tuple(garment for garment in query.garments if garment.name in names)
    looks = tuple(g for g in query.looks if g.name in added or g.name not in gone)
    return replace(query, garments=garments, looks=looks or query.looks, names=names)


def outfit_vector(
    original: QueryEmbedding, add: Sequence[Term], drop: Sequence[Term]
) -> np.ndarray:
    """The outfit vector after an edit: the part that stands for the set of garments is rebuilt."""
    assert original.vector is not None
    query, added = edited(original, add, drop), [term.garment for term in add if term.garment]
    changed = {*added, *(set(original.names) - set(query.names))}
    changed |= {name for term in drop for name in term.garments}
    if not original.garments or not any(map(in_outfit, changed)):
        return original.vector
    confidences = {g.name: max(0.75, g.confidence) for g in query.garments}
    confidences |= dict.fromkeys(added, 1.0)
    chances = np.zeros(len(OUTFIT_CLASSES))
    for name in filter(in_outfit, query.names):
        chances[OUTFIT_CLASSES.index(MERGED_INTO[name])] = confidences[name]
    vector = np.zeros_like(original.vector)
    vector[:SET_DIMS] = unit(expected_signature(chances))
    vector[SIGNATURE_DIMS:] = _STYLE_KEPT * original.vector[SIGNATURE_DIMS:]
    return unit(vector)


def in_outfit(name: str) -> bool:
    return MERGED_INTO.get(name) in OUTFIT_CLASSES


def _is_of_type(garment: Garment, term: Term) -> bool:
    held = {(tag.key, tag.value) for tag in garment.tags}
    return bool(term.garment and term.tags) and all((t.key, t.value) in held for t in term.tags)
