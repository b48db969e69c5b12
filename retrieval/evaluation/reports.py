"""Self-contained HTML reports, each with its JSON beside it."""

import io
import json
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure
from PIL import Image

from retrieval.files import printable, write_atomically
from retrieval.photos.thumbnails import as_jpeg, data_address, shrunk

_PAGES = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)


def write_report(folder: Path, name: str, figures: dict[str, Any], **content: Any) -> list[Path]:
    """Fills templates/<name>.html with `content`."""
    folder.mkdir(parents=True, exist_ok=True)
    page = _PAGES.get_template(f"{name}.html").render(**content)
    files = {folder / f"{name}.json": json.dumps(figures, indent=1), folder / f"{name}.html": page}
    for path, text in files.items():
        write_atomically(path, printable(text).encode(), durable=False)
    return list(files)


def chart_address(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg")
    return data_address(file.getvalue(), "svg+xml")


def photo_address(image: Image.Image, side: int = 220) -> str:
    return data_address(as_jpeg(shrunk(image, side)))
