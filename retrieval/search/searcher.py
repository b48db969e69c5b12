"""From a question to its hits, on one state of the index."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from retrieval.errors import OutfitError
from retrieval.models.spaces import OUTFIT_SPACE, unit
from retrieval.parallel import map_in_order
from retrieval.parsing.outfit import Garment
from retrieval.parsing.parser import Parser
from retrieval.search import look_ranking, ranking
from retrieval.search.articles import are_neighbours
from retrieval.search.distinct import distinct
from retrieval.search.filters import Allowed
from retrieval.search.garment_table import NO_GARMENT
from retrieval.search.look_ranking import Sought
from retrieval.search.options import MOST_PHOTOS, Verb, given_options
from retrieval.search.query import QueryPhoto, QueryPhotos, is_vector, query_photos
from retrieval.search.query_embedding import (
    QueryEmbedding,
    blended,
    edited,
    in_outfit,
    outfit_vector,
)
from retrieval.search.query_reader import QueryReader, garments_named, nothing_worn
from retrieval.search.ranked import Ranker
from retrieval.search.request import Request, read_request
from retrieval.search.results import Hits, SearchWarning, ShopResult, ShopResults
from retrieval.search.view import LOOK_SPACE, PEOPLE_TEXT_SPACE, View
from retrieval.search.vocabulary import Term
from retrieval.tags import tag_word

_TEXT_WEIGHT = 3.0  # against a person: cosines to a text spread a third as far as to a photo
_TEXT_FITS = 0.04  # the cosine that SigLIP gives a text and a photo that shows it, at the least


@dataclass(frozen=True)
class Searcher:
    view: View
    parser: Callable[[], Parser]

    def reader(self, box: Sequence[float] | str | None, person: int | None) -> QueryReader:
        chosen = given_options({"box": box, "person": person}, "search", 1)
        return QueryReader(self.view, self.parser, **chosen)

    def search(self, photo: QueryPhotos, k: int, options: Mapping[str, Any]) -> Hits:
        photos = query_photos(photo)
        if len(photos) > MOST_PHOTOS:
            raise OutfitError(f"A search takes at most {MOST_PHOTOS} photos, not {len(photos)}.")
        request = self._request("search", options, len(photos), k)
        if request.box and len(photos) > 1:
            raise OutfitError("A box marks a person in one photo. Give a single photo with it.")
        return self._search(request, self._query(request, photos) if photos else None)

    def search_each(self, photos: QueryPhotos, k: int, options: Mapping[str, Any]) -> list[Hits]:
        request = self._request("search", options, 1, k)
        return [
            Hits(notes=[query]) if isinstance(query, str) else self._search(request, query)
            for query in self._queries(request, query_photos(photos))
        ]

    def shop(self, photos: QueryPhotos, k: int, options: Mapping[str, Any]) -> ShopResults:
        request, results, notes = self._request("shop", options, 1, k), [], []
        if new := [term.garment for term in request.add if term.garment]:
            raise OutfitError(
                f"A {new[0]} that the photo does not show has no look to shop by. "
                "Give --add a colour or a tag, or filter the products by using --with."
            )
        for query in self._queries(request, query_photos(photos), worn=True):
            if isinstance(query, str):
                notes.append(query)
                continue
            kept = edited(query, (), request.drop).garments
            for garment in query.looks if request.garment else kept:
                hits = self._search(request, replace(query, looks=(garment,)), shopping=True)
                tags = [tag_word(tag.key, tag.value) for tag in garment.tags]
                color = garment.colors[0].name
                results.append(
                    ShopResult(query.label, garment.name, garment.box, hits, color, tags)
                )
        return ShopResults(results, [*request.notes, *notes])

    def _request(self, verb: Verb, options: Mapping[str, Any], photos: int, k: int) -> Request:
        self.view.snapshot.check_sizes()
        request = read_request(self.view, verb, options, photos, k)
        for note in request.notes:
            warnings.warn(note, SearchWarning, stacklevel=5)
        return request

    def _queries(
        self, request: Request, photos: list[QueryPhoto], *, worn: bool = False
    ) -> Iterator[QueryEmbedding | str]:
        """Each photo's query, or why it has none. One bad photo does not stop a batch."""

        def read(photo: QueryPhoto) -> QueryEmbedding | OutfitError:
            try:
                return self._query(request, [photo], worn=worn)
            except OutfitError as error:
                return error

        usable, refusal = False, None
        for query in map_in_order(read, photos) if len(photos) > 1 else map(read, photos):
            if isinstance(query, OutfitError):
                refusal = refusal or query
                if len(photos) > 1:
                    warnings.warn(query.message, SearchWarning, stacklevel=5)
            usable |= isinstance(query, QueryEmbedding)
            yield query.message if isinstance(query, OutfitError) else query
        if refusal and not usable:
            raise refusal

    def _query(
        self, request: Request, photos: Sequence[QueryPhoto], *, worn: bool = False
    ) -> QueryEmbedding:
        reader = self.reader(request.box, request.person)
        queries = [reader.embedding(photo, request.space or OUTFIT_SPACE) for photo in photos]
        board = blended(queries)
        needs_garments = worn or self._space(request, board) == OUTFIT_SPACE
        for photo, query in zip(photos, queries, strict=True):
            if not query.garments and (worn or (needs_garments and not is_vector(photo))):
                raise OutfitError(nothing_worn(query))
        if request.color_weight and not board.garments:
            raise OutfitError(f"{board.label} has no garment's colours. Leave out --color-weight.")
        if request.garment:
            return replace(board, looks=tuple(self._sought_garments(board, request.garment)))
        return board

    def _sought_garments(self, query: QueryEmbedding, name: str) -> list[Garment]:
        """What the asker calls a top may have been parsed as a shirt."""
        near = [other for other in query.names if are_neighbours(name, other)]
        exact = not (near and self.view.has_looks) or any(g.name == name for g in query.garments)
        return garments_named(query, name if exact else near[0])

    def _space(self, request: Request, query: QueryEmbedding) -> str:
        implied = self.view.has_looks and (query.implies_look or request.garment)
        return request.space or (LOOK_SPACE if implied else OUTFIT_SPACE)

    def _search(
        self, request: Request, query: QueryEmbedding | None, *, shopping: bool = False
    ) -> Hits:
        view, notes = self.view, list(request.notes)
        allowed, ranker = self._ranker(request, query, shopping)
        count, left_out = request.offset + request.k, query.left_out if query else ()
        found = distinct(
            view.snapshot, allowed.selection, ranker, count, request.group_by, left_out
        )
        if not found and (request.text or request.filters.wearing):
            notes.append("Nothing in the collection fits all of that. Try fewer words or filters.")
        elif found and request.text and not query and 1 - found[0].distance ** 2 / 2 < _TEXT_FITS:
            notes.append(
                f"Nothing in the collection fits '{request.text:.80}'. These come nearest."
            )
        asked = edited(query, request.add, request.drop).names if query else ()
        page = found[request.offset :]
        return view.hits([view.described(match, allowed.selection, asked) for match in page], notes)

    def _ranker(
        self, request: Request, query: QueryEmbedding | None, shopping: bool
    ) -> tuple[Allowed, Ranker]:
        view, filters = self.view, request.filters
        if query is None:
            allowed = view.allowed(filters)
            if request.text:
                return allowed, self._by_text(request, allowed, None)
            return allowed, ranking.by_confidence(view, allowed)
        space, changed = self._space(request, query), edited(query, request.add, request.drop)
        one = query.looks[0] if query.looks else None
        # A look vector stands for one garment, as does a garment chosen from an indexed photo.
        single = one and (request.garment or shopping or query.vector is None)
        single = single or (one and one.name and query.implies_look and len(query.looks) == 1)
        if space == LOOK_SPACE and one and single:
            return self._by_garment(request, query, one.name, shopping)
        own = tuple(name for name in changed.names if in_outfit(name)) or changed.names
        restyled = tuple(replace(term, garments=own) for term in request.restyled)
        allowed = view.allowed(replace(filters, wearing=filters.wearing + restyled))
        if space == LOOK_SPACE:
            ranker = self._with_likeness(
                look_ranking.by_look(view, allowed, changed.looks), request
            )
        elif request.min_likeness:
            raise OutfitError("--min-likeness is of looks. Give it with --match look or --garment.")
        elif single and not request.space:
            garments = list(query.looks)
            return allowed, ranking.by_appearance(view, allowed, garments, request.color_weight)
        elif request.text:
            ranker = self._by_text(request, allowed, query.vector)
        elif space == OUTFIT_SPACE:
            ranker = ranking.by_outfit(
                view, allowed, outfit_vector(query, request.add, request.drop)
            )
        else:
            assert query.vector is not None
            ranker = ranking.by_vector(view, allowed, query.vector, space)
        return allowed, ranking.with_colors(view, ranker, changed.garments, request.color_weight)

    def _by_garment(
        self, request: Request, query: QueryEmbedding, name: str, shopping: bool
    ) -> tuple[Allowed, Ranker]:
        """A colour or tag that names no garment is asked of the one that matches."""
        filters = request.filters
        wanted = _descriptions(filters.wearing) + request.restyled
        unwanted = _descriptions(filters.without) if shopping else ()
        without = tuple(term for term in filters.without if term not in unwanted)
        allowed = self.view.allowed(replace(filters, without=without))
        sought, likeness = Sought(name, wanted, unwanted), self.parser().likeness
        ranker = look_ranking.by_garment(self.view, allowed, sought, query.looks, likeness)
        ranker, colored = self._with_likeness(ranker, request), query.looks * (name != NO_GARMENT)
        return allowed, ranking.with_colors(self.view, ranker, colored, request.color_weight)

    def _by_text(self, request: Request, allowed: Allowed, photo: np.ndarray | None) -> Ranker:
        from retrieval.models.text import embed_texts

        assert request.text and request.space
        vector = embed_texts([request.text])[0]
        if photo is not None:
            vector = unit(
                photo + vector * (_TEXT_WEIGHT if request.space == PEOPLE_TEXT_SPACE else 1)
            )
        ranker = ranking.by_vector(self.view, allowed, vector, request.space)
        return ranking.with_words(self.view, ranker, request.text_terms)

    def _with_likeness(self, ranker: Ranker, request: Request) -> Ranker:
        return look_ranking.with_likeness(ranker, self.parser().likeness, request.min_likeness)


def _descriptions(terms: tuple[Term, ...]) -> tuple[Term, ...]:
    return tuple(term for term in terms if not term.names_a_garment)
