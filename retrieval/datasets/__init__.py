"""Data sets, recognised by their files. Nothing here imports torch."""

from collections.abc import Callable
from pathlib import Path

from retrieval.datasets.ccp import read_ccp
from retrieval.datasets.coco import read_coco
from retrieval.datasets.examples import Dataset, Example
from retrieval.datasets.folders import read_garments, read_plain, read_unlabelled
from retrieval.datasets.paper import read_cfpd, read_fashionista
from retrieval.errors import OutfitError

__all__ = ["Dataset", "Example", "open_dataset"]

# Each reader is given the file by which its data set is known.
_READERS: dict[str, Callable[[Path], Dataset]] = {
    "label_list.mat": lambda file: read_ccp(file.parent),
    "labels.txt": lambda file: read_plain(file.parent),
    "labels.csv": lambda file: read_garments(file.parent),
    "fashionista*.mat": read_fashionista,
    "fashon_parsing_data.mat": read_cfpd,
}


def open_dataset(folder: Path, *, labelled: bool = True) -> Dataset:
    """With `labelled` off, any other folder is read as photos without labels."""
    if not folder.is_dir():
        raise OutfitError(f"{folder} is not a folder. Name the folder that holds the data set.")
    folder = folder.resolve()
    for marker, read in _READERS.items():
        if files := sorted(folder.glob(marker)):
            return read(files[-1])
    if coco := read_coco(folder):
        return coco
    if labelled:
        raise OutfitError(
            f"{folder} is not a known data set: it has none of {', '.join(_READERS)}, "
            "and no COCO file. A plain one has images/, masks/ and labels.txt; see data/README.md."
        )
    return read_unlabelled(folder)
