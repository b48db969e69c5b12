"""js-segment-annotator's format: one JSON file, and PNGs that hold R + 256 G + 65536 B."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import quote, unquote

import numpy as np
from PIL import Image

from retrieval.annotation.annotation_set import Annotation, AnnotationSet, Item
from retrieval.annotation.naming import name_photos
from retrieval.datasets.folders import checked_labels, read_mask
from retrieval.errors import OutfitError
from retrieval.files import printable
from retrieval.photos.reader import read_picture
from retrieval.taxonomy import IGNORE


@dataclass(frozen=True)
class Project:
    labels: tuple[str, ...]
    names: dict[Path, str]  # by photo
    masks: dict[Path, Path]  # by photo, for those that have one


def read_project(path: Path) -> Project:
    """Addresses are relative to the tool's page, which lies beside the file or one folder up."""

    def located(address: str) -> Path | None:
        folders = (path.parent, path.absolute().parent.parent)
        places = (folder / unquote(address) for folder in folders)
        return next((place for place in places if address and place.is_file()), None)

    try:
        fields = json.loads(path.read_bytes())
        project = Project(checked_labels(fields["labels"], path), {}, {})
        mask_addresses = iter(fields.get("annotationURLs") or [])
        for address in fields["imageURLs"]:
            if (photo := located(address)) is None:
                raise OutfitError(
                    f"{path} names {address[:200]}, which is not a file here. Copy it there."
                )
            project.names[photo] = _name_in(address)
            if mask := located(next(mask_addresses, None) or ""):
                project.masks[photo] = mask
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise OutfitError(
            f"{path} is not js-segment-annotator's JSON ({error!r}). It needs labels and imageURLs."
        ) from error
    return project


def _name_in(address: str) -> str:
    """What follows images/, where the tool keeps its photos; else the stem. Never a way out."""
    place = PurePosixPath(unquote(address).replace("\\", "/")).with_suffix("")
    inner = place.parts[place.parts.index("images") + 1 :] if "images" in place.parts else ()
    return "/".join(inner if inner and ".." not in inner else [place.name])


def import_project(project: Project, annotations: AnnotationSet) -> list[Item]:
    """A mask that the set already has is kept."""
    items = name_photos(project.names, annotations)
    for item in items:
        source = project.masks.get(item.photo)
        if source and not annotations.mask_path(item.id).exists():
            mask = read_mask(source, project.labels)
            if mask.shape[::-1] != read_picture(item.photo, 32).size:
                raise OutfitError(f"{source} differs in size from {item.photo}. Resize it.")
            annotations.write(item, Annotation(mask, confirmed=True))
    return items


def export_project(annotations: AnnotationSet, file: IO[bytes]) -> None:
    """Writes a zip of the confirmed masks, to unpack beside the tool's page."""
    names = sorted(filter(annotations.is_confirmed, list(annotations.copies)))
    if not names:
        raise OutfitError(f"{annotations.folder} has no confirmed masks. Confirm one first.")
    photos, masks = [], []
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            photo = annotations.copies[name]
            photos.append(printable(f"data/images/{name}{photo.suffix}"))
            masks.append(printable(f"data/annotations/{name}.png"))
            archive.writestr(photos[-1], photo.read_bytes())
            numbers = read_mask(annotations.mask_path(name), annotations.labels)
            coded = np.zeros((*numbers.shape, 4), np.uint8)
            coded[..., 0], coded[..., 3] = np.where(numbers == IGNORE, 0, numbers), 255
            with archive.open(masks[-1], "w") as entry:
                Image.fromarray(coded).save(entry, "PNG")
        fields = {
            "labels": annotations.labels,
            "imageURLs": list(map(quote, photos)),
            "annotationURLs": list(map(quote, masks)),
        }
        archive.writestr("data/example.json", json.dumps(fields, indent=1))
