"""The routes that tell of the collection. Each is one call of `Collection`."""

import json
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Depends, Response
from pydantic import Field

from retrieval import Collection, IndexedPhoto, IndexedProduct, UnknownPhotoError
from retrieval.parallel import usable_cores
from retrieval.search.options import MOST_PHOTOS
from retrieval.search.query import QueryPhotos
from retrieval.search.wording import in_http_terms
from retrieval.service.parameters import (
    MOST_VALUES,
    Arguments,
    Parameters,
    hit_count,
    search_options,
)
from retrieval.service.schemas import Facets, Parse, Photo, ProductPage, ShoppedGarment
from retrieval.service.uploads import read_uploads

NOTES_HEADER = "Outfit-Notes"

_FACET = Field(
    None,
    max_length=MOST_VALUES,
    description="A field, or garments, colors or tags. Left out, all that have few values.",
)
_CRF = Field(False, description="Draw the mask to the photo's edges.")

_NONE = Parameters()
_UPLOADED = Parameters(hit_count(10) | search_options("search"), photos=MOST_PHOTOS)
_INDEXED = Parameters(hit_count(10) | search_options("search"))
_FILTERED = Parameters(hit_count(10) | search_options("search", with_photo=False))
_SHOPPED = Parameters(hit_count(5) | search_options("shop"), photos=MOST_PHOTOS)
_COUNTED = Parameters({"facet": (list[str], _FACET)} | search_options("count"))
_PARSED = Parameters({"crf": (bool, _CRF)}, photos=1)


def collection_routes(collection: Collection) -> APIRouter:
    routes = APIRouter()
    cores = anyio.Semaphore(usable_cores() + 1)  # more at once only costs memory

    async def turn() -> AsyncIterator[None]:
        """Requests wait here and not in threads, which /health needs too."""
        async with cores:
            yield

    def route(method: str, path: str, parameters: Parameters, **more: Any) -> Callable[..., Any]:
        steps = [Depends(parameters), Depends(turn, scope="function")]
        return routes.api_route(
            path, methods=[method], dependencies=steps, openapi_extra=parameters.openapi(), **more
        )

    def pass_on(notes: list[str], response: Response) -> None:
        if notes:  # as JSON, which is ASCII on one line whatever words the client sent
            shown = [collection.without_paths(in_http_terms(note))[:300] for note in notes]
            response.headers[NOTES_HEADER] = json.dumps(list(dict.fromkeys(shown))[:5])

    def search(photos: QueryPhotos, given: Arguments, response: Response) -> list[Photo]:
        hits = collection.search(photos, **given.values)
        pass_on(hits.notes, response)
        return list(map(Photo.of, hits))

    @route("POST", "/search", _UPLOADED)
    def search_by_upload(
        given: Annotated[Arguments, Depends(_UPLOADED)], response: Response
    ) -> list[Photo]:
        """The nearest outfits to an uploaded photo, or to several as a mood board."""
        return search(read_uploads(given.uploads), given, response)

    @route("GET", "/search", _FILTERED)
    def search_by_filters(
        given: Annotated[Arguments, Depends(_FILTERED)], response: Response
    ) -> list[Photo]:
        """Photos by garments, colours, tags, fields or text."""
        return search(None, given, response)

    @route("POST", "/shop", _SHOPPED)
    def shop(
        given: Annotated[Arguments, Depends(_SHOPPED)], response: Response
    ) -> list[ShoppedGarment]:
        """For each garment in the uploaded photos, the products that look most like it."""
        results = collection.shop(read_uploads(given.uploads), **given.values)
        pass_on(results.notes, response)
        return list(map(ShoppedGarment.of, results))

    @route("GET", "/facets", _COUNTED)
    def facets(given: Annotated[Arguments, Depends(_COUNTED)]) -> Facets:
        """Of all that a search's filters let through, how many have each value."""
        names = given.values.pop("facet", None)
        counts = collection.facets(names, **given.values)
        return Facets(count=collection.count(**given.values), facets=counts)

    @route("GET", "/photos/{photo_id}/similar", _INDEXED)
    def search_by_indexed_photo(
        photo_id: str, given: Annotated[Arguments, Depends(_INDEXED)], response: Response
    ) -> list[Photo]:
        """The nearest outfits to a photo of the collection."""
        return search(IndexedPhoto(photo_id), given, response)

    @route("GET", "/photos/{photo_id}", _NONE)
    def photo(photo_id: str) -> Photo:
        """One photo's garments and fields."""
        return Photo.of(collection.get(photo_id))

    jpeg: dict[int, Any] = {200: {"content": {"image/jpeg": {}}}}

    @route("GET", "/photos/{photo_id}/thumbnail", _NONE, response_class=Response, responses=jpeg)
    def thumbnail(photo_id: str) -> Response:
        """A JPEG of at most 420 pixels, without the photo's EXIF."""
        if (content := collection.thumbnail(photo_id)) is None:
            raise UnknownPhotoError("That photo's file has moved. Index its new folder.")
        headers = {"Cache-Control": "private, max-age=86400"}
        return Response(content, media_type="image/jpeg", headers=headers)

    # A shop's own ids may hold slashes.
    @route("GET", "/products/{product_id:path}/similar", _INDEXED)
    def search_by_product(
        product_id: str, given: Annotated[Arguments, Depends(_INDEXED)], response: Response
    ) -> list[Photo]:
        """More like this: other products, one hit for each."""
        return search(IndexedProduct(product_id), given, response)

    @route("GET", "/products/{product_id:path}", _NONE)
    def product(product_id: str) -> ProductPage:
        """A product's fields, variants and photos."""
        return ProductPage.of(collection.product(product_id))

    @route("POST", "/parse", _PARSED)
    def parse(given: Annotated[Arguments, Depends(_PARSED)]) -> Parse:
        """The people and garments in an uploaded photo, with its mask."""
        return Parse.of(collection.segment(read_uploads(given.uploads)[0], **given.values))

    return routes
