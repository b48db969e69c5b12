"""What is checked before a request's body is read: who asks, and how much they send."""

import secrets

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from retrieval.loopback import is_loopback

UPLOAD_LIMIT = 64_000_000
_TOO_LARGE = f"The upload is larger than {UPLOAD_LIMIT // 10**6} MB. Send a smaller copy."
_OPEN_PATHS = ("/", "/health", "/docs", "/openapi.json")  # they say nothing about the collection


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            status, detail = refusal
            headers = {"Connection": "close"} | (
                {"WWW-Authenticate": "Bearer"} if status == 401 else {}
            )
            return await JSONResponse({"detail": detail}, status, headers)(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:  # a chunked body declares no length
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > UPLOAD_LIMIT:
                raise HTTPException(413, _TOO_LARGE)
            return message

        await self._app(scope, receive_within_limit, send)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        if self._token and scope["path"] not in _OPEN_PATHS:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(
                given.encode(), self._token.encode()
            ):
                return 401, "Send the token, as in `Authorization: Bearer TOKEN`."
        host = headers.get("host", "")
        # Another site's page can reach loopback through a name that it points there.
        if not self._token and not (is_loopback(host) or is_loopback(host.rpartition(":")[0])):
            return 403, "Without a token, only localhost is served. Start with --token."
        if (length := headers.get("content-length", "")).isdigit() and int(length) > UPLOAD_LIMIT:
            return 413, _TOO_LARGE
        return None
