"""The script that `outfit app` hands to Streamlit."""

import sys
from pathlib import Path

import streamlit as st

from retrieval.ui.guard import GUARD
from retrieval.ui.site import Site

site = Site(Path(sys.argv[1]))
app = st.App(site.show, routes=site.routes, middleware=GUARD)
