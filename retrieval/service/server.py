"""The routes, and starting them."""

import threading
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Query, Request, UploadFile
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.security import HTTPBearer

from retrieval import Collection, IndexedPhoto, OutfitError
from retrieval.files import printable
from retrieval.loopback import is_loopback
from retrieval.parallel import usable_cores
from retrieval.photos.reader import read_picture
from retrieval.photos.thumbnails import data_address, thumbnail
from retrieval.search.query import QueryPhoto
from retrieval.search.view import UnknownPhotoError
from retrieval.service.guard import Guard
from retrieval.service.schemas import Parse, ParsedGarment, Photo, SearchParameters
from retrieval.storage.manifest import NoIndexError
from retrieval.storage.snapshot import DamagedFileError

_MASK_SIDE = 1024

Parameters = Annotated[SearchParameters, Query()]


def serve(index: Path, host: str, port: int, token: str | None) -> None:
    if not token and not is_loopback(host):
        raise OutfitError(
            f"Serving on '{host}' lets others in, so it needs a token. Set OUTFIT_TOKEN."
        )
    collection = Collection.open(index)
    collection.parser()
    uvicorn.run(create_service(collection, token), host=host, port=port, access_log=False)


def create_service(collection: Collection, token: str | None = None) -> FastAPI:
    # FastAPI's own page loads its scripts from a CDN; docs.html needs nothing from outside.
    service = FastAPI(
        title="outfit-search", version=version("outfit-search"), docs_url=None, redoc_url=None
    )
    service.add_middleware(Guard, token=token or None)
    described = [Depends(HTTPBearer(auto_error=False))] if token else []
    service.include_router(_collection_routes(collection), dependencies=described)

    @service.get("/health")
    def health() -> dict[str, str]:
        """Whether the index can be read."""
        collection.view().check_sizes()
        return {"status": "ok"}

    @service.get("/", include_in_schema=False)
    @service.get("/docs", include_in_schema=False)
    def docs() -> HTMLResponse:
        return HTMLResponse(Path(__file__).with_name("docs.html").read_bytes())

    @service.exception_handler(OutfitError)
    def refuse(request: Request, error: OutfitError) -> JSONResponse:
        snapshot, detail = collection.last_view.snapshot, printable(error)
        for source in snapshot.sources:
            detail = detail.replace(printable(source.path), "...")
        detail = detail.replace(printable(collection.folder), "the index")
        status = {UnknownPhotoError: 404, DamagedFileError: 503, NoIndexError: 503}.get(
            type(error), 400
        )
        return JSONResponse({"detail": detail}, status)

    return service


def _collection_routes(collection: Collection) -> APIRouter:
    routes = APIRouter()
    cores = threading.Semaphore(usable_cores() + 1)  # more at once only costs memory

    def search(photos: list[QueryPhoto], parameters: SearchParameters) -> list[Photo]:
        with cores:
            return [
                Photo.of(hit)
                for hit in collection.search(photos, parameters.k, **parameters.options())
            ]

    @routes.post("/search")
    def search_by_upload(photo: list[UploadFile], parameters: Parameters) -> list[Photo]:
        """The nearest outfits to an uploaded photo, or to several as a mood board."""
        return search([upload.file.read() for upload in photo], parameters)

    @routes.get("/search")
    def search_by_filters(parameters: Parameters) -> list[Photo]:
        """Photos by garments, colours, fields or text."""
        return search([], parameters)

    @routes.get("/photos/{photo_id}/similar")
    def search_by_indexed_photo(photo_id: str, parameters: Parameters) -> list[Photo]:
        """The nearest outfits to a photo of the collection, which itself comes first."""
        return search([IndexedPhoto(photo_id)], parameters)

    @routes.get("/photos/{photo_id}")
    def photo(photo_id: str) -> Photo:
        """One photo's garments and fields."""
        return Photo.of(collection.get(photo_id))

    jpeg: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}}}}

    @routes.get("/photos/{photo_id}/thumbnail", response_class=Response, responses=jpeg)
    def photo_thumbnail(photo_id: str) -> Response:
        """A JPEG of at most 420 pixels, without the photo's EXIF."""
        hit = collection.get(photo_id)
        with cores:
            if (content := thumbnail(hit.path, hit.id)) is None:
                raise UnknownPhotoError("That photo's file has moved. Index its new folder.")
        return Response(
            content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"}
        )

    @routes.post("/parse")
    def parse(photo: UploadFile, crf: bool = False) -> Parse:
        """The garments in an uploaded photo, with its mask. `crf` draws it to the photo's edges."""
        with cores:
            parser = collection.parser()
            picture = read_picture(photo.file.read(), parser.short_side)
            outfit, (width, height) = parser.segment(picture, crf=crf), picture.size
            scale = min(1, _MASK_SIDE / max(width, height))
            mask = outfit.mask_png((max(1, round(width * scale)), max(1, round(height * scale))))
        garments = [
            ParsedGarment(name=g.name, confidence=g.confidence, area=g.area, color=g.colors[0].name)
            for g in outfit.garments
        ]
        return Parse(
            width=width, height=height, box=list(outfit.box), garments=garments,
            labels=list(outfit.labels), mask=data_address(mask, "png"),
        )  # fmt: skip

    return routes
