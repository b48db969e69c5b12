"""The data set that `outfit annotate` writes. Its page is in retrieval/ui."""
