"""Data sets, recognised by their files. Nothing here imports torch."""

from pathlib import Path

from retrieval.errors import OutfitError
from retrieval.training.datasets.ccp import read_ccp
from retrieval.training.datasets.examples import Dataset, Example
from retrieval.training.datasets.folders import read_garments, read_plain, read_unlabelled

__all__ = ["Dataset", "Example", "open_dataset"]

_READERS = {"label_list.mat": read_ccp, "labels.txt": read_plain, "labels.csv": read_garments}


def open_dataset(folder: Path, *, labelled: bool = True) -> Dataset:
    """With `labelled` off, any other folder is read as photos without labels."""
    if not folder.is_dir():
        raise OutfitError(f"{folder} is not a folder. Name the folder that holds the data set.")
    folder = folder.resolve()
    for marker, read in _READERS.items():
        if any(folder.glob(marker)):
            return read(folder)
    if labelled:
        raise OutfitError(
            f"{folder} is not a known data set: it has none of {', '.join(_READERS)}. "
            "A plain one has images/, masks/ and labels.txt; see data/README.md."
        )
    return read_unlabelled(folder)
