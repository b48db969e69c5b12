"""`streamlit run app.py` opens ./index."""

from pathlib import Path

from retrieval.ui.site import show

show(Path("index"))
