"""What pages fetch: pictures, masks, and the files that a user downloads."""

import base64
from functools import partial

from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from retrieval import IndexedPhoto, OutfitError
from retrieval.parsing.matte import as_png
from retrieval.photos.box import Box
from retrieval.photos.thumbnails import as_jpeg, shrunk
from retrieval.search.export import hits_as_csv
from retrieval.search.options import box_edges
from retrieval.taxonomy import palette
from retrieval.ui import search_page
from retrieval.ui.address import Address
from retrieval.ui.query import Query
from retrieval.ui.routing import form_route
from retrieval.ui.workspace import Workspace

_PHOTO_SIDE = 1000
_CROP_SIDE = 420
_MASK_SIDE = 600
_KEPT = {"Cache-Control": "private, max-age=300"}
_MOVED = """<svg xmlns="http://www.w3.org/2000/svg" width="300" height="400" viewBox="0 0 150 200">
<text x="75" y="104" text-anchor="middle" font-family="sans-serif" font-size="12" fill="#888">\
Photo has moved</text></svg>"""


def routes(workspace: Workspace) -> list[Route]:
    answers = {
        "/thumbnail/{photo}": _thumbnail,
        "/photo/{photo}": _photo,
        "/mask": _mask,
        "/cutout": _cutout,
        "/hits": _hits,
        "/board/{board}/page": _board_page,
        "/board/{board}/zip": _board_zip,
        "/board/{board}/picture/{item}": _board_picture,
    }
    return [form_route(path, "GET", partial(one, workspace)) for path, one in answers.items()]


def _thumbnail(workspace: Workspace, asked: Address) -> Response:
    if content := workspace.collection.thumbnail(asked.get("photo")):
        return Response(content, headers=_KEPT, media_type="image/jpeg")
    return Response(_MOVED, media_type="image/svg+xml")


def _photo(workspace: Workspace, asked: Address) -> Response:
    """The photo for the screen, or with `crop` that part of it."""
    source, _ = workspace.source(asked.get("photo"))
    try:
        image = workspace.collection.picture(source).with_detail(_PHOTO_SIDE * 2 // 3)
    except OutfitError:
        if isinstance(source, IndexedPhoto):
            return _thumbnail(workspace, asked)
        raise
    if crop := asked.get("crop"):
        image = image.crop(Box(*box_edges(crop)).clipped().whole_pixels(image.size))
    content = as_jpeg(shrunk(image, _CROP_SIDE if crop else _PHOTO_SIDE), 86)
    return Response(content, headers=_KEPT, media_type="image/jpeg")


def _mask(workspace: Workspace, asked: Address) -> Response:
    """One byte a pixel, its class's number, for static/page-stage.js."""
    photo = workspace.photo(asked.get("photo"), asked.number("person"), asked.get("box"))
    analysis = workspace.collection.segment(photo.query, crf=bool(asked.get("crf")))
    outfit, sides = analysis.outfit, analysis.picture.size
    width, height = (max(1, round(side * _MASK_SIDE / max(sides))) for side in sides)
    classes = base64.b64encode(outfit.mask((width, height)).tobytes()).decode()
    names = {"labels": outfit.labels, "tints": palette(outfit.labels)}
    return JSONResponse({"width": width, "height": height, "classes": classes, **names})


def _cutout(workspace: Workspace, asked: Address) -> Response:
    photo = workspace.photo(asked.get("photo"), asked.number("person"), asked.get("box"))
    cutout = workspace.collection.cutout(photo.query, asked.get("garment"))
    return Response(as_png(cutout), media_type="image/png")


def _hits(workspace: Workspace, asked: Address) -> Response:
    query = Query.read(workspace, asked)
    hits = search_page.hits_up_to(workspace.collection, query, asked.number("page"))
    return Response(hits_as_csv(hits), media_type="text/csv")


def _board_page(workspace: Workspace, asked: Address) -> Response:
    return Response(workspace.collection.boards.as_page(asked.get("board")), media_type="text/html")


def _board_zip(workspace: Workspace, asked: Address) -> Response:
    content = workspace.collection.boards.as_zip(asked.get("board"))
    return Response(content, media_type="application/zip")


def _board_picture(workspace: Workspace, asked: Address) -> Response:
    boards = workspace.collection.boards
    item = boards[asked.get("board")].item(asked.get("item"))
    try:
        content = boards.picture(item).read_bytes()
    except OSError:
        return Response(_MOVED, media_type="image/svg+xml")
    return Response(
        content, headers=_KEPT, media_type="image/png" if item.garment else "image/jpeg"
    )
