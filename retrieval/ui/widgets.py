"""The app's own elements. Whatever came from a user is set as text, never as markup."""

import html
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st
from PIL import Image

from retrieval import Hit, Outfit
from retrieval.files import printable
from retrieval.parallel import map_in_order
from retrieval.photos.thumbnails import as_jpeg, data_address, shrunk, thumbnail
from retrieval.taxonomy import palette

_STATIC = Path(__file__).with_name("static")
_ICON = str(_STATIC / "icon.svg")
_PHOTO_SIDE = 640
_STARTED = time.time() - time.monotonic()  # so stamps also rise across a restart

Handler = Callable[[Any], None]


def set_up_page(title: str) -> None:
    st.set_page_config(page_title=title, page_icon=_ICON, layout="wide")
    st.logo(_ICON)
    st.html(_STATIC / "page.css")


def notice(message: object) -> None:
    st.html(f'<p class="notice" role="alert">{html.escape(printable(message))}</p>')


def mount(name: str, key: str, data: dict[str, Any], **handlers: Handler) -> None:
    """Show static/<name>.js. Each handler receives the value of the event that it is named for.

    `data` gains a rising `stamp`, by which `latestOnly` in shared.js drops late updates.
    """

    def callback(event: str) -> Callable[[], None]:
        def call() -> None:
            if (value := st.session_state[key].get(event)) is not None:
                handlers[event](value)

        return call

    callbacks: dict[str, Any] = {f"on_{event}_change": callback(event) for event in handlers}
    component = st.components.v2.component(name, js=_source(name, "js"), css=_source(name, "css"))
    component(key=key, data=data | {"stamp": _STARTED + time.monotonic()}, **callbacks)


def hit_grid(hits: Sequence[Hit], key: str, *, distances: bool, **handlers: Handler) -> None:
    """`pick` and `detail` receive a hit's id."""
    pictures = map_in_order(lambda hit: thumbnail(hit.path, hit.id), hits)
    cards = [
        {
            "id": hit.id,
            "name": hit.name,
            "image": picture and data_address(picture),
            "distance": f"{hit.distance:.2f}" if distances else None,
            "garments": [[name, hit.colors[name], name in hit.extra] for name in hit.garments],
            "missing": hit.missing,
            "compared": bool(hit.shared or hit.missing),
            "copies": len(hit.copies),
        }
        for hit, picture in zip(hits, pictures, strict=True)
    ]
    mount("hits", key, {"cards": cards}, **handlers)


def parsed_view(image: Image.Image, outfit: Outfit) -> dict[str, Any]:
    """What static/parsed.js draws: the photo, its mask and a legend."""
    photo = shrunk(image, _PHOTO_SIDE)
    colors = dict(zip(outfit.labels, palette(outfit.labels), strict=True))
    drawn = np.bincount(outfit.mask((48, 72)).ravel())
    others = [outfit.labels[n] for n in np.flatnonzero(drawn > 3) if n]
    return {
        "others": [{"name": n, "tint": colors[n]} for n in others if n not in outfit.colors],
        "image": data_address(as_jpeg(photo)),
        "mask": data_address(outfit.mask_png(photo.size), "png"),
        "legend": [
            {
                "name": g.name,
                "color": g.colors[0].name,
                "confidence": g.confidence,
                "tint": colors[g.name],
            }
            for g in outfit.garments
        ],
    }


def bars(title: str, counts: Sequence[tuple[str, int]]) -> None:
    most = max((count for _, count in counts), default=1)
    rows = "".join(
        f"<span>{html.escape(name)}</span>"
        f'<span><i style="width:{100 * count / most:.1f}%"></i></span>'
        f"<span>{count:,}</span>"
        for name, count in counts
    )
    st.subheader(title, anchor=False)
    st.html(f'<div class="bars">{rows}</div>')


def text_table(rows: Sequence[tuple[object, object]]) -> None:
    cells = "".join(
        "<dt>{}</dt><dd>{}</dd>".format(*(html.escape(printable(cell)) for cell in row))
        for row in rows
    )
    st.html(f'<dl class="fields">{cells}</dl>')


@cache
def _source(name: str, kind: str) -> str:
    """A component may span several files, such as name.js and name-tools.js."""
    paths = [*_STATIC.glob(f"shared.{kind}"), *sorted(_STATIC.glob(f"{name}*.{kind}"))]
    return "\n".join(path.read_text("utf-8") for path in paths)
