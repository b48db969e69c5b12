"""Hits as pictures in a notebook."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

from retrieval.files import printable
from retrieval.photos.thumbnails import data_address, thumbnail
from retrieval.search.results import Hit

_MOST_SHOWN = 48


def gallery(hits: Sequence[Hit], notes: Sequence[str], index: Path | None) -> str:
    if len(hits) > _MOST_SHOWN:
        notes = [*notes, f"The first {_MOST_SHOWN} of {len(hits):,} hits are shown."]
    figures = "".join(_figure(hit, index) for hit in hits[:_MOST_SHOWN]) or "No hits."
    said = "".join(f"<p>{_text(note)}</p>" for note in notes)
    return f'{said}<div style="display:flex;flex-wrap:wrap;gap:12px">{figures}</div>'


def heading(text: str) -> str:
    return f"<h4>{_text(text)}</h4>"


def _figure(hit: Hit, index: Path | None) -> str:
    content = thumbnail(hit.path, hit.id, index)
    style = "width:140px;height:190px;object-fit:contain"
    image = f'<img src="{data_address(content)}" alt="" style="{style}">' if content else ""
    score = f"{hit.distance:.2f} away" if hit.likeness is None else f"{hit.likeness:.0%} alike"
    lines = filter(None, [hit.title or hit.name, hit.price, hit.description, score])
    return (
        f'<figure style="margin:0;width:140px;font-size:12px;overflow-wrap:anywhere">{image}'
        f"<figcaption>{'<br>'.join(map(_text, lines))}</figcaption></figure>"
    )


def _text(text: str) -> str:
    return escape(printable(text)).replace("$", "<span>$</span>")  # or two prices become a formula
