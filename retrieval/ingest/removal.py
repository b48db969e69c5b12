"""Taking photos and whole sources out of the index. The files themselves stay."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from retrieval.errors import DamagedFileError
from retrieval.ingest.paths import PathLike, absolute, is_within
from retrieval.ingest.places import Places
from retrieval.ingest.remote import delete_unused_thumbnails
from retrieval.ingest.scopes import as_on_disk, forget_idle_sources
from retrieval.ingest.sync import settle
from retrieval.photos.addresses import is_address
from retrieval.photos.thumbnails import forget_thumbnails
from retrieval.progress import Progress
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.writer import Store, writing


def remove(folder: Path, photos: Sequence[PathLike], progress: Progress) -> int:
    """Drop the rows of these photos, or of all under these folders or sources. Returns how many."""
    given = [os.fspath(path) for path in photos]
    local = [
        absolute(p, follow_link=way) for p in given if not is_address(p) for way in (True, False)
    ]
    paths = {*local, *as_on_disk(local), *(p.rstrip("/") for p in given if is_address(p))}
    Snapshot.open(folder)
    with writing(folder) as store:
        places = Places.load(store.snapshot())
        count = _drop(store, paths)
        store.set_skipped([s for s in store.snapshot().skipped() if not is_within(s.path, paths)])
        places.forget(paths)
        forget_idle_sources(store, places, paths)
        places.save(store)
        settle(store, None, progress)
        delete_unused_thumbnails(store.snapshot())
        if staged := store.staged():
            store.stage(staged)
            store.change(removed=sorted({*staged.removed, *paths}))
            with suppress(DamagedFileError):  # going on with the move repairs it
                _drop(store, paths)
                store.commit()
        return count


def _drop(store: Store, paths: set[str]) -> int:
    snapshot = store.snapshot()
    sources = [source.number for source in snapshot.sources if is_within(source.path, paths)]
    chosen = np.array([is_within(path, paths) for path in snapshot.paths()], bool)
    positions = np.flatnonzero(chosen | np.isin(snapshot.photos.column("source"), sources))
    forget_thumbnails(snapshot.hashes(positions.tolist()).values())
    store.drop(snapshot.photos.rows[positions])
    return len(positions)
