"""From a question to its hits, on one state of the index."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from retrieval.errors import OutfitError
from retrieval.models.spaces import OUTFIT_SPACE
from retrieval.parallel import map_in_order
from retrieval.parsing.outfit import Garment
from retrieval.parsing.parser import Parser
from retrieval.search.articles import are_neighbours
from retrieval.search.distinct import Match, distinct
from retrieval.search.filters import Allowed
from retrieval.search.options import MOST_PHOTOS, Verb, given_options
from retrieval.search.query import QueryPhoto, QueryPhotos, is_vector, query_photos
from retrieval.search.query_embedding import (
    QueryEmbedding,
    blended,
    edited,
)
from retrieval.search.query_reader import QueryReader, garments_named, nothing_worn
from retrieval.search.ranked import Ranker
from retrieval.search.request import Request, read_request
from retrieval.search.results import Hits, SearchWarning, ShopResult, ShopResults
from retrieval.search.strategy import Strategy
from retrieval.search.view import View
from retrieval.search.wording import in_python_terms
from retrieval.tags import tag_word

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
                f"An added garment ({new[0]}) has no look to shop by. Give --add a colour or a "
                "tag, and choose one of the photo's own garments with --garment."
            )
        for query in self._queries(request, query_photos(photos), worn=True):
            if isinstance(query, str):
                notes.append(query)
                continue
            garments = query.looks if request.garment else edited(query, (), request.drop).garments
            results += [self._shop_for(request, query, garment) for garment in garments]
        return ShopResults(results, [*request.notes, *notes])

    def _request(self, verb: Verb, options: Mapping[str, Any], photos: int, k: int) -> Request:
        self.view.snapshot.check_sizes()
        request = read_request(self.view, verb, options, photos, k)
        for note in request.notes:
            _warn(note)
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
                    _warn(query.message)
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
        needs_garments = worn or self._strategy(request).space(board) == OUTFIT_SPACE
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

    def _strategy(self, request: Request) -> Strategy:
        return Strategy(self.view, self.parser, request)

    def _search(self, request: Request, query: QueryEmbedding | None) -> Hits:
        return self._hits(request, query, *self._strategy(request).for_search(query))

    def _shop_for(self, request: Request, query: QueryEmbedding, garment: Garment) -> ShopResult:
        query = replace(query, looks=(garment,))
        hits = self._hits(request, query, *self._strategy(request).for_shop(query))
        tags = [tag_word(tag.key, tag.value) for tag in garment.tags]
        return ShopResult(
            query.label, garment.name, garment.box, hits, garment.colors[0].name, tags
        )

    def _hits(
        self, request: Request, query: QueryEmbedding | None, allowed: Allowed, ranker: Ranker
    ) -> Hits:
        view, selection, count = self.view, allowed.selection, request.offset + request.k
        left_out = query.left_out if query else ()
        found = distinct(view.snapshot, selection, ranker, count, request.group_by, left_out)
        asked = edited(query, request.add, request.drop).names if query else ()
        hits = [view.described(match, selection, asked) for match in found[request.offset :]]
        return view.hits(hits, [*request.notes, *([] if query else _misfit(request, found))])


def _warn(note: str) -> None:
    warnings.warn(in_python_terms(note), SearchWarning, stacklevel=6)


def _misfit(request: Request, found: list[Match]) -> list[str]:
    """A note where nothing fits the words. SigLIP always has a nearest, however far off."""
    if not found:
        asked = request.text or request.filters.wearing
        return ["Nothing in the collection fits all of that. Try fewer words."] if asked else []
    if request.text and 1 - found[0].distance ** 2 / 2 < _TEXT_FITS:
        return [f"Nothing in the collection fits '{request.text:.80}'. These come nearest."]
    return []
