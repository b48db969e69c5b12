"""Large indexes from a small real one: its rows, repeated with perturbed vectors."""

from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa

from retrieval import Collection
from retrieval.ingest.models import choose_models
from retrieval.ingest.sync import settle
from retrieval.models.spaces import unit
from retrieval.progress import SILENT
from retrieval.storage.schema import as_numpy, vectors_to_arrow
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.writer import SEGMENT_ROWS, writing


def perturbed(real: np.ndarray, chosen: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each moves by a third to two thirds of the difference between two other real vectors.

    That keeps the real covariance, and leaves no tight clumps for an index to profit from.
    """
    first, second = (real[random.integers(len(real), size=len(chosen))] for _ in range(2))
    return unit(real[chosen] + random.uniform(0.33, 0.67, (len(chosen), 1)) * (first - second))


def fill(real: Collection, folder: Path, count: int) -> None:
    snapshot, random = real.view().snapshot, np.random.default_rng(0)
    rows = pa.concat_tables(map(snapshot.read, snapshot.manifest.segments)).drop_columns("row")
    rows = rows.combine_chunks()
    vectors = as_numpy(rows["vector"])
    with writing(folder) as store:
        choose_models(store, {})
        store.add_source(str(folder.resolve() / "photos"), whole=False)
        for start in range(0, count, SEGMENT_ROWS):
            chosen = random.integers(len(rows), size=min(SEGMENT_ROWS, count - start))
            table = rows.take(chosen)
            made_up = {
                "source": np.zeros(len(chosen), np.int32),
                "path": [f"{number:07d}.jpg" for number in range(start, start + len(chosen))],
                "sha256": [random.bytes(32).hex() for _ in chosen],
                "glance": pa.array([random.bytes(108) for _ in chosen], table["glance"].type),
                "vector": vectors_to_arrow(perturbed(vectors, chosen, random)),
            }
            for name, values in made_up.items():
                table = table.set_column(table.column_names.index(name), name, [values])
            store.append(table, ["outfit"], None)
        settle(store, None, SILENT)


def true_nearest(snapshot: Snapshot, queries: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The positions of each query's nearest ten, by brute force over Parquet."""
    heap = faiss.ResultHeap(len(queries), 10)
    for rows, vectors in snapshot.vectors("outfit"):
        positions = snapshot.rows.searchsorted(rows)
        if (kept := allowed[positions]).any():
            squares, places = faiss.knn(queries, vectors[kept], min(10, int(kept.sum())))
            heap.add_result(squares, positions[kept][places])
    heap.finalize()
    return heap.I
