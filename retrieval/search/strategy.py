"""Which ranking answers a request, and which people it may return."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from retrieval.errors import OutfitError
from retrieval.models.spaces import OUTFIT_SPACE, unit
from retrieval.parsing.parser import Parser
from retrieval.search import look_ranking, ranking
from retrieval.search.filters import Allowed
from retrieval.search.look_ranking import Sought
from retrieval.search.query_embedding import QueryEmbedding, edited, in_outfit, outfit_vector
from retrieval.search.ranked import Ranker
from retrieval.search.request import Request
from retrieval.search.view import LOOK_SPACE, PEOPLE_TEXT_SPACE, View
from retrieval.search.vocabulary import Term

_TEXT_WEIGHT = 3.0  # against a person: cosines to a text spread a third as far as to a photo


@dataclass(frozen=True)
class Strategy:
    view: View
    parser: Callable[[], Parser]
    request: Request

    def space(self, query: QueryEmbedding) -> str:
        implied = self.view.has_looks and (query.implies_look or self.request.garment)
        return self.request.space or (LOOK_SPACE if implied else OUTFIT_SPACE)

    def for_search(self, query: QueryEmbedding | None) -> tuple[Allowed, Ranker]:
        view, request = self.view, self.request
        if query is None:
            allowed = view.allowed(request.filters)
            ranker = (
                self._by_text(allowed) if request.text else ranking.by_confidence(view, allowed)
            )
            return allowed, ranker
        space, single = self.space(query), bool(request.garment) or query.is_one_garment
        if request.min_likeness and space != LOOK_SPACE:
            raise OutfitError("--min-likeness is of looks. Give it with --match look or --garment.")
        if single and space == LOOK_SPACE:
            return self._by_garment(query, ())
        changed = edited(query, request.add, request.drop)
        allowed = self._restyled(changed)
        if single and not request.space:
            return allowed, ranking.by_appearance(view, allowed, query.looks, request.color_weight)
        if space == LOOK_SPACE:
            ranker = self._with_likeness(look_ranking.by_look(view, allowed, changed.looks))
        elif request.text:
            ranker = self._by_text(allowed, query.vector)
        elif space == OUTFIT_SPACE:
            ranker = ranking.by_outfit(
                view, allowed, outfit_vector(query, request.add, request.drop)
            )
        else:
            assert query.vector is not None
            ranker = ranking.by_vector(view, allowed, query.vector, space)
        return allowed, ranking.with_colors(view, ranker, changed.garments, request.color_weight)

    def for_shop(self, query: QueryEmbedding) -> tuple[Allowed, Ranker]:
        """`without denim` rules out denim products, and not those whose model wears jeans."""
        return self._by_garment(query, _descriptions(self.request.filters.without))

    def _by_garment(
        self, query: QueryEmbedding, unwanted: tuple[Term, ...]
    ) -> tuple[Allowed, Ranker]:
        """A colour or tag that names no garment is asked of the one that matches."""
        view, request, filters = self.view, self.request, self.request.filters
        without = tuple(term for term in filters.without if term not in unwanted)
        allowed = view.allowed(replace(filters, without=without))
        wanted = _descriptions(filters.wearing) + request.restyled
        sought = Sought(query.looks[0].name, wanted, unwanted)
        ranker = look_ranking.by_garment(view, allowed, sought, query.looks, self.parser().likeness)
        ranker = self._with_likeness(ranker)
        return allowed, ranking.with_colors(view, ranker, query.looks, request.color_weight)

    def _restyled(self, query: QueryEmbedding) -> Allowed:
        """`this, but in denim` asks for denim in a garment of the query's own outfit."""
        own = tuple(filter(in_outfit, query.names)) or query.names
        restyled = tuple(replace(term, garments=own) for term in self.request.restyled)
        filters = self.request.filters
        return self.view.allowed(replace(filters, wearing=filters.wearing + restyled))

    def _by_text(self, allowed: Allowed, photo: np.ndarray | None = None) -> Ranker:
        from retrieval.models.text import embed_texts

        text, space = self.request.text, self.request.space
        assert text and space
        vector = embed_texts([text])[0]
        if photo is not None:
            vector = unit(photo + vector * (_TEXT_WEIGHT if space == PEOPLE_TEXT_SPACE else 1))
        ranker = ranking.by_vector(self.view, allowed, vector, space)
        return ranking.with_words(self.view, ranker, self.request.text_terms)

    def _with_likeness(self, ranker: Ranker) -> Ranker:
        return look_ranking.with_likeness(ranker, self.parser().likeness, self.request.min_likeness)


def _descriptions(terms: tuple[Term, ...]) -> tuple[Term, ...]:
    return tuple(term for term in terms if not term.names_a_garment)
