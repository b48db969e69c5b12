"""Pages are Jinja templates. Every value is escaped, so users' text stays text."""

from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader

from retrieval.files import printable
from retrieval.photos.box import Box
from retrieval.progress import counted
from retrieval.search.options import MOST_PHOTOS
from retrieval.ui import uploads
from retrieval.ui.address import Address
from retrieval.ui.query import FILTERS, OF_THE_PHOTO
from retrieval.ui.workspace import item_key


def render(template: str, context: Mapping[str, Any]) -> str:
    return printable(_TEMPLATES.get_template(f"{template}.html").render(context))


def _link(path: str = "", **parameters: object) -> Address:
    return Address(path).changed(**parameters)


def _inset(box: Box) -> str:
    """CSS that lays an element over this part of its parent."""
    sides = (box.top, 1 - box.right, 1 - box.bottom, box.left)
    return f"inset: {' '.join(f'{100 * side:.1f}%' for side in sides)}"


_TEMPLATES = Environment(
    loader=PackageLoader("retrieval.ui"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "printable": printable,
    "inset": _inset,
    "counted": counted,
    "number": "{:,}".format,
    "edges": lambda box: ",".join(f"{edge:.3f}" for edge in box),
}
_TEMPLATES.tests["upload"] = uploads.is_upload
_TEMPLATES.globals |= {
    "link": _link,
    "item_key": item_key,
    "uploads": uploads,
    "CARRIED": ("photo", "board", "person", "box", *FILTERS),  # between Search and Compare
    "MOST_PHOTOS": MOST_PHOTOS,
    "OF_THE_PHOTO": OF_THE_PHOTO,
}
