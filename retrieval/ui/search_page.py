"""Search: the query beside its hits, or beside a row of products for each of its garments."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from retrieval import Collection, Hits, OutfitError, ShopResult
from retrieval.search.options import MOST_HITS
from retrieval.ui.address import Address
from retrieval.ui.narrowing import Narrowing
from retrieval.ui.query import MODES, Query
from retrieval.ui.workspace import Workspace

PAGE_SIZE = 24
_ROW_SIZE = 12
_SHOPPED_PHOTOS = 4  # a page, of a mood board


@dataclass(frozen=True)
class Results:
    hits: Hits
    rows: list[tuple[str, ShopResult]]  # each with the key of its photo
    more: bool


def context(workspace: Workspace, address: Address) -> dict[str, Any]:
    collection, query = workspace.collection, Query.when_ready(workspace, address)
    if query.mode not in MODES:
        raise OutfitError(f"The address has match={query.mode}. Choose {' or '.join(MODES)}.")
    page = address.number("page")
    key = address.with_detail(None).changed(crf=None, facet=None, page=page)
    return {
        "query": query,
        "modes": MODES,
        "page": page,
        "first": (page - 1) * PAGE_SIZE + 1,
        "results": workspace.slow_calls.outcome(key, lambda: _results(collection, query, page)),
        "narrowing": Narrowing.of(collection, query),
    }


def hits_up_to(collection: Collection, query: Query, page: int) -> Hits:
    """Every hit up to the end of this page."""
    if query.mode == "shop" and query.has_photos:
        pages = (_results(collection, query, number).rows for number in range(1, page + 1))
        return Hits(hit for rows in takewhile(bool, pages) for _, row in rows for hit in row.hits)
    return _search(collection, query, page * PAGE_SIZE, 0)


def _results(collection: Collection, query: Query, page: int) -> Results:
    offset = (page - 1) * PAGE_SIZE
    if offset + PAGE_SIZE >= MOST_HITS:
        return Results(Hits(), [], more=False)
    if query.mode == "shop" and query.has_photos:
        return _shop(collection, query, page)
    hits = _search(collection, query, PAGE_SIZE + 1, offset)
    return Results(Hits(hits[:PAGE_SIZE], hits.notes), [], len(hits) > PAGE_SIZE)


def _search(collection: Collection, query: Query, count: int, offset: int) -> Hits:
    options = query.filters() if query.is_lost else query.options()
    options["offset"] = offset + options.get("offset", 0)
    if query.has_photos and query.mode == "look" and "garment" not in options:
        options["match"] = "look"
    return collection.search(query.queries(), count, **options)


def _shop(collection: Collection, query: Query, page: int) -> Results:
    """Pages go through one garment's products, or else through a mood board's photos."""
    options, photos = query.options(), list(query.sources.items())
    if "garment" in options and len(photos) == 1:
        options["offset"] = (page - 1) * PAGE_SIZE + options.get("offset", 0)
        (key, photo), *_ = photos
        rows = collection.shop(photo, PAGE_SIZE, **options)
        more = any(len(row.hits) == PAGE_SIZE for row in rows)
        return Results(Hits(notes=rows.notes), [(key, row) for row in rows if row.hits], more)
    shown = photos[(page - 1) * _SHOPPED_PHOTOS : page * _SHOPPED_PHOTOS]
    found = {key: collection.shop(photo, _ROW_SIZE, **options) for key, photo in shown}
    notes = dict.fromkeys(note for rows in found.values() for note in rows.notes)
    keyed = [(key, row) for key, rows in found.items() for row in rows]
    return Results(Hits(notes=notes), keyed, page * _SHOPPED_PHOTOS < len(photos))
