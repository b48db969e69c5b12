"""Putting the service together, and starting it."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from retrieval import Collection, OutfitError, SearchWarning, UnknownPhotoError
from retrieval.errors import DamagedFileError, NoIndexError
from retrieval.loopback import is_loopback
from retrieval.photos.reader import PhotoTooLargeError
from retrieval.search.wording import in_http_terms
from retrieval.service.guard import Guard
from retrieval.service.metrics import Metrics
from retrieval.service.parameters import Parameters
from retrieval.service.routes import NOTES_HEADER, collection_routes

# The cause could quote the table, so it is left to the server's owner.
_UNSOUND = "The index is missing or damaged. On the server, `outfit info` names the file."
_STATUSES = {
    UnknownPhotoError: 404,
    PhotoTooLargeError: 413,
    DamagedFileError: 503,
    NoIndexError: 503,
}


def serve(
    index: Path,
    host: str,
    port: int,
    token: str | None,
    fields: Sequence[str],
    origins: Sequence[str],
) -> None:
    if not token and not is_loopback(host):
        raise OutfitError(
            f"Serving on '{host}' lets others in, so it needs a token. Set OUTFIT_TOKEN."
        )
    service = create_service(index, token, fields, origins)
    uvicorn.run(service, host=host, port=port, access_log=False)


def create_service(
    index: Path, token: str | None = None, fields: Sequence[str] = (), origins: Sequence[str] = ()
) -> FastAPI:
    """The collection is opened with `fields` alone, so no route can reach any other."""
    collection = Collection.open(index, fields=fields)
    collection.choices()  # refuses a field that the table lacks
    collection.parser()
    warnings.simplefilter("ignore", SearchWarning)  # clients get them as notes
    # FastAPI's own page loads its scripts from a CDN; docs.html needs nothing from outside.
    service = FastAPI(
        title="outfit-search", version=version("outfit-search"), docs_url=None, redoc_url=None
    )
    registry = CollectorRegistry()
    photos = Gauge("outfit_photos", "Photos in the index.", registry=registry)
    service.add_middleware(Guard, token=token or None)
    if origins:  # outside the guard, since a browser's preflight request carries no token
        service.add_middleware(
            CORSMiddleware,
            allow_origins=[_checked_origin(origin) for origin in origins],
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization"],
            expose_headers=[NOTES_HEADER],
        )
    service.add_middleware(Metrics, registry=registry)
    bearer = [Depends(HTTPBearer(auto_error=False))] if token else []
    service.include_router(collection_routes(collection), dependencies=bearer)
    no_parameters = Depends(Parameters())

    @service.get("/health", dependencies=[no_parameters])
    def health() -> dict[str, str]:
        """Whether the index is sound: 503 if a file of it is missing or damaged."""
        try:
            collection.check()
        except (OutfitError, OSError) as error:
            raise HTTPException(503, _UNSOUND) from error
        return {"status": "ok"}

    @service.get("/metrics", response_class=Response, dependencies=[no_parameters, *bearer])
    def metrics() -> Response:
        """Counts and times of requests, in Prometheus's text format."""
        with suppress(OutfitError):  # the counts matter most when the index is damaged
            photos.set(len(collection))
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @service.get("/", include_in_schema=False)
    @service.get("/docs", include_in_schema=False)
    def docs() -> HTMLResponse:
        return HTMLResponse(Path(__file__).with_name("docs.html").read_bytes())

    @service.exception_handler(OutfitError)
    def refuse(request: Request, error: OutfitError) -> JSONResponse:
        status = next((s for kind, s in _STATUSES.items() if isinstance(error, kind)), 400)
        detail = collection.without_paths(in_http_terms(error.message))
        return JSONResponse({"detail": _UNSOUND if status == 503 else detail}, status)

    return service


def _checked_origin(origin: str) -> str:
    """As a browser writes it: in lower case, with no default port and no slash."""
    if found := re.fullmatch(r"(https?)(://[^/*?#@\s]+)/?", origin.lower()):
        return found[1] + found[2].removesuffix(":443" if found[1] == "https" else ":80")
    raise OutfitError(f"'{origin}' is not an origin. Name each one, as in https://shop.example.")
