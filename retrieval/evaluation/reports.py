"""Self-contained HTML reports, each with its JSON beside it."""

import io
import json
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from retrieval.datasets.examples import StoredPhoto
from retrieval.files import check_output, printable, write_output
from retrieval.photos.reader import read_picture
from retrieval.photos.thumbnails import as_jpeg, data_address, shrunk

_SHOWN_QUERIES = 8
_PAGES = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)


class Report:
    """<name>.json and <name>.html in a folder. They replace only a report on the same `topic`."""

    def __init__(self, folder: Path, name: str, topic: str = "") -> None:
        self.files = [folder / f"{name}.json", folder / f"{name}.html"]
        self._subject = f"a report of `outfit {name}`" + (topic and f" on {topic}")
        for path in self.files:  # now, rather than after the long work
            check_output(path, self._subject)

    def write(self, template: str, figures: dict[str, Any], **content: Any) -> None:
        """Fills templates/<template>.html with `content`, and with `figures` as `about`."""
        page = _PAGES.get_template(f"{template}.html").render(about=figures, **content)
        for path, text in zip(self.files, (json.dumps(figures, indent=1), page), strict=True):
            write_output(path, printable(text).encode(), self._subject, durable=False)


class Thumbnails:
    """A report holds each photo once, however often it shows it."""

    def __init__(self) -> None:
        self.addresses: list[str] = []
        self._numbers: dict[StoredPhoto, int] = {}

    def number(self, photo: StoredPhoto) -> int:
        if photo not in self._numbers:
            self._numbers[photo] = len(self.addresses)
            self.addresses.append(photo_address(read_picture(photo, 160).image))
        return self._numbers[photo]


def sampled(queries: int) -> list[int]:
    """Those to show: drawn at random, not picked for their results."""
    return [int(n) for n in np.random.default_rng(0).permutation(queries)[:_SHOWN_QUERIES]]


def chart_address(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg")
    return data_address(file.getvalue(), "svg+xml")


def photo_address(image: Image.Image, side: int = 220) -> str:
    return data_address(as_jpeg(shrunk(image, side)))
