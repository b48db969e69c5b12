"""The plain data set folder that the annotator writes: images/, masks/ and labels.txt."""

import io
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
from filelock import FileLock
from PIL import ExifTags, Image

from retrieval.datasets.folders import photos_by_id, read_labels, read_mask
from retrieval.errors import OutfitError
from retrieval.files import sha256_of, write_atomically
from retrieval.parsing.mask_png import UNCONFIRMED, encode_mask, mask_notes
from retrieval.photos.reader import read_picture

_REMEMBERED_TABS = 20


@dataclass(frozen=True)
class Item:
    id: str  # its path in images/ and masks/, without the extension
    photo: Path


@dataclass(frozen=True)
class Annotation:
    """A mask file's content. All of it is replaced in one step."""

    mask: np.ndarray  # (H, W) uint8 at the upright photo's size
    confirmed: bool = False
    last_edits: dict[str, int] = field(default_factory=dict)  # by tab, the latest tab last


class AnnotationSet:
    def __init__(self, folder: Path, labels: Sequence[str] | None, default: Sequence[str]) -> None:
        """The classes are `labels`, else those in the folder, else `default`."""
        self.folder, self.images, self.masks = folder, folder / "images", folder / "masks"
        if folder.exists() and not folder.is_dir():
            raise OutfitError(f"{folder} is a file. Name a folder with --out.")
        self.labels = tuple(labels or self._stored_labels() or default)
        self._check_labels()
        self.copies = photos_by_id(self.images) if self.images.is_dir() else {}

    def lock(self) -> FileLock:
        """Held from reading a mask to writing it, against other tabs and other processes."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock")

    def mask_path(self, item_id: str) -> Path:
        return self.masks / f"{item_id}.png"

    def is_confirmed(self, item_id: str) -> bool:
        path = self.mask_path(item_id)
        return path.is_file() and mask_notes(path).get("Status") != UNCONFIRMED

    def is_used(self, item_id: str) -> bool:
        return item_id in self.copies or self.mask_path(item_id).is_file()

    def holds(self, item_id: str, sha256: str) -> bool:
        """Whether what is stored under this id is the photo with this hash."""
        path, copy = self.mask_path(item_id), self.copies.get(item_id)
        noted = mask_notes(path).get("Photo")
        if copy is None or not copy.is_file():  # another tool's mask goes by its name alone
            return path.is_file() and noted in (sha256, None)
        return noted == sha256 or sha256_of(copy) == sha256

    def read(self, item_id: str) -> Annotation | None:
        if not (path := self.mask_path(item_id)).is_file():
            return None
        last_edits: dict[str, int] = {}
        with suppress(KeyError, msgspec.DecodeError):  # other tools' masks have no such note
            last_edits = msgspec.json.decode(mask_notes(path)["Edits"], type=dict[str, int])
        return Annotation(read_mask(path, self.labels), self.is_confirmed(item_id), last_edits)

    def write(self, item: Item, annotation: Annotation) -> None:
        """The mask is written last, so that it never stands without its photo and labels."""
        path = self.mask_path(item.id)
        path.parent.mkdir(parents=True, exist_ok=True)
        if self._check_labels() != self.labels:
            lines = "".join(f"{name}\n" for name in self.labels)
            write_atomically(self.folder / "labels.txt", lines.encode())
        self.copy_photo(item)
        # The first hash stays: it is the original's, where the copy had to be saved anew.
        notes = {"Photo": mask_notes(path).get("Photo") or sha256_of(item.photo)}
        if not annotation.confirmed:
            notes["Status"] = UNCONFIRMED
        if latest := list(annotation.last_edits.items())[-_REMEMBERED_TABS:]:
            notes["Edits"] = json.dumps(dict(latest))
        write_atomically(path, encode_mask(annotation.mask, self.labels, notes))

    def copy_photo(self, item: Item) -> None:
        if item.id not in self.copies or not self.copies[item.id].is_file():
            suffix, content = _upright_copy(item.photo)
            copy = self.images / f"{item.id}{suffix}"
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not copy.exists():
                write_atomically(copy, content)
            elif copy.read_bytes() != content:
                raise OutfitError(f"{copy} is another photo by now. Start the annotator again.")
            self.copies[item.id] = copy

    def _stored_labels(self) -> tuple[str, ...]:
        return read_labels(path) if (path := self.folder / "labels.txt").exists() else ()

    def _check_labels(self) -> tuple[str, ...]:
        """The stored ones, which another process may have written since we started."""
        stored = self._stored_labels()
        if self.labels[: len(stored)] != stored:
            raise OutfitError(
                f"{self.folder / 'labels.txt'} numbers its classes differently, so its masks would "
                "change meaning. Add new classes at the end, or choose another --out."
            )
        return stored


def _upright_copy(photo: Path) -> tuple[str, bytes]:
    """Other tools ignore EXIF and sidecars or cannot read HEIC, so those photos are saved anew."""
    content = photo.read_bytes()
    with suppress(OSError), Image.open(io.BytesIO(content), formats=["JPEG", "PNG"]) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
        if not turned and read_picture(content, 32).image == read_picture(photo, 32).image:
            return ".png" if image.format == "PNG" else ".jpg", content
    file = io.BytesIO()
    read_picture(photo).image.save(file, "JPEG", quality=95)
    return ".jpg", file.getvalue()
