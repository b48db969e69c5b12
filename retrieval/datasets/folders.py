"""Plain folders: images with masks, single garments with their types, or photos alone."""

from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from retrieval.datasets.examples import SPLITS, UNCONFIRMED_SPLIT, Dataset, Example
from retrieval.errors import OutfitError
from retrieval.parsing.mask_png import UNCONFIRMED, mask_notes
from retrieval.photos.walk import walk_photos
from retrieval.tables import read_columns
from retrieval.taxonomy import CLASSES, IGNORE, MERGED_INTO, palette

_EITHER = {"longsleeve": ("top", "sweater"), "outwear": ("coat", "jacket")}
_SPLIT_NAMES = {name: name for name in (*SPLITS, "")} | {
    "training": "train", "valid": "val", "validation": "val", "testing": "test",
}  # fmt: skip


def read_plain(folder: Path) -> Dataset:
    """images/, masks/ with the same stems, labels.txt and optionally splits.csv."""
    labels = read_labels(folder / "labels.txt")
    splits = read_splits(path) if (path := folder / "splits.csv").is_file() else None
    masks = photos_by_id(folder / "masks")

    def split_of(name: str, photo: Path) -> str:
        number = name.lstrip("0") or "0"  # as a spreadsheet saves 0017
        ids = [name, photo.name, *([number] if name.isdigit() and number not in masks else [])]
        split = "train" if splits is None else next((splits[n] for n in ids if n in splits), "")
        if mask_notes(masks[name]).get("Status") == UNCONFIRMED:
            return UNCONFIRMED_SPLIT if split == "train" else ""
        return split

    examples = (
        Example(name, split_of(name, photo), photo, partial(read_mask, masks[name], labels))
        for name, photo in photos_by_id(folder / "images").items()
        if name in masks
    )
    return Dataset(folder.name, labels, tuple(examples))


def read_garments(folder: Path) -> Dataset:
    """images/ of one garment each, and labels.csv with the columns image and label."""
    photos, examples, unmapped = photos_by_id(folder / "images"), [], set()
    for name, label in read_columns(folder / "labels.csv", "image", "label"):
        tags = np.zeros(len(CLASSES), np.float32)
        tags[0] = 1
        if (kind := label.strip().lower()) in _EITHER:
            tags[[CLASSES.index(option) for option in _EITHER[kind]]] = np.nan
        elif kind in MERGED_INTO:
            tags[CLASSES.index(MERGED_INTO[kind])] = 1
        else:
            unmapped.add(kind or "(empty)")  # such as "Not sure" and "Other"
            continue
        if photo := photos.get(name, photos.get(Path(name).stem)):
            examples.append(Example(name, "train", photo, tags=tags, lone=True))
    return Dataset(folder.name, CLASSES, tuple(examples), tuple(sorted(unmapped)))


def read_unlabelled(folder: Path) -> Dataset:
    paths = (Path(file.path) for file in walk_photos(folder))
    examples = (Example(path.relative_to(folder).as_posix(), "train", path) for path in paths)
    return Dataset(folder.name, CLASSES, tuple(examples))


def photos_by_id(folder: Path) -> dict[str, Path]:
    """A photo's id is its path under the folder, without the extension."""
    if not folder.is_dir():
        raise OutfitError(f"{folder} is missing. See data/README.md for each data set's layout.")
    photos: dict[str, Path] = {}
    for file in walk_photos(folder):
        path = Path(file.path)
        name = path.relative_to(folder).with_suffix("").as_posix()
        if photos.setdefault(name, path) != path:
            raise OutfitError(f"{path} and {photos[name]} share the name '{name}'. Rename one.")
    return photos


def read_labels(path: Path) -> tuple[str, ...]:
    """One name a line, in the order of the class numbers; the first is the background."""
    try:
        return checked_labels(path.read_text("utf-8-sig").strip().splitlines(), path)
    except (OSError, UnicodeDecodeError) as error:
        raise OutfitError(f"{path} cannot be read ({error}). Save it as UTF-8 text.") from error


def checked_labels(given: list[str], path: Path) -> tuple[str, ...]:
    names = [" ".join(name.splitlines()).strip().lower() for name in given]
    if not 2 <= len(names) <= IGNORE or "" in names or len(set(names)) < len(names):
        raise OutfitError(
            f"{path} must name from 2 to {IGNORE} different classes, one a line with no empty "
            "line between them, the background first."
        )
    return tuple(names)


def read_splits(path: Path) -> dict[str, str]:
    splits = {}
    for name, split in read_columns(path, "id", "split"):
        if split.lower() not in _SPLIT_NAMES:
            raise OutfitError(f"{path}: {name} has the split '{split}'. Use train, val or test.")
        splits[name] = _SPLIT_NAMES[split.lower()]
    return splits


def read_mask(path: Path, labels: tuple[str, ...]) -> np.ndarray:
    """Class numbers from a grey, palette or RGB-coded picture, as (H, W) uint8."""
    try:
        with Image.open(path) as image:
            numbers = _class_numbers(image, labels)
    except (OSError, SyntaxError) as error:
        raise OutfitError(f"{path} cannot be read ({error}). Save it as a PNG.") from error
    return checked_numbers(numbers, labels, str(path))


def checked_numbers(numbers: np.ndarray, labels: tuple[str, ...], name: str) -> np.ndarray:
    if (unknown := numbers[((numbers < 0) | (numbers >= len(labels))) & (numbers != IGNORE)]).size:
        raise OutfitError(
            f"{name} holds the class {unknown[0]}, but the labels run from 0 to {len(labels) - 1}. "
            f"Add it to the labels, or paint it {IGNORE} to ignore it."
        )
    return numbers.astype(np.uint8)


def _class_numbers(image: Image.Image, labels: tuple[str, ...]) -> np.ndarray:
    if image.mode == "P":
        return _palette_numbers(image, len(labels))
    if image.mode not in ("RGB", "RGBA"):
        return np.asarray(image.getchannel(0) if image.mode == "LA" else image).astype(np.int32)
    codes = _color_codes(np.asarray(image.convert("RGB")))
    if codes.max() <= IGNORE:
        return codes
    drawn = {r + 256 * g + 65536 * b: n for n, (r, g, b) in enumerate(palette(labels))}
    found, places = np.unique(codes, return_inverse=True)
    if all(code in drawn for code in found):
        return np.asarray(np.array([drawn[code] for code in found])[places].reshape(codes.shape))
    return codes


def _palette_numbers(image: Image.Image, classes: int) -> np.ndarray:
    """The indices, unless a PNG optimiser has renumbered a grey or coded mask into a palette."""
    indices, used = np.asarray(image), np.flatnonzero(image.histogram())
    colors = np.frombuffer(bytes(image.getpalette() or ()).ljust(768, b"\0"), np.uint8)
    codes = _color_codes(colors.reshape(256, 3)[used])
    scored = codes[codes != IGNORE]
    if not scored.any() or scored.max() >= classes:
        return indices
    lookup = np.zeros(256, np.uint8)
    lookup[used] = codes
    return np.asarray(lookup[indices])


def _color_codes(rgb: np.ndarray) -> np.ndarray:
    """The grey levels if all is grey, else R + 256 G + 65536 B."""
    if (rgb == rgb[..., :1]).all():
        return rgb[..., 0]
    return np.asarray(rgb @ np.array([1, 256, 65536], np.int32))
