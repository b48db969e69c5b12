"""The script that `outfit annotate` hands to Streamlit."""

import sys
from pathlib import Path

from retrieval.annotation.session import open_workbench, queue_of
from retrieval.progress import SILENT
from retrieval.ui.annotate_page import show

photos, out, labels, model = sys.argv[1:]
bench, items = open_workbench(Path(photos), Path(out), Path(labels) if labels else None, model)
show(bench, queue_of(bench, items, SILENT))
