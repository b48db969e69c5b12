"""COCO-style instance masks, as ModaNet and Fashionpedia are published."""

import json
import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from retrieval.datasets.examples import Dataset, Example
from retrieval.errors import OutfitError
from retrieval.photos.reader import PIXEL_LIMIT
from retrieval.photos.walk import walk_photos
from retrieval.taxonomy import IGNORE

# Fashionpedia draws these over its garments, which they would otherwise replace.
_PARTS = ("garment parts", "closures", "decorations")

Shape = tuple[int, Any]  # a class number, and polygons or run lengths


def read_coco(folder: Path) -> Dataset | None:
    """Every JSON file with images, annotations and categories. Its name tells its split."""
    labels, parts, examples = ["background"], list[str](), list[Example]()
    for path in sorted([*folder.glob("*.json"), *folder.glob("annotations/*.json")]):
        try:
            content = json.loads(path.read_bytes())
            if isinstance(content, dict) and content.get("annotations") and "images" in content:
                examples += _examples(path, content, _photos_by_ending(folder), labels, parts)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise OutfitError(
                f"{path} is not in COCO's format ({error!r}). It needs images, categories, and "
                "annotations with a segmentation each; see data/README.md."
            ) from error
    if len(labels) > IGNORE:
        raise OutfitError(f"{folder} has more than {IGNORE} categories. Merge some of them.")
    return Dataset(folder.name, tuple(labels), tuple(examples), tuple(parts)) if examples else None


def _examples(
    path: Path,
    content: dict[str, Any],
    photos: dict[str, list[Path]],
    labels: list[str],
    parts: list[str],
) -> list[Example]:
    """Adds the file's categories to `labels`, or to the `parts` that are passed over."""
    numbers: dict[object, int | None] = {}
    for category in content["categories"]:
        name = re.split("[,/]", category["name"])[0].strip().lower()  # as in "shirt, blouse"
        part = category.get("supercategory") in _PARTS
        if name not in (names := parts if part else labels):
            names.append(name)
        numbers[category["id"]] = None if part else labels.index(name)
    shapes: dict[object, list[Shape]] = defaultdict(list)
    for entry in content["annotations"]:
        if entry["category_id"] not in numbers:
            raise OutfitError(
                f"{path}: image {entry['image_id']} has the class {entry['category_id']}, which "
                "is not among the categories. Add it to them."
            )
        if (number := numbers[entry["category_id"]]) is not None:
            shapes[entry["image_id"]].append((number, entry["segmentation"]))
    words = re.findall("(?<![a-z])(train|val|test)", path.stem.lower())
    examples = []
    for image in (image for image in content["images"] if image["id"] in shapes):
        name = image["file_name"].replace("\\", "/")
        if len(found := photos.get(name) or photos.get(Path(name).name, [])) != 1:
            raise OutfitError(
                f"{path} names {name}, but {len(found)} photos in the data set's folder are "
                "called so. Put exactly one there, or give its sub-folder in file_name."
            )
        size = (int(image["height"]), int(image["width"]))
        read_mask = partial(_painted, shapes[image["id"]], size, f"{path}: {name}")
        examples.append(Example(name, words[-1] if words else "train", found[0], read_mask))
    return examples


def _photos_by_ending(folder: Path) -> dict[str, list[Path]]:
    photos = defaultdict(list)
    for path in (Path(file.path) for file in walk_photos(folder)):
        parts = path.relative_to(folder).parts
        for start in range(len(parts)):
            photos["/".join(parts[start:])].append(path)
    return photos


def _painted(shapes: list[Shape], size: tuple[int, int], name: str) -> np.ndarray:
    """Smaller things lie on top, as a belt does on a dress."""
    from pycocotools import mask as coco_masks  # the annotator's base install does without it

    def as_runs(shape: Any) -> Any:
        if isinstance(shape, dict):
            if tuple(shape["size"]) != size:
                raise ValueError("its size is not the image's")
            packed = isinstance(shape["counts"], str)
            return shape if packed else coco_masks.frPyObjects(shape, *size)
        polygons = [points for points in shape if len(points) >= 6]
        return polygons and coco_masks.merge(coco_masks.frPyObjects(polygons, *size))

    try:
        if not 0 < size[0] * size[1] <= PIXEL_LIMIT:
            raise ValueError(f"it is {size[1]}x{size[0]}")
        runs = [(number, run) for number, shape in shapes if (run := as_runs(shape))]
        mask = np.zeros(size, np.uint8)
        for number, run in sorted(runs, key=lambda pair: -int(coco_masks.area(pair[1]))):
            mask[coco_masks.decode(run) > 0] = number
    except Exception as error:  # pycocotools raises the base class
        raise OutfitError(
            f"{name} has a segmentation that cannot be drawn ({error}). "
            "Give polygons, or run lengths at the image's width and height."
        ) from error
    return mask
