"""Streamlit's side of the page: its frame, and the component that shows the rendered HTML."""

import time
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

_STATIC = Path(__file__).with_name("static")
_STARTED = time.time() - time.monotonic()  # so that stamps also rise across a restart


def set_up_page(title: str) -> None:
    st.set_page_config(page_title=title, page_icon=str(_STATIC / "icon.svg"), layout="wide")
    st.html(_STATIC / "frame.css")


def stamp() -> dict[str, float]:
    """A rising number, by which `latestOnly` in shared.js drops late updates."""
    return {"stamp": _STARTED + time.monotonic()}


def mount(name: str, data: dict[str, Any]) -> None:
    """Show static/<name>.js. Data with no stamp is stamped now."""
    component = st.components.v2.component(name, js=source(name, "js"), css=source(name, "css"))
    component(key=name, data=stamp() | data)


@cache
def source(name: str, kind: str) -> str:
    """A component spans name.js and every name-*.js, and likewise for its styles."""
    patterns = (f"shared.{kind}", f"{name}.{kind}", f"{name}-*.{kind}")
    paths = (path for pattern in patterns for path in sorted(_STATIC.glob(pattern)))
    return "\n".join(path.read_text("utf-8") for path in paths)
