"""The search being made. It lives in the session, and in the address so that a link restores it."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from retrieval import IndexedPhoto
from retrieval.search.query import Analysis, SearchOptions

# Each is a widget's key, a parameter of the address, and (bar `page`) a search option.
_DEFAULTS: dict[str, Any] = {
    "wearing": [], "without": [], "where": [], "add": [], "drop": [], "color_weight": 0.0,
    "garment": None, "text": "", "space": None, "group_by": None, "page": 1,
}  # fmt: skip
_OF_THE_PHOTO = ("add", "drop", "color_weight", "garment")


@dataclass(eq=False)
class Shown:
    """A query photo, with its parse once that has been made."""

    source: bytes | IndexedPhoto
    name: str = ""
    parsed_for: object = None  # the model and settings that `analysis` and `view` belong to
    analysis: Analysis | None = None
    view: dict[str, Any] = field(default_factory=dict)


def restore() -> None:
    session, address = st.session_state, st.query_params
    if "photos" not in session:
        session.update(_DEFAULTS, box=None, uploads=0, detail=None, crf=False)
        session.photos = [Shown(IndexedPhoto(photo_id)) for photo_id in address.get_all("photo")]
        for name in _DEFAULTS.keys() & address.keys():
            default = _DEFAULTS[name]
            with suppress(ValueError):  # a mangled link still opens
                read = str if default is None else type(default)
                session[name] = address.get_all(name) if read is list else read(address[name])
        with suppress(ValueError, KeyError):
            session.box = [float(edge) for edge in address["box"].split(",")]
        session.page = max(1, session.page)
        session.color_weight = min(1.0, max(0.0, session.color_weight))
    for name in (*_DEFAULTS, "crf"):  # or Streamlit would forget a widget that is not shown
        session[name] = session[name]


def publish() -> None:
    session = st.session_state
    ids = [shown.source.id for shown in session.photos if isinstance(shown.source, IndexedPhoto)]
    names = [name for name in _DEFAULTS if ids or name not in _OF_THE_PHOTO]
    parameters = {name: session[name] for name in names if session[name] != _DEFAULTS[name]}
    box = ",".join(f"{edge:.3f}" for edge in session.box) if session.box and ids else None
    st.query_params.from_dict(
        {k: v for k, v in {"photo": ids, **parameters, "box": box}.items() if v}
    )


def options() -> SearchOptions:
    session = st.session_state
    names = [n for n in _DEFAULTS if n != "page" and (session.photos or n not in _OF_THE_PHOTO)]
    chosen = {name: session[name] for name in names} | {"box": session.box}
    return chosen | ({"space": None, "garment": None} if session.text else {})  # type: ignore[return-value]


def show_photos(photos: list[Shown]) -> None:
    """A new query keeps the filters, but not what was said about the last photo."""
    st.session_state.update(photos=photos, box=None, add=[], drop=[], garment=None, page=1)


def pick(photo_id: str) -> None:
    show_photos([Shown(IndexedPhoto(photo_id))])


def change(**values: object) -> None:
    st.session_state.update({"page": 1} | values)
