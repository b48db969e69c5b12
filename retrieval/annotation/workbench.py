"""Photos being annotated, and their masks in a plain data set folder."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import ExifTags, Image

from retrieval.datasets.folders import photos_by_id, read_labels, read_mask
from retrieval.errors import OutfitError, UnreadablePhotoError
from retrieval.files import sha256_of, write_atomically
from retrieval.parallel import map_in_order
from retrieval.parsing.mask_png import UNCONFIRMED, encode_mask, mask_notes
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import read_picture
from retrieval.photos.thumbnails import shrunk
from retrieval.photos.walk import walk_photos
from retrieval.progress import Progress
from retrieval.taxonomy import IGNORE, NOT_WORN, map_labels

WORKING_SIDE = 1200  # larger photos are painted at this size, and saved at their own

Run = tuple[int, int, int]  # first pixel, length and class, row by row at the working size


@dataclass(frozen=True)
class Item:
    id: str
    photo: Path
    doubt: float = 0.0  # the model's, from 0 to 1


class Workbench:
    """Edits arrive as changed pixels and go onto the stored mask, so two tabs add up."""

    def __init__(self, out: Path, labels: Sequence[str] | None, parser: Parser) -> None:
        self.out, self._parser = out, parser
        stored = read_labels(path) if (path := out / "labels.txt").exists() else ()
        self.labels = tuple(labels or stored or parser.labels)
        if self.labels[: len(stored)] != stored:
            raise OutfitError(
                f"{path} numbers its classes differently, so its masks would change meaning. "
                "Add new classes at the end, or choose another --out."
            )
        self._from_model = _translation(parser.labels, self.labels)
        self.working_photo = lru_cache(4)(self._working_photo)
        self._first_mask = lru_cache(4)(self._model_mask)
        self._confirmed: dict[tuple[Path, int], bool] = {}

    def items(self, photos: Sequence[Path]) -> list[Item]:
        """Each photo's id is its path without the extension, unless another photo has that."""
        images = self.out / "images"
        kept = photos_by_id(images) if images.is_dir() else {}
        items: dict[str, Item] = {}
        for source in photos:
            for photo in (Path(file.path) for file in walk_photos(source)):
                inside = photo.resolve().is_relative_to(images.resolve())
                if (
                    photo.resolve().is_relative_to((self.out / "masks").resolve())
                    or not photo.is_file()
                ):
                    continue
                root = images if inside else source if source.is_dir() else source.parent
                place = (
                    photo.resolve().relative_to(root.resolve())
                    if inside
                    else photo.relative_to(root)
                )
                name = place.with_suffix("").as_posix()
                if not inside and (name in items or not self._belongs(name, photo, kept)):
                    name = f"{name}-{sha256_of(photo)[:8]}"
                items.setdefault(name, Item(name, photo))
        if not items:
            raise OutfitError(
                f"There are no photos in {', '.join(map(str, photos))}. Check the path."
            )
        return list(items.values())

    def queue(self, items: Sequence[Item], progress: Progress) -> list[Item]:
        """Unconfirmed photos first, and of those the ones that the model is least sure of."""

        def judged(item: Item) -> Item | UnreadablePhotoError:
            try:
                if self.is_confirmed(item):
                    return replace(item, doubt=-1)
                heat = self._parser.parse(item.photo).heat.scores
            except UnreadablePhotoError as error:
                return error
            body = heat.argmax(axis=-1) > 0
            return replace(
                item, doubt=float(1 - np.exp(heat.max(axis=-1)[body]).mean()) if body.any() else 0
            )

        readable = []
        for result in progress.track(map_in_order(judged, items), "Parsing", len(items)):
            if isinstance(result, Item):
                readable.append(result)
            else:
                progress.note(f"Skipped {result}")
        if not readable:
            raise OutfitError("None of the photos can be read. Name a folder of JPEG or PNG files.")
        return sorted(readable, key=lambda item: -item.doubt)

    def mask_path(self, item: Item) -> Path:
        return self.out / "masks" / f"{item.id}.png"

    def is_confirmed(self, item: Item) -> bool:
        if not (path := self.mask_path(item)).exists():
            return False
        if (key := (path, path.stat().st_mtime_ns)) not in self._confirmed:
            self._confirmed[key] = mask_notes(path).get("Status") != UNCONFIRMED
        return self._confirmed[key]

    def mask(self, item: Item) -> np.ndarray:
        """At the upright photo's size: the stored mask, else the model's, else blank."""
        if not (path := self.mask_path(item)).exists():
            return self._first_mask(item).copy()
        mask, (_, size) = read_mask(path, self.labels), self.working_photo(item)
        if mask.shape[::-1] != size:
            raise OutfitError(
                f"{path} is not {size[0]}x{size[1]} like its photo. Resize or delete it."
            )
        return mask

    def working_runs(self, item: Item) -> list[Run]:
        size = self.working_photo(item)[0].size
        flat = np.asarray(
            Image.fromarray(self.mask(item)).resize(size, Image.Resampling.NEAREST)
        ).ravel()
        starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
        lengths = np.diff(np.append(starts, len(flat)))
        return list(zip(starts.tolist(), lengths.tolist(), flat[starts].tolist(), strict=True))

    def paint(self, item: Item, runs: Sequence[Run], *, confirm: bool) -> None:
        """Pixels outside `runs` keep their full-size detail."""
        image, size = self.working_photo(item)
        changes = np.full(image.width * image.height, -1, np.int32)
        for start, length, label in runs:
            if not (0 <= label < len(self.labels) or label == IGNORE):
                raise OutfitError(f"There is no class {label}. Reload the page.")
            changes[start : start + length] = label
        changes = np.asarray(
            Image.fromarray(changes.reshape(image.height, -1)).resize(
                size, Image.Resampling.NEAREST
            )
        )
        self.out.mkdir(parents=True, exist_ok=True)
        with FileLock(self.out / ".lock"):
            mask = np.where(changes < 0, self.mask(item), changes).astype(np.uint8)
            self.store(item, mask, confirmed=confirm or self.is_confirmed(item))

    def store(self, item: Item, mask: np.ndarray, *, confirmed: bool) -> None:
        """The mask is written last, so that it never stands without its photo and labels."""
        path, labels_file = self.mask_path(item), self.out / "labels.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        if not labels_file.exists() or len(read_labels(labels_file)) < len(self.labels):
            write_atomically(labels_file, "".join(f"{name}\n" for name in self.labels).encode())
        target = self.out / "images" / item.id
        target.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() and not any(
            other.stem == target.name for other in target.parent.iterdir()
        ):
            suffix, content = _upright_copy(item.photo)
            write_atomically(target.with_name(target.name + suffix), content)
        notes = {"Photo": sha256_of(item.photo)} | ({} if confirmed else {"Status": UNCONFIRMED})
        write_atomically(path, encode_mask(mask, self.labels, notes))

    def _belongs(self, name: str, photo: Path, kept: dict[str, Path]) -> bool:
        if name not in kept:
            return True
        noted = mask_notes(self.mask_path(Item(name, photo))).get("Photo")
        return sha256_of(photo) in (noted, sha256_of(kept[name]))

    def _working_photo(self, item: Item) -> tuple[Image.Image, tuple[int, int]]:
        picture = read_picture(item.photo, WORKING_SIDE)
        return shrunk(picture.image, WORKING_SIDE), picture.size

    def _model_mask(self, item: Item) -> np.ndarray:
        size = self.working_photo(item)[1]
        return np.asarray(self._from_model[self._parser.segment(item.photo).mask(size)])


def _translation(model_labels: Sequence[str], labels: Sequence[str]) -> np.ndarray:
    """The model's classes as the data set's. With no garment in common, all is background."""
    numbers = np.array([n or 0 for n in map_labels(model_labels, labels, finer=True)], np.uint8)
    return numbers if numbers[~np.isin(model_labels, NOT_WORN)].any() else np.zeros_like(numbers)


def _upright_copy(photo: Path) -> tuple[str, bytes]:
    """Other tools ignore EXIF or cannot read HEIC, so those photos are saved anew."""
    with Image.open(photo) as image:
        if (
            image.format in ("JPEG", "PNG")
            and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        ):
            return ".jpg" if image.format == "JPEG" else ".png", photo.read_bytes()
    file = io.BytesIO()
    read_picture(photo).image.save(file, "JPEG", quality=95)
    return ".jpg", file.getvalue()
