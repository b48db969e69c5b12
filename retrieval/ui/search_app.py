"""The script that `outfit app` hands to Streamlit."""

import sys
from pathlib import Path

from retrieval.ui.site import show

show(Path(sys.argv[1]))
