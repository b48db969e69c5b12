"""Clothing Co-Parsing (Yang, Luo and Lin, CVPR 2014), as published."""

from functools import partial
from pathlib import Path

import numpy as np

from retrieval.datasets.examples import Dataset, Example
from retrieval.datasets.folders import photos_by_id, read_splits
from retrieval.datasets.matlab import read_variable
from retrieval.photos.box import Box
from retrieval.taxonomy import CLASSES

_USUAL_BOX = Box(0.24, 0.05, 0.72, 0.96)  # every person stands in the middle, full length


def read_ccp(folder: Path) -> Dataset:
    labels = tuple(map(str, read_variable(folder / "label_list.mat", "label_list")))
    splits = read_splits(Path(__file__).with_name("ccp_splits.csv"))
    examples = []
    for name, photo in photos_by_id(folder / "photos").items():
        split = splits.get(name, "")
        mask_file = folder / "annotations" / "pixel-level" / f"{name}.mat"
        tag_file = folder / "annotations" / "image-level" / f"{name}.mat"
        if mask_file.is_file():
            read_mask = partial(read_variable, mask_file, "groundtruth")
            examples.append(Example(name, split, photo, read_mask))
        elif tag_file.is_file():
            tags = np.zeros(len(labels), np.float32)
            tags[read_variable(tag_file, "tags")] = 1
            tags[0] = 1  # two photos' tags leave out the background
            examples.append(Example(name, split, photo, tags=tags, box=_USUAL_BOX))
    return Dataset(folder.name, labels, tuple(examples)).relabelled(CLASSES)
