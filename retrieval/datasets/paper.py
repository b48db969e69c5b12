"""The paper's three data sets as they are distributed, with its splits."""

import io
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from retrieval.datasets.examples import Dataset, Example
from retrieval.datasets.folders import checked_numbers
from retrieval.datasets.matlab import read_variable
from retrieval.errors import OutfitError, needs_extra

_CFPD_TRAIN, _CFPD_TEST = 2092, 2628  # the last of each, by position; the rest are validation


def read_fashionista(path: Path) -> Dataset:
    """Version 0.2 labels superpixels. Refined Fashionista has a mask for each photo."""
    truths = np.atleast_1d(read_variable(path, "truths"))
    tested = set(np.atleast_1d(read_variable(path, "test_index")).tolist())
    try:
        photos = [truth["image"].tobytes() for truth in truths]
        annotations = [truth["annotation"] for truth in truths]
        refined = not isinstance(annotations[0], dict)
        names = read_variable(path, "labels") if refined else annotations[0]["labels"]
    except (LookupError, TypeError, AttributeError) as error:
        raise OutfitError(
            f"{path} is not Fashionista's file: its truths lack an image or an annotation "
            f"({error!r}). Fetch it again."
        ) from error
    labels = tuple(str(name).strip().lower() for name in names)
    validation = set([n for n in range(1, len(truths) + 1) if n not in tested][9::10])

    def mask(number: int) -> np.ndarray:
        annotation, name = annotations[number - 1], f"{path}, mask {number},"
        try:
            numbers = _channels(annotation)[..., 0] if refined else _by_superpixel(annotation)
        except (OSError, LookupError, ValueError, AttributeError) as error:
            raise OutfitError(f"{name} cannot be read ({error}). Fetch it again.") from error
        return checked_numbers(numbers, labels, name)

    examples = (
        Example(
            f"{number:06d}",
            "test" if number in tested else "val" if number in validation else "train",
            photo,
            partial(mask, number),
        )
        for number, photo in enumerate(photos, 1)
    )
    return Dataset(path.parent.name, labels, tuple(examples))


def _channels(png: np.ndarray) -> np.ndarray:
    """(H, W, channels) as stored: 16-bit values whole, and a palette's indices."""
    with Image.open(io.BytesIO(png.tobytes())) as image:
        return np.atleast_3d(np.asarray(image)).astype(np.int32)


def _by_superpixel(annotation: dict[str, Any]) -> np.ndarray:
    """Superpixels and their classes both count from 1. A map in colour holds R + 256 G + ..."""
    channels = _channels(annotation["superpixel_map"])[..., :3]
    coded = channels.shape[-1] == 3 and (channels != channels[..., :1]).any()
    superpixels = channels @ (1, 256, 65536) if coded else channels[..., 0]
    classes = np.atleast_1d(annotation["superpixel_labels"]).astype(np.int32)
    if not 1 <= superpixels.min() <= superpixels.max() <= len(classes):
        raise ValueError(f"its superpixels are not numbered from 1 to {len(classes)}")
    return np.asarray(classes[superpixels - 1] - 1)


def read_cfpd(path: Path) -> Dataset:
    """MATLAB 7.3 is HDF5: cells and structs are references, and arrays are transposed."""
    with needs_extra("train"):
        import h5py
    try:
        file = h5py.File(path)  # stays open for the masks
        names = file["all_category_name"][()].ravel()
        stored = file["fashion_dataset"]
        if isinstance(stored, h5py.Group):  # an array of structs, rather than a cell of them
            fields = {name: stored[name][()].ravel() for name in stored}
            count = len(fields["img_name"])
            records = [{name: file[refs[n]] for name, refs in fields.items()} for n in range(count)]
        else:
            records = [file[reference] for reference in stored[()].ravel()]
        labels = tuple(_text(file[name]).lower() for name in names)
        photos = [path.parent / "image" / _text(record["img_name"]) for record in records]
    except (OSError, KeyError, ValueError) as error:
        raise OutfitError(f"{path} is not CFPD's label file ({error}). Fetch it again.") from error

    def mask(record: Any, photo: Path) -> np.ndarray:
        superpixels = record["segmentation"][()].T.astype(int)
        classes = record["category_label"][()].ravel().astype(int)
        if superpixels.max() >= len(classes):
            raise OutfitError(f"{path} leaves superpixels of {photo} unlabelled. Fetch it again.")
        return checked_numbers(classes[superpixels] - 1, labels, f"The mask of {photo}")

    examples = (
        Example(
            photo.stem,
            "train" if number <= _CFPD_TRAIN else "test" if number <= _CFPD_TEST else "val",
            photo,
            partial(mask, record, photo),
        )
        for number, (record, photo) in enumerate(zip(records, photos, strict=True), 1)
    )
    return Dataset(path.parent.name, labels, tuple(examples))


def _text(characters: Any) -> str:
    return "".join(map(chr, characters[()].ravel()))
