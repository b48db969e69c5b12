"""The data set that `outfit annotate` writes, and how edits reach it. Its page is in ui/."""
