"""`streamlit run app.py` opens ./index."""

from pathlib import Path

import streamlit as st

from retrieval.ui.guard import GUARD
from retrieval.ui.site import show


def main() -> None:
    show(Path("index"))


app = st.App(main, middleware=GUARD)
