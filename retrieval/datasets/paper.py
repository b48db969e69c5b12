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
    truths = read_variable(path, "truths")
    tested = set(np.atleast_1d(read_variable(path, "test_index")).tolist())
    refined = not isinstance(truths[0]["annotation"], dict)
    names = read_variable(path, "labels") if refined else truths[0]["annotation"]["labels"]
    labels = tuple(str(name).strip().lower() for name in names)
    validation = set([n for n in range(1, len(truths) + 1) if n not in tested][9::10])

    def mask(number: int, annotation: Any) -> np.ndarray:
        png = annotation if refined else annotation["superpixel_map"]
        with Image.open(io.BytesIO(png.tobytes())) as image:
            rgb = np.asarray(image.convert("RGB")).astype(np.int32)
            numbers = np.asarray(image) if image.mode == "P" else rgb[..., 0]
        if not refined:  # both count from 1
            numbers = np.atleast_1d(annotation["superpixel_labels"])[rgb @ (1, 256, 65536) - 1] - 1
        return checked_numbers(numbers, labels, f"{path}, mask {number},")

    examples = (
        Example(
            f"{number:06d}",
            "test" if number in tested else "val" if number in validation else "train",
            truth["image"].tobytes(),
            partial(mask, number, truth["annotation"]),
        )
        for number, truth in enumerate(truths, 1)
    )
    return Dataset(path.parent.name, labels, tuple(examples))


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
        numbers = record["category_label"][()].ravel().astype(int)[superpixels] - 1
        return checked_numbers(numbers, labels, f"The mask of {photo}")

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
