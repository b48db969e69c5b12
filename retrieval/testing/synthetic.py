"""Large indexes from a small real one: its rows, repeated with perturbed vectors."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import faiss
import numpy as np

from retrieval import Collection
from retrieval.ingest.models import choose_parser
from retrieval.ingest.sync import settle
from retrieval.models.spaces import unit
from retrieval.photos.walk import PhotoFile
from retrieval.progress import SILENT
from retrieval.storage import segments
from retrieval.storage.rows import Rows, copied_rows
from retrieval.storage.schema import HASH_SIDE, PHOTOS
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.writer import writing


def perturbed(vectors: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each moves by a third to two thirds of the difference between two others.

    That keeps the real covariance, and leaves no tight clumps for an index to profit from.
    """
    first, second = (vectors[random.permutation(len(vectors))] for _ in range(2))
    steps = random.uniform(0.33, 0.67, (len(vectors), 1)).astype(np.float32)
    return unit(vectors + steps * (first - second))


def fill(real: Collection, folder: Path, count: int) -> None:
    """Grow the index in `folder` to `count` photos. A run that was cut short goes on."""
    original = Snapshot.open(real.folder)
    with writing(folder) as store:
        choose_parser(store, {"model": real.folder / original.manifest.model.folder})
        store.add_source(source := str(folder.resolve() / "photos"), whole=False)
        while (start := len(store.snapshot())) < count:
            numbers = range(start, min(count, start + segments.SEGMENT_PHOTOS))
            files = [PhotoFile(f"{source}/{number:07d}.jpg", 1, 1) for number in numbers]
            rows = _made_up(original, len(files), np.random.default_rng(start))
            store.append(rows.placed(files, store.places_of([file.path for file in files])))
            store.commit()
        settle(store, None, SILENT)


def true_nearest(
    snapshot: Snapshot, space: str, queries: np.ndarray, allowed: Sequence[np.ndarray], k: int = 10
) -> np.ndarray:
    """The positions of each query's nearest `k` under its own filter, or -1, by brute force."""
    heap, table = faiss.ResultHeap(len(queries), k), snapshot.tables[snapshot.spaces[space].table]
    sharing = defaultdict(list)
    for number, mask in enumerate(allowed):
        sharing[id(mask)].append(number)
    for rows, vectors in snapshot.vectors(space):
        positions = table.rows.searchsorted(rows)
        for numbers in sharing.values():
            if (kept := allowed[numbers[0]][positions]).any():
                squares, places = faiss.knn(
                    queries[numbers], vectors[kept], min(k, int(kept.sum()))
                )
                heap.add_result_subset(np.array(numbers), squares, positions[kept][places])
    heap.finalize()
    return np.asarray(heap.I)


def _made_up(original: Snapshot, count: int, random: np.random.Generator) -> Rows:
    rows = copied_rows(original, 0, random.integers(original.photos.starts[1], size=count))
    vectors = {
        name: perturbed(vectors, random)
        for name, vectors in rows.vectors.items()
        if original.spaces[name].table != PHOTOS
    }
    hashes = {
        "sha256": [random.bytes(32).hex() for _ in range(count)],
        "perceptual_hash": [random.bytes(3 * HASH_SIDE**2) for _ in range(count)],
    }
    return Rows(rows.tables, vectors).changed(PHOTOS, hashes)
