"""Plain functions as routes. A refusal becomes a 400 whose text the page shows."""

from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from retrieval import OutfitError
from retrieval.files import printable
from retrieval.ui.address import Address

_MOST_FORM_BYTES = 100_000


def route(path: str, method: str, answer: Callable[[Request], Awaitable[Response]]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            response = await answer(request)
        except OutfitError as error:
            response = PlainTextResponse(printable(error.message), 400)
        except OSError as error:
            fault = f"{error.filename or 'A file'}: {error.strerror}. Check the disk."
            response = PlainTextResponse(printable(fault), 500)
        except ClientDisconnect:
            response = Response(status_code=400)
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        return response

    return Route(path, endpoint, methods=[method])


def form_route(path: str, method: str, answer: Callable[[Address], Response]) -> Route:
    """`answer` runs on a thread. It gets the fields of the path, the query and the body."""

    async def read(request: Request) -> Response:
        if len(body := await body_start(request, _MOST_FORM_BYTES)) > _MOST_FORM_BYTES:
            raise OutfitError("That is too much text. Shorten it.")
        posted = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
        fields = (*request.query_params.multi_items(), *posted, *request.path_params.items())
        return await run_in_threadpool(answer, Address(pairs=fields))

    return route(path, method, read)


async def body_start(request: Request, limit: int) -> bytes:
    """The body, read no further than shows it to be over the limit."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            break
    return bytes(body)
