"""The folders and photos that a sync is about, and the sources under which they are stored."""

import os
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from retrieval.errors import OutfitError
from retrieval.files import printable
from retrieval.ingest.paths import Spelling, is_within
from retrieval.ingest.places import Places
from retrieval.photos.walk import PhotoFile, walk_photos
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.writer import Store


def check_named(named: Sequence[str], snapshot: Snapshot | None) -> None:
    """Refuse a mistyped path. One that is missing or empty is right if the index knows it."""
    barren = [path for path in named if not (os.path.exists(path) and any(walk_photos(Path(path))))]
    unknown = set(barren) - _known_paths(snapshot) if barren and snapshot is not None else barren
    for path in barren:
        if path in unknown and not os.path.exists(path):
            raise OutfitError(
                f"{printable(path)} does not exist. Name a folder of photos, or a photo."
            )
    if named and all(path in unknown for path in named):
        raise OutfitError(
            f"There are no photos in {printable(', '.join(named))}. Name a folder with JPEG, PNG, "
            "WebP, AVIF, HEIC, TIFF, BMP or GIF files."
        )


def known_scopes(snapshot: Snapshot, places: Places) -> list[str]:
    whole = [s.path for s in snapshot.sources if s.whole and s.kind == "folder"]
    return [*whole, *places.named]


def as_on_disk(paths: Iterable[str]) -> list[str]:
    return list(map(Spelling().on_disk, paths))


def add_sources(store: Store, scopes: Iterable[str]) -> None:
    """A folder inside a known one is a source too, since it may be a drive of its own."""
    files = []
    for scope in scopes:
        if os.path.isdir(scope):
            store.add_source(scope, whole=True)
        elif os.path.exists(scope):
            files.append(scope)
    whole = {source.path for source in store.manifest.sources if source.whole}
    for folder in dict.fromkeys(map(os.path.dirname, files)):
        if not is_within(folder, whole):
            store.add_source(folder, whole=False)


def note_anchor_files(store: Store, files: Iterable[PhotoFile]) -> None:
    """One photo of each source, by which it is followed if it moves along with the index."""
    sources = {source.path: source for source in store.manifest.sources}
    firsts: dict[str, PhotoFile] = {}
    for file in files:
        if file.size:
            firsts.setdefault(os.path.dirname(file.path), file)
    for file in reversed(firsts.values()):
        for folder in map(str, Path(file.path).parents):
            if folder in sources:
                anchor = (os.path.relpath(file.path, folder), file.size)
                sources[folder] = replace(sources[folder], anchor_file=anchor)
    store.change(sources=list(sources.values()))


def forget_idle_sources(store: Store, places: Places, given_up: Container[str]) -> None:
    """Those that hold no photo, and were either never synced whole or are `given_up`."""
    snapshot = store.snapshot()
    used = set(np.unique(snapshot.photos.column("source")).tolist())
    paths = {source.path for source in snapshot.sources}
    used |= {n for n, _ in store.places_of([p for p in places.named if is_within(p, paths)])}
    store.change(
        sources=[
            source
            for source in snapshot.sources
            if source.number in used or (source.whole and not is_within(source.path, given_up))
        ]
    )


def _known_paths(snapshot: Snapshot) -> set[str]:
    """Every source, photo and skipped file, and the folders above them."""
    known, places = set[str](), Places.load(snapshot)
    sources, skipped = (s.path for s in snapshot.sources), (s.path for s in snapshot.skipped())
    for path in (*sources, *skipped, *places.named, *places.folders, *snapshot.readable_paths()):
        while path not in known:
            known.add(path)
            path = os.path.dirname(path)
    return known
