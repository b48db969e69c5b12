"""Requests from other sites' pages are refused before Streamlit sees them.

Streamlit refuses them too, but first asks an outside service for this machine's address.
"""

from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose


class SameOrigin:
    def __init__(self, app: ASGIApp) -> None:
        hosts = st.get_option("server.allowedHosts") or ["*"]
        self._app = TrustedHostMiddleware(app, hosts, www_redirect=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer: ASGIApp = self._app
        if scope["type"] != "lifespan" and _is_foreign(Headers(scope=scope)):
            refusal = PlainTextResponse("Other sites' pages may not call this app.", 403)
            answer = WebSocketClose(1008) if scope["type"] == "websocket" else refusal
        await answer(scope, receive, send)


def _is_foreign(headers: Headers) -> bool:
    origin = headers.get("origin")
    if origin is None or origin in st.get_option("server.corsAllowedOrigins"):
        return False
    try:
        return urlsplit(origin).netloc != headers.get("host")
    except ValueError:
        return True


GUARD = [Middleware(SameOrigin)]
