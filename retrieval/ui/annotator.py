"""The annotator's server. The page itself is in static/annotator/."""

import mimetypes
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from retrieval.annotation.exchange import export_project
from retrieval.annotation.protocol import Edit
from retrieval.annotation.session import Session
from retrieval.errors import OutfitError, UnknownPhotoError
from retrieval.files import printable
from retrieval.ui.launch import announce, free_port

_STATIC = Path(__file__).with_name("static")
_FILES = {path.name: path for path in [*_STATIC.glob("annotator/*"), _STATIC / "icon.svg"]}
_EDIT_LIMIT = 256_000_000  # bytes, or some ten million runs
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self' data: blob:; frame-ancestors 'none'",
}
mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise


def serve(session: Session, port: int | None) -> None:
    """Run on loopback until interrupted."""
    port = free_port(port)
    threading.Thread(target=announce, args=[port], daemon=True).start()
    uvicorn.run(create_app(session), host="127.0.0.1", port=port, log_level="warning")


def create_app(session: Session) -> Starlette:
    def file(request: Request) -> Response:
        if (path := _FILES.get(request.path_params["name"] or "index.html")) is None:
            return PlainTextResponse("Not found.", 404)
        return FileResponse(path, headers=_HEADERS)

    def photos(_: Request) -> Response:
        return _json(session.photos())

    def sheet(request: Request) -> Response:
        return _json(session.sheet(request.query_params.get("photo", "")))

    async def save(request: Request) -> Response:
        own = f"{request.url.scheme}://{request.url.netloc}"
        if request.headers.get("origin", own) != own:
            return PlainTextResponse("Other sites' pages may not edit masks.", 403)
        if int(request.headers.get("content-length", _EDIT_LIMIT)) >= _EDIT_LIMIT:
            return PlainTextResponse("The edit is too large, or states no length.", 413)
        edit = msgspec.json.decode(await request.body(), type=Edit)
        return _json(await run_in_threadpool(session.save, edit))

    def export(_: Request) -> Response:
        archive = tempfile.TemporaryFile()  # noqa: SIM115 (closed once it has been sent)
        export_project(session.annotations, archive)
        return StreamingResponse(_chunks(archive), headers=_HEADERS, media_type="application/zip")

    expected = (OutfitError, OSError, msgspec.DecodeError, ClientDisconnect)
    return Starlette(
        routes=[
            Route("/photos", photos),
            Route("/sheet", sheet),
            Route("/edits", save, methods=["POST"]),
            Route("/annotations.zip", export),
            Route("/{name:path}", file),
        ],
        # Another site's page can reach loopback through a name that it points there.
        middleware=[Middleware(TrustedHostMiddleware, ["127.0.0.1", "localhost"])],
        exception_handlers=dict.fromkeys(expected, _refusal),
    )


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), headers=_HEADERS, media_type="application/json")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(1 << 20):
            yield chunk


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        cause = f"{error.filename or 'A file'}: {error.strerror}. Check the path and the disk."
        return PlainTextResponse(printable(cause), 503)
    return PlainTextResponse(printable(error), 404 if isinstance(error, UnknownPhotoError) else 422)
