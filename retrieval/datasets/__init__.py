"""Data sets, recognised by their files. Nothing here imports torch."""

from collections.abc import Callable
from pathlib import Path

from retrieval.datasets.ccp import read_ccp
from retrieval.datasets.coco import read_coco
from retrieval.datasets.everyday import read_garment_boxes
from retrieval.datasets.examples import Dataset, Example
from retrieval.datasets.folders import read_garments, read_plain, read_unlabelled
from retrieval.datasets.paper import read_cfpd, read_fashionista
from retrieval.errors import OutfitError

__all__ = ["Dataset", "Example", "open_dataset"]

# Each reader is given the file by which its data set is known. The first that matches is used.
_READERS: dict[str, Callable[[Path], Dataset]] = {
    "label_list.mat": lambda file: read_ccp(file.parent),
    "fashionista*.mat": read_fashionista,
    "fashon_parsing_data.mat": read_cfpd,
    "boxes.csv": lambda file: read_garment_boxes(file.parent),
    "labels.csv": lambda file: read_garments(file.parent),
}


def open_dataset(folder: Path, *, labelled: bool = True) -> Dataset:
    """With `labelled` off, any other folder is read as photos without labels."""
    if not folder.is_dir():
        raise OutfitError(f"{folder} is not a folder. Name the folder that holds the data set.")
    folder = folder.resolve()
    # Other layouts have a labels.txt too, so it is not enough to tell a plain folder by.
    has_labels = (folder / "labels.txt").is_file()
    if has_labels and (folder / "masks").is_dir():
        return read_plain(folder)
    for marker, read in _READERS.items():
        if len(files := sorted(folder.glob(marker))) > 1:
            raise OutfitError(
                f"{folder} holds several data sets: {', '.join(file.name for file in files)}. "
                "Give each a folder of its own."
            )
        if files:
            return read(files[0])
    if coco := read_coco(folder):
        return coco
    if has_labels:
        return read_plain(folder)  # which says what is missing
    if labelled:
        raise OutfitError(
            f"{folder} is not a known data set: it has none of {', '.join(_READERS)}, and no COCO "
            "file. A plain one has images/, masks/ and labels.txt; see data/README.md."
        )
    return read_unlabelled(folder)
