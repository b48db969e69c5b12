"""A board to send. Neither form holds a path, or any field but the title and the price."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path

from jinja2 import Environment, PackageLoader
from PIL import Image

from retrieval.boards.board import Board, Item
from retrieval.photos.thumbnails import data_address, shrunk
from retrieval.search.export import as_csv

_PAGE_SIDE = 900
_COLUMNS = ("kind", "name", "garment", "product", "title", "price", "note")

Pictures = Callable[[Item], Path]


def as_page(board: Board, picture_of: Pictures) -> bytes:
    """One HTML file with its pictures inside. It has no script, and fetches nothing."""
    templates = Environment(loader=PackageLoader("retrieval.boards", ""), autoescape=True)
    items = [(item, _inline(picture_of(item))) for item in board.items]
    return templates.get_template("page.html").render(board=board, items=items).encode()


def as_zip(board: Board, picture_of: Pictures) -> bytes:
    """`board.csv`, with a row for each item, and the pictures that it names."""
    file = io.BytesIO()
    rows: list[list[object]] = [["place", "picture", *_COLUMNS]]
    with zipfile.ZipFile(file, "w") as archive:
        for place, item in enumerate(board.items, 1):
            picture = picture_of(item)
            name = f"pictures/{place:03}{picture.suffix}" if picture.is_file() else None
            if name:
                archive.writestr(name, picture.read_bytes())
            rows.append([place, name, *(getattr(item, column) for column in _COLUMNS)])
        archive.writestr("board.csv", as_csv(rows))
    return file.getvalue()


def _inline(path: Path) -> str | None:
    file = io.BytesIO()
    try:
        with Image.open(path, formats=["JPEG", "PNG"]) as image:
            shrunk(image, _PAGE_SIDE).save(file, "WEBP", quality=82)
    except OSError:
        return None
    return data_address(file.getvalue(), "webp")
