"""The one file that says which other files make up the index. index/README.md has the format."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from retrieval.errors import NoIndexError, OutfitError

INDEX_FORMAT = 1
KIND = "outfit-search index"
MANIFEST_FILE = "manifest.json"
NEXT_MANIFEST_FILE = "manifest.next.json"  # an unfinished move to another model


@dataclass(frozen=True)
class StoredFile:
    name: str
    size: int
    crc32: int


@dataclass(frozen=True)
class Segment:
    file: StoredFile
    rows: int
    spaces: list[str] = field(hash=False)
    attributes: str | None = None  # the fingerprint of the attribute model that saw these rows


@dataclass(frozen=True)
class VectorFiles:
    files: list[StoredFile] = field(hash=False)
    below_row: int  # later rows are searched from their segments
    rows: int
    probes: int | None = None  # None when the search is exact
    recall: float = 1.0


@dataclass(frozen=True)
class Space:
    table: str  # whose rows have these vectors
    dims: int
    fingerprint: str  # of the weights that made them


@dataclass(frozen=True)
class Source:
    path: str
    whole: bool  # False when only single photos of this folder were named
    witness: tuple[str, int] | None = None  # a photo's path and size, to know the folder again


@dataclass(frozen=True)
class StoredModel:
    name: str
    fingerprint: str
    folder: str  # empty for a built-in model without weights
    labels: list[str]


@dataclass(frozen=True)
class StoredCatalogue:
    """The user's table. Only the catalogue package knows what its parts mean."""

    tables: dict[str, StoredFile]
    settings: dict[str, str]
    links: StoredFile  # between the tables and the photos
    linked_at: int  # the manifest's `revision` when `links` was computed


@dataclass(frozen=True)
class Manifest:
    token: str  # in the name of every file that this index made
    home: str  # where the index lay when it was last written
    model: StoredModel
    spaces: dict[str, int]  # each space's dimensions
    networks: dict[str, str] = field(default_factory=dict)  # hub repository to SHA-256
    sources: list[Source] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    vectors: dict[str, VectorFiles] = field(default_factory=dict)
    skipped: StoredFile | None = None
    catalogue: StoredCatalogue | None = None
    attributes: StoredModel | None = None
    next_row: int = 0
    revision: int = 0  # rises whenever rows come or go

    @property
    def attribute_fingerprint(self) -> str | None:
        return self.attributes.fingerprint if self.attributes else None

    def to_bytes(self) -> bytes:
        return json.dumps({"kind": KIND, "format": INDEX_FORMAT, **asdict(self)}, indent=1).encode()

    def files(self) -> list[StoredFile]:
        files = [part.file for part in self.segments]
        files += [file for space in self.vectors.values() for file in space.files]
        files += [self.skipped] if self.skipped else []
        files += [*self.catalogue.tables.values(), self.catalogue.links] if self.catalogue else []
        return files

    def file_names(self) -> set[str]:
        models = {model.folder for model in (self.model, self.attributes) if model and model.folder}
        return {file.name for file in self.files()} | models

    def located_sources(self, folder: Path) -> list[Source]:
        """The sources as they lie now: one that moved along with the index is followed."""
        here = str(folder.resolve())
        return [s if here == self.home else _followed(s, self.home, here) for s in self.sources]


def _followed(source: Source, old_home: str, new_home: str) -> Source:
    try:
        beside = os.path.normpath(os.path.join(new_home, os.path.relpath(source.path, old_home)))
        if source.witness and os.path.getsize(Path(beside, source.witness[0])) == source.witness[1]:
            return Source(beside, source.whole, source.witness)
    except (OSError, ValueError):  # not there, or on another drive
        pass
    return source


def read_manifest_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        raise NoIndexError(
            f"There is no index in {path.parent}. Make one with: outfit index PHOTOS, "
            "or name another with --index."
        ) from None


def parse_manifest(content: bytes, path: Path) -> Manifest:
    try:
        fields = json.loads(content)
        if fields.pop("kind") != KIND:
            raise ValueError
        if (version := fields.pop("format")) > INDEX_FORMAT:
            raise OutfitError(
                f"{path.parent} is an index of format {version}, and this outfit-search reads up "
                f"to format {INDEX_FORMAT}. Upgrade outfit-search."
            )
        return _from_fields(fields)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise OutfitError(
            f"{path} is damaged, or is not outfit-search's. Restore it from a backup, "
            "or index into another folder with --index."
        ) from error


def _from_fields(fields: dict[str, Any]) -> Manifest:
    def with_files(entry: dict[str, Any]) -> dict[str, Any]:
        return entry | {key: StoredFile(**entry[key]) for key in ("file", "links") if key in entry}

    nested: dict[str, Any] = {
        "model": StoredModel(**fields["model"]),
        "attributes": fields["attributes"] and StoredModel(**fields["attributes"]),
        "sources": [
            Source(s["path"], s["whole"], s["witness"] and tuple(s["witness"]))
            for s in fields["sources"]
        ],
        "segments": [Segment(**with_files(entry)) for entry in fields["segments"]],
        "vectors": {
            name: VectorFiles(**entry | {"files": [StoredFile(**file) for file in entry["files"]]})
            for name, entry in fields["vectors"].items()
        },
        "skipped": fields["skipped"] and StoredFile(**fields["skipped"]),
        "catalogue": fields["catalogue"] and _catalogue(with_files(fields["catalogue"])),
    }
    manifest = Manifest(**fields | nested)
    if any(Path(name).name != name for name in manifest.file_names()):
        raise ValueError("a file outside the index")
    return manifest


def _catalogue(fields: dict[str, Any]) -> StoredCatalogue:
    if "file" in fields:
        tables, settings = {"metadata": fields["file"]}, {"key": fields["key"]}
    else:
        tables = {name: StoredFile(**file) for name, file in fields["tables"].items()}
        settings = fields["settings"]
    return StoredCatalogue(tables, settings, fields["links"], fields["linked_at"])
