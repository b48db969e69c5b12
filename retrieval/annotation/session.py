"""One run of `outfit annotate`: its photos, and the rules by which an edit is saved."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from retrieval.annotation.annotation_set import Annotation, AnnotationSet, Item
from retrieval.annotation.exchange import import_project, read_project
from retrieval.annotation.naming import find_photos, name_photos
from retrieval.annotation.prelabelling import starting_mask
from retrieval.annotation.protocol import Edit, Receipt, Sheet, painted, revision_of, runs_of
from retrieval.datasets.folders import read_labels
from retrieval.errors import OutfitError, UnknownPhotoError, UnreadablePhotoError
from retrieval.files import printable
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import read_picture
from retrieval.photos.thumbnails import as_jpeg, data_address, shrunk
from retrieval.taxonomy import palette

_SHOWN_SIDE = 2400  # a larger photo is shown at this size, under a mask of its own size
_CACHED_PHOTOS = 4


def open_set(
    photos: Path, out: Path, labels: Path | None, parser: Parser
) -> tuple[AnnotationSet, list[Item]]:
    """`photos` is a folder, a photo, or js-segment-annotator's JSON file."""
    if not photos.exists():
        raise OutfitError(f"{photos} does not exist. Name a folder of photos.")
    if photos.suffix.lower() == ".json" and photos.is_file():
        if labels:
            raise OutfitError(f"{photos} brings its own labels. Leave out --labels.")
        project = read_project(photos)
        annotations = AnnotationSet(out, project.labels, parser.labels)
        items = import_project(project, annotations)
    else:
        annotations = AnnotationSet(out, read_labels(labels) if labels else None, parser.labels)
        items = name_photos(find_photos(photos), annotations)
    if not items:
        raise OutfitError(f"There are no photos in {photos}. Check the path.")
    for item in items:  # a mask counts for nothing while its photo is missing from images/
        if annotations.mask_path(item.id).is_file():
            with suppress(UnreadablePhotoError):  # the page names it
                annotations.copy_photo(item)
    return annotations, items


@dataclass(frozen=True)
class _Photo:
    sha256: str
    size: tuple[int, int]
    jpeg: bytes


class Session:
    """It keeps nothing about a tab, so a restart loses nothing that an edit depends on."""

    def __init__(self, annotations: AnnotationSet, items: Sequence[Item], parser: Parser) -> None:
        self.annotations, self._parser = annotations, parser
        self._items = {printable(item.id): item for item in items}
        self._cached_photo = lru_cache(_CACHED_PHOTOS)(self._read_photo)
        self._cached_start = lru_cache(_CACHED_PHOTOS)(self._starting_mask)

    def photos(self) -> list[tuple[str, bool]]:
        """Each photo's name, and whether its mask is confirmed."""
        confirmed = self.annotations.is_confirmed
        return [(name, confirmed(item.id)) for name, item in self._items.items()]

    def sheet(self, name: str) -> Sheet:
        if (item := self._items.get(name)) is None:
            raise UnknownPhotoError(f"{name} is not among the photos that are open now.")
        photo, labels = self._photo(item), self.annotations.labels
        annotation = self._annotation(item, photo)
        return Sheet(
            sha256=photo.sha256,
            labels=labels,
            colors=palette(labels),
            size=photo.size,
            image=data_address(photo.jpeg),
            runs=runs_of(annotation.mask),
            revision=revision_of(annotation.mask),
            confirmed=annotation.confirmed,
        )

    def save(self, edit: Edit) -> Receipt:
        """Applies the edit at most once, and only to the very mask that it was made on."""
        item, labels = self._items.get(edit.photo), self.annotations.labels
        if item is None or edit.labels != labels:
            return Receipt("stale")
        if (photo := self._photo(item)).sha256 != edit.sha256:
            return Receipt("stale")
        with self.annotations.lock():
            before = self._annotation(item, photo)
            if edit.number <= before.last_edits.get(edit.tab, 0):
                return Receipt("repeated")
            if edit.revision != revision_of(before.mask):
                return Receipt("stale")
            others = {tab: n for tab, n in before.last_edits.items() if tab != edit.tab}
            after = Annotation(
                painted(before.mask, edit.runs, len(labels)),
                before.confirmed if edit.confirmed is None else edit.confirmed,
                others | {edit.tab: edit.number},
            )
            self.annotations.write(item, after)
        return Receipt("saved", revision_of(after.mask), after.confirmed)

    def _annotation(self, item: Item, photo: _Photo) -> Annotation:
        """The stored one, else the model's."""
        if (stored := self.annotations.read(item.id)) is None:
            return Annotation(self._cached_start(item, photo.sha256))
        path = self.annotations.mask_path(item.id)
        if not self.annotations.holds(item.id, photo.sha256):
            raise OutfitError(
                f"{item.photo} has changed since {path} was made for it. Start the annotator "
                "again, which gives it a mask of its own."
            )
        if stored.mask.shape[::-1] != photo.size:
            width, height = photo.size
            raise OutfitError(
                f"{path} is not {width}x{height} like its photo. Resize or delete it."
            )
        return stored

    def _photo(self, item: Item) -> _Photo:
        status = item.photo.stat()
        return self._cached_photo(item, (status.st_size, status.st_mtime_ns))

    def _read_photo(self, item: Item, _version: object) -> _Photo:
        picture = read_picture(item.photo, _SHOWN_SIDE // 2)
        return _Photo(picture.sha256, picture.size, as_jpeg(shrunk(picture.image, _SHOWN_SIDE), 92))

    def _starting_mask(self, item: Item, _version: object) -> np.ndarray:
        picture = read_picture(item.photo, self._parser.short_side)
        return starting_mask(self._parser, picture, self.annotations.labels)
