"""`streamlit run app.py` opens ./index."""

from pathlib import Path

import streamlit as st

from retrieval.ui.guard import GUARD
from retrieval.ui.site import Site

site = Site(Path("index"))
app = st.App(site.show, routes=site.routes, middleware=GUARD)
