"""What an index consists of at one commit. index/README.md describes the format."""

import os
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

INDEX_FORMAT = 2

SourceKind = Literal["folder", "feed", "bucket"]


class _Entry(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class StoredFile(_Entry, frozen=True):
    name: str
    size: int
    crc32: int


class Part(_Entry, frozen=True):
    """A segment's rows of one table."""

    file: StoredFile
    rows: int | None  # None if only the file can tell


class Segment(_Entry, frozen=True):
    """Some photos with all their people, garments and tags."""

    tables: dict[str, Part]
    attributes: str | None  # the fingerprint of the attribute model that saw these photos

    @property
    def files(self) -> list[StoredFile]:
        return list(dict.fromkeys(part.file for part in self.tables.values()))


class VectorFile(_Entry, frozen=True):
    """Vectors in the order of their row numbers, all of which lie within these bounds."""

    file: StoredFile
    rows: int
    from_row: int
    below_row: int


class FaissFiles(_Entry, frozen=True):
    files: list[StoredFile]
    below_row: int  # later rows are searched from Parquet
    rows: int
    probes: int | None = None  # None when the search is exact
    recall: float = 1.0


class Space(_Entry, frozen=True):
    """Vectors for the rows of one table."""

    table: Annotated[str, Meta(pattern="^(photos|people|garments)$")]
    dims: int
    fingerprint: str  # of the weights that made them, and no others
    vectors: tuple[VectorFile, ...] = ()
    faiss: FaissFiles | None = None


class FeedState(_Entry, frozen=True):
    """A feed's file as it was last read, and the columns that were named with it."""

    sha256: str
    key: str | None
    product: str | None


class Source(_Entry, frozen=True):
    number: int  # what its photos' rows refer to; never used again
    path: str
    whole: bool  # False when only single photos of this folder were named
    kind: SourceKind = "folder"
    anchor_file: tuple[str, int] | None = None  # a photo's path and size, to know the folder again
    feed: FeedState | None = None


class StoredModel(_Entry, frozen=True):
    name: str
    fingerprint: str  # of all its files
    folder: str  # empty for a built-in model without weights
    labels: list[str]
    tags: dict[str, list[str]] = {}


class StoredCatalogue(_Entry, frozen=True):
    """The user's table. Only the catalogue package knows what its parts mean."""

    tables: dict[str, StoredFile]
    settings: dict[str, str]
    links: StoredFile  # between the tables and the photos
    linked_at: int  # the manifest's `revision` when `links` was computed


class Manifest(_Entry, frozen=True):
    token: str  # in the name of every file that this index made
    home: str  # where the index lay when it was last written
    model: StoredModel
    spaces: dict[str, Space]
    networks: dict[str, str] = {}  # hub repository to SHA-256
    sources: list[Source] = []
    segments: list[Segment] = []
    skipped: StoredFile | None = None
    places: StoredFile | None = None  # what sync remembers of folders and single photos
    catalogue: StoredCatalogue | None = None
    attributes: StoredModel | None = None
    next_rows: dict[str, int] = {}  # by table
    next_source: int = 0
    revision: int = 0  # rises whenever rows come or go
    removed: list[str] = []  # paths taken out while a move to another model is unfinished

    @property
    def attribute_fingerprint(self) -> str | None:
        return self.attributes.fingerprint if self.attributes else None

    def row_files(self) -> list[StoredFile]:
        """The files that hold what the models computed, and so cannot be derived."""
        files = [file for segment in self.segments for file in segment.files]
        files += [part.file for space in self.spaces.values() for part in space.vectors]
        return list(dict.fromkeys(files))

    def files(self) -> list[StoredFile]:
        files = self.row_files()
        files += [f for space in self.spaces.values() if space.faiss for f in space.faiss.files]
        files += filter(None, (self.skipped, self.places))
        files += [*self.catalogue.tables.values(), self.catalogue.links] if self.catalogue else []
        return files

    def model_folders(self) -> list[str]:
        return [model.folder for model in (self.model, self.attributes) if model and model.folder]

    def file_names(self) -> set[str]:
        return {*(file.name for file in self.files()), *self.model_folders()}

    def located(self, folder: Path) -> Manifest:
        """For the index as it lies now: a source that moved along with it is followed."""
        if (here := str(folder.resolve())) == self.home:
            return self
        sources = [_followed(source, self.home, here) for source in self.sources]
        return replace(self, home=here, sources=sources)


def _followed(source: Source, old_home: str, new_home: str) -> Source:
    if source.anchor_file is None:
        return source
    name, size = source.anchor_file
    try:
        beside = os.path.normpath(os.path.join(new_home, os.path.relpath(source.path, old_home)))
        return replace(source, path=beside) if Path(beside, name).stat().st_size == size else source
    except OSError, ValueError:  # not there, or on another drive
        return source
