"""js-segment-annotator's format: one JSON file, and PNGs that hold R + 256 G + 65536 B."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np
from PIL import Image

from retrieval.annotation.workbench import Item, Workbench
from retrieval.datasets.folders import photos_by_id, read_mask
from retrieval.errors import OutfitError
from retrieval.files import printable
from retrieval.taxonomy import IGNORE


@dataclass(frozen=True)
class Project:
    labels: tuple[str, ...]
    annotations: dict[Path, Path | None]  # by photo


def read_project(path: Path) -> Project:
    """Addresses are relative to the tool's page, which lies beside the file or one folder up."""

    def located(address: str) -> Path | None:
        places = (folder / unquote(address) for folder in (path.parent, path.absolute().parents[1]))
        return next((place for place in places if address and place.is_file()), None)

    try:
        fields = json.loads(path.read_bytes())
        labels = tuple(name.strip().lower() for name in fields["labels"])
        masks = iter(fields.get("annotationURLs") or [])
        annotations = {}
        for address in fields["imageURLs"]:
            if (photo := located(address)) is None:
                raise OutfitError(
                    f"{path} names {address[:200]}, which is not a file here. Copy it there."
                )
            annotations[photo] = located(next(masks, None) or "")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise OutfitError(
            f"{path} is not js-segment-annotator's JSON ({error!r}). It needs labels and imageURLs."
        ) from error
    return Project(labels, annotations)


def import_project(project: Project, bench: Workbench) -> list[Item]:
    """A mask that the data set already has is kept."""
    items = bench.items(list(project.annotations))
    for item in items:
        if (source := project.annotations[item.photo]) and not bench.mask_path(item).exists():
            mask = read_mask(source, project.labels)
            if mask.shape[::-1] != bench.working_photo(item)[1]:
                raise OutfitError(f"{source} differs in size from {item.photo}. Resize it.")
            bench.store(item, mask, confirmed=True)
    return items


def export_project(bench: Workbench) -> bytes:
    """A zip of the confirmed masks, to unpack beside the tool's page."""
    images = bench.out / "images"
    items = [
        Item(name, photo)
        for name, photo in (photos_by_id(images) if images.is_dir() else {}).items()
    ]
    if not (items := list(filter(bench.is_confirmed, items))):
        raise OutfitError(f"{bench.out} has no confirmed masks to export. Confirm one first.")
    file, photos, masks = io.BytesIO(), [], []
    with zipfile.ZipFile(file, "w") as archive:
        for item in items:
            photos.append(printable(f"data/images/{item.id}{item.photo.suffix}"))
            masks.append(printable(f"data/annotations/{item.id}.png"))
            archive.writestr(photos[-1], item.photo.read_bytes())
            numbers = bench.mask(item)
            coded = np.zeros((*numbers.shape, 4), np.uint8)
            coded[..., 0], coded[..., 3] = np.where(numbers == IGNORE, 0, numbers), 255
            with archive.open(masks[-1], "w") as entry:
                Image.fromarray(coded).save(entry, "PNG")
        addresses = {
            "imageURLs": list(map(quote, photos)),
            "annotationURLs": list(map(quote, masks)),
        }
        archive.writestr(
            "data/example.json", json.dumps({"labels": bench.labels, **addresses}, indent=1)
        )
    return file.getvalue()
