"""A shop's own server in front of `outfit serve`, so that the token never reaches a browser.

OUTFIT_TOKEN=... uvicorn --app-dir examples/site server:site --port 8080
"""

import os
import re
from pathlib import Path

import httpx
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse

SERVICE = os.environ.get("OUTFIT_SERVICE", "http://127.0.0.1:8000")
TOKEN = {"Authorization": f"Bearer {os.environ['OUTFIT_TOKEN']}"}
OFFERED = re.compile(r"shop|photos/[\w-]+/(similar|thumbnail)")  # all that the page needs

site = FastAPI(openapi_url=None)


@site.get("/")
def page() -> FileResponse:
    return FileResponse(Path(__file__).with_name("index.html"))


@site.api_route("/outfit/{route:path}", methods=["GET", "POST"])
async def relay(route: str, request: Request) -> Response:
    if not OFFERED.fullmatch(route):
        raise HTTPException(404)
    try:
        async with httpx.AsyncClient(base_url=SERVICE, timeout=30, trust_env=False) as service:
            answer = await service.request(
                request.method,
                f"/{route}?{request.url.query}",
                content=request.stream() if request.method == "POST" else None,
                headers=TOKEN | {"Content-Type": request.headers.get("content-type", "")},
            )
    except httpx.HTTPError:
        raise HTTPException(502, "Search is not available. Try again soon.") from None
    return Response(answer.content, answer.status_code, media_type=answer.headers["content-type"])
