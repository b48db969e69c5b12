"""Nearest neighbours with Faiss: exact while that is fast, then a self-tuned inverted file."""

import logging
import mmap
from collections.abc import Callable
from functools import cached_property
from typing import Any, BinaryIO

import faiss
import numpy as np

from retrieval.index.manifest import StoredFile, VectorFile
from retrieval.index.snapshot import Snapshot

EXACT_UP_TO = 50_000
TARGET_RECALL = 0.985
_LONGEST_TAIL = 10_000
_FILTERED_EFFORT = 4  # rows that pass a filter can lie far off, where the lists rank less well
_TRIAL_QUERIES = 300

Put = Callable[[str, str, Callable[[BinaryIO], object]], StoredFile]


class VectorSearch:
    """The Faiss file, plus an exact search of the rows that came after it."""

    def __init__(
        self, snapshot: Snapshot, space: str, earlier: "VectorSearch | None" = None
    ) -> None:
        self._snapshot = snapshot
        self._entry = entry = snapshot.manifest.vectors.get(space)
        self._base: _Mapped | None = None
        if earlier and entry and earlier._entry == entry and earlier._base:
            self._base = earlier._base
        elif entry and (content := snapshot.mapped(entry.file)):
            self._base = _Mapped(content)
        elif entry:
            logging.getLogger("retrieval").warning(
                "%s is damaged, so its vectors are read from Parquet. `outfit index` rewrites it.",
                snapshot.folder / entry.file.name,
            )
        self._tail = _flat(snapshot, space, entry.below_row if entry and self._base else 0)
        self._last: tuple[np.ndarray, _Selection] | None = None

    def nearest(
        self, query: np.ndarray, k: int, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Positions and distances of the nearest `k` among `allowed`, (rows,) booleans."""
        last = self._last
        if last is None or last[0] is not allowed:
            last = self._last = (allowed, _Selection(self._snapshot, allowed))
        selection, queries = last[1], np.ascontiguousarray(query[None], np.float32)
        exact = faiss.SearchParameters(sel=selection.selector)
        found = [self._tail.search(queries, k, params=exact)]
        if self._base and self._entry and self._entry.probes:
            probes = self._probes(self._base, self._entry.probes, queries, k, selection)
            approximate = faiss.SearchParametersIVF(sel=selection.selector, nprobe=probes)
            found.append(self._base.index.search(queries, k, params=approximate))
        elif self._base:
            found.append(self._base.index.search(queries, k, params=exact))
        squares, rows = (np.concatenate([part[n][0] for part in found]) for n in (0, 1))
        squares, rows = squares[rows >= 0], rows[rows >= 0]
        order = np.lexsort((rows, squares))[:k]
        return self._snapshot.rows.searchsorted(rows[order]), np.sqrt(squares[order].clip(min=0))

    def _probes(
        self, base: "_Mapped", tuned: int, queries: np.ndarray, k: int, selection: "_Selection"
    ) -> int:
        """As many of the nearest lists as hold enough allowed rows. All, if that few pass."""
        index = base.index
        wanted = max(tuned * index.ntotal / index.nlist, 4 * k)
        if selection.count <= wanted:
            return int(index.nlist)
        if selection.by_list is None:
            rows = selection.rows[: selection.rows.searchsorted(len(base.list_of_row))]
            selection.by_list = np.bincount(base.list_of_row[rows], minlength=index.nlist)
        order = np.argsort(base.centre_lengths - 2 * base.centres @ queries[0])
        passing = np.cumsum(selection.by_list[order])
        if passing[min(tuned, index.nlist) // 4] < wanted / 8 * selection.count / index.ntotal:
            wanted *= _FILTERED_EFFORT  # the filter has emptied the query's own neighbourhood
        needed = int(passing.searchsorted(wanted)) + 1
        return min(int(index.nlist), max(tuned, needed))


class _Selection:
    def __init__(self, snapshot: Snapshot, allowed: np.ndarray) -> None:
        self.rows = snapshot.rows[np.flatnonzero(allowed)]
        self.count = len(self.rows)
        chosen = np.zeros(snapshot.manifest.next_row + 1, bool)
        chosen[self.rows] = True
        self._bits = np.packbits(chosen, bitorder="little")
        self.selector = faiss.IDSelectorBitmap(len(self._bits), faiss.swig_ptr(self._bits))
        self.by_list: np.ndarray | None = None


class _Mapped:
    """A Faiss index that reads its vectors straight from the mapped file."""

    def __init__(self, content: mmap.mmap) -> None:
        self._bytes = np.frombuffer(content, np.uint8)
        self._reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(self._bytes), len(self._bytes))
        self.index: Any = faiss.read_index(self._reader)

    @cached_property
    def centres(self) -> np.ndarray:
        return np.asarray(self.index.quantizer.reconstruct_n(0, self.index.nlist))

    @cached_property
    def centre_lengths(self) -> np.ndarray:
        return np.asarray((self.centres**2).sum(axis=1))

    @cached_property
    def list_of_row(self) -> np.ndarray:
        lists = self.index.invlists
        members = {
            number: faiss.rev_swig_ptr(lists.get_ids(number), size)
            for number in range(self.index.nlist)
            if (size := lists.list_size(number))
        }
        numbers = np.zeros(max(rows.max() for rows in members.values()) + 1, np.int32)
        for number, rows in members.items():
            numbers[rows] = number
        return numbers


def refreshed(snapshot: Snapshot, space: str, put: Put) -> VectorFile:
    """The space's Faiss file: kept, extended or built again, whichever the changes call for."""
    entry, rows = snapshot.manifest.vectors.get(space), snapshot.rows[snapshot.has_space(space)]
    exact = len(rows) <= EXACT_UP_TO
    if entry and exact == (entry.probes is None) and snapshot.intact(entry.file):
        covered = int(rows.searchsorted(entry.below_row))
        changed = len(rows) - covered + entry.rows - covered
        if changed == 0 or (
            not exact and len(rows) - covered <= _LONGEST_TAIL and changed < len(rows) / 4
        ):
            return entry
    index = _flat(snapshot, space, 0) if exact else _inverted(snapshot, space, len(rows), entry)
    probes, recall = (None, 1.0) if exact else _tuned(index, snapshot, space, len(rows))
    file = put(
        "vectors",
        ".faiss",
        lambda out: faiss.write_index(index, faiss.PyCallbackIOWriter(out.write)),
    )
    return VectorFile(file, snapshot.manifest.next_row, len(rows), probes, recall)


def _flat(snapshot: Snapshot, space: str, from_row: int) -> Any:
    index = faiss.index_factory(snapshot.manifest.spaces[space], "IDMap,Flat")
    for rows, vectors in snapshot.vectors(space, from_row):
        index.add_with_ids(vectors, rows)
    return index


def _inverted(snapshot: Snapshot, space: str, count: int, earlier: VectorFile | None) -> Any:
    """Half-precision vectors in about 2√N lists. Earlier centres serve until N has changed much."""
    dims, lists = snapshot.manifest.spaces[space], round(2 * count**0.5)
    content = earlier and earlier.probes and snapshot.mapped(earlier.file)
    centres = _Mapped(content).centres if content else None
    if centres is None or not 0.7 < len(centres) / lists < 1.4:
        means = faiss.Kmeans(dims, lists, niter=10, seed=1, min_points_per_centroid=1)
        means.train(_sample(snapshot, space, min(1, 40 * lists / count))[1])
        centres = means.centroids
    quantizer = faiss.IndexFlatL2(dims)
    quantizer.add(centres)
    half = faiss.ScalarQuantizer.QT_fp16
    index = faiss.IndexIVFScalarQuantizer(
        quantizer, dims, len(centres), half, faiss.METRIC_L2, False
    )
    index.train(centres)
    for rows, vectors in snapshot.vectors(space):
        index.add_with_ids(vectors, rows)
    return index


def _sample(snapshot: Snapshot, space: str, share: float) -> tuple[np.ndarray, np.ndarray]:
    random, rows, vectors = np.random.default_rng(0), [], []
    for numbers, values in snapshot.vectors(space):
        chosen = random.random(len(numbers)) < share
        rows.append(numbers[chosen])
        vectors.append(values[chosen])
    return np.concatenate(rows), np.concatenate(vectors)


def _tuned(index: Any, snapshot: Snapshot, space: str, count: int) -> tuple[int, float]:
    """The fewest probes that reach the target recall@10, and the recall measured with them.

    Half of the trial queries are stored photos. The others are blends of two, which stand for a
    new photo with no close relative in the collection.
    """
    _, stored = _sample(snapshot, space, min(1, _TRIAL_QUERIES / count))
    blends = stored + np.random.default_rng(0).permutation(stored)
    queries = np.concatenate([stored, blends / np.linalg.norm(blends, axis=1, keepdims=True)])
    truth = faiss.ResultHeap(len(queries), 10)
    for rows, vectors in snapshot.vectors(space):
        squares, places = faiss.knn(queries, vectors, min(10, len(rows)))
        truth.add_result(squares, rows[places])
    truth.finalize()
    probes = 4
    while True:
        squares, _ = index.search(queries, 10, params=faiss.SearchParametersIVF(nprobe=probes))
        # By distance, with room for half precision, so that equally near copies count as found.
        recall = float((squares <= truth.D[:, -1:] + 1e-4).mean())
        if recall >= TARGET_RECALL or probes >= index.nlist:
            return probes, round(recall, 3)
        probes = min(index.nlist, round(probes * 1.3))
