"""Writing a space's Faiss files, in bounded memory, and tuning how they are searched."""

from collections.abc import Callable
from typing import Any, BinaryIO

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned

from retrieval.models.spaces import OUTFIT_SPACE, unit
from retrieval.storage.manifest import FaissFiles, StoredFile
from retrieval.storage.shards import Shards
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.vectors import flat_index

EXACT_UP_TO = 50_000
TARGET_RECALL = 0.98
SHARD_BYTES = 128 << 20  # of vectors in one file, which is held in memory while it is written
_LONGEST_TAIL = 10_000
_MOST_LISTS = 16_384
_TRIAL_ROWS = 600
_OUTFIT_BLEND = 0.65  # an even blend of two outfits is farther from any than a real photo is

Put = Callable[[str, str, Callable[[BinaryIO], object]], StoredFile]


def refreshed(snapshot: Snapshot, space: str, put: Put) -> FaissFiles:
    """The space's files: kept, or written again, whichever the changes call for."""
    stored = snapshot.spaces[space]
    entry, rows = stored.faiss, snapshot.tables[stored.table].rows[snapshot.has_space(space)]
    next_row = snapshot.manifest.next_rows.get(stored.table, 0)
    exact = len(rows) <= EXACT_UP_TO
    if entry and exact == (entry.probes is None) and all(map(snapshot.intact, entry.files)):
        covered = int(rows.searchsorted(entry.below_row))
        changed = len(rows) - covered + entry.rows - covered
        if changed == 0 or (
            not exact and len(rows) - covered <= _LONGEST_TAIL and changed < len(rows) / 4
        ):
            return entry
    if exact:
        files = [_written(flat_index(snapshot, space), put)]
        return FaissFiles(files, next_row, len(rows))
    centres = _centres(snapshot, space, len(rows), entry)
    files, probes, recall = _inverted(snapshot, space, len(rows), centres, put)
    return FaissFiles(files, next_row, len(rows), probes, recall)


def _written(index: Any, put: Put) -> StoredFile:
    def write(out: BinaryIO) -> None:
        faiss.write_index(index, faiss.PyCallbackIOWriter(out.write))

    return put("vectors", ".faiss", write)


def _centres(snapshot: Snapshot, space: str, count: int, earlier: FaissFiles | None) -> np.ndarray:
    """About 4√N. Earlier ones serve until N has doubled or halved."""
    dims, lists = snapshot.spaces[space].dims, min(round(4 * count**0.5), _MOST_LISTS)
    if earlier and earlier.probes and (content := snapshot.reader.mapped(earlier.files[0])):
        centres = Shards([content]).centres
        if 0.7 < len(centres) / lists < 1.4:
            return centres
    means = faiss.Kmeans(dims, lists, niter=8, seed=1, min_points_per_centroid=1)
    wanted = max(4 * lists, min(30 * lists, SHARD_BYTES // (4 * dims)))
    means.train(_sample(snapshot, space, count, wanted))
    return np.asarray(means.centroids)


def _inverted(
    snapshot: Snapshot, space: str, count: int, centres: np.ndarray, put: Put
) -> tuple[list[StoredFile], int, float]:
    """Half-precision vectors, with the fewest probes that reach the target recall@10.

    Each trial query is a blend of two stored vectors, which stands for a new photo with no close
    relative in the collection. A stored vector would find its neighbours in a tenth of the lists.
    """
    stored = _sample(snapshot, space, count, _TRIAL_ROWS)
    blend = _OUTFIT_BLEND if space == OUTFIT_SPACE else 1
    queries = unit(stored + blend * np.random.default_rng(0).permutation(stored))
    lists, dims = centres.shape
    quantizer = faiss.IndexFlatL2(dims)
    quantizer.add(centres)
    half = faiss.ScalarQuantizer.QT_fp16
    shard = faiss.IndexIVFScalarQuantizer(quantizer, dims, lists, half, faiss.METRIC_L2, False)
    shard.train(centres)
    files, homes = [], faiss.ResultHeap(len(queries), 10)  # the lists of the true neighbours
    for rows, vectors in snapshot.vectors(space):
        if shard.ntotal and (shard.ntotal + len(rows)) * 2 * dims > SHARD_BYTES:
            files.append(_written(shard, put))
            shard.reset()
        owners = quantizer.assign(vectors, 1).ravel()
        add_preassigned(shard, vectors, owners, rows)
        squares, places = faiss.knn(queries, vectors, min(10, len(rows)))
        homes.add_result(squares, owners[places])
    files.append(_written(shard, put))
    homes.finalize()
    distances = faiss.pairwise_distances(queries, centres)
    ranks = np.array(
        [np.sort(row).searchsorted(row[own]) for row, own in zip(distances, homes.I, strict=True)]
    )
    probes = max(4, int(np.quantile(ranks, TARGET_RECALL, method="higher")) + 1)
    recall = round(float((ranks < probes).mean()), 3)
    return files, probes, recall


def _sample(snapshot: Snapshot, space: str, count: int, wanted: int) -> np.ndarray:
    chosen = np.sort(np.random.default_rng(0).choice(count, min(wanted, count), replace=False))
    sample, start = np.empty((len(chosen), snapshot.spaces[space].dims), np.float32), 0
    for _, vectors in snapshot.vectors(space):
        part = slice(*chosen.searchsorted([start, start + len(vectors)]))
        sample[part] = vectors[chosen[part] - start]
        start += len(vectors)
    return sample
