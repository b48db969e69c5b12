"""Nearest neighbours with Faiss: exact while that is fast, then through an inverted file."""

import logging
import mmap
from functools import cached_property
from typing import Any

import faiss
import numpy as np

from retrieval.storage.snapshot import Snapshot

_FILTERED_BELOW = 0.9  # of the rows
_FILTERED_EFFORT = 5  # rows that pass a filter can lie far off, where the lists rank less well

Found = tuple[np.ndarray, np.ndarray]  # (1, k) squared distances and row numbers


class VectorSearch:
    """The Faiss files, plus an exact search of the rows that came after them."""

    def __init__(
        self, snapshot: Snapshot, space: str, earlier: "VectorSearch | None" = None
    ) -> None:
        self._snapshot = snapshot
        self._entry = entry = snapshot.manifest.vectors.get(space)
        self._base: Shards | None = None
        if earlier and entry and earlier._entry == entry and earlier._base:
            self._base = earlier._base
        elif entry and all(contents := [snapshot.mapped(file) for file in entry.files]):
            self._base = Shards([content for content in contents if content])
        elif entry:
            logging.getLogger("retrieval").warning(
                "%s is damaged, so its vectors are read from Parquet. `outfit index` rewrites it.",
                snapshot.folder / entry.files[contents.index(None)].name,
            )
        self._tail = flat_index(snapshot, space, entry.below_row if entry and self._base else 0)
        self._selections: dict[int, tuple[np.ndarray, _Selection]] = {}

    def nearest(
        self, query: np.ndarray, k: int, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Positions and distances of the nearest `k` among `allowed`, (rows,) booleans."""
        if (last := self._selections.get(id(allowed))) is None:
            last = (allowed, _Selection(self._snapshot, allowed))
            self._selections = dict([*self._selections.items(), (id(allowed), last)][-16:])
        selection, queries = last[1], np.ascontiguousarray(query[None], np.float32)
        exact = faiss.SearchParameters(sel=selection.selector)
        found = [self._tail.search(queries, k, params=exact)]
        if self._base and self._entry and self._entry.probes:
            lists = self._base.lists_to_probe(queries[0], self._entry.probes, k, selection)
            found += [_search_lists(i, queries, k, lists, selection) for i in self._base.indexes]
        elif self._base:
            found += [index.search(queries, k, params=exact) for index in self._base.indexes]
        squares, rows = (np.concatenate([part[n][0] for part in found]) for n in (0, 1))
        squares, rows = squares[rows >= 0], rows[rows >= 0]
        order = np.lexsort((rows, squares))[:k]
        return self._snapshot.rows.searchsorted(rows[order]), np.sqrt(squares[order].clip(min=0))


class _Selection:
    def __init__(self, snapshot: Snapshot, allowed: np.ndarray) -> None:
        self.chosen = np.zeros(snapshot.manifest.next_row + 1, bool)
        self.chosen[snapshot.rows[allowed]] = True
        self.filtered = allowed.sum() < _FILTERED_BELOW * len(allowed)
        self._bits = np.packbits(self.chosen, bitorder="little")
        self.selector = faiss.IDSelectorBitmap(len(self._bits), faiss.swig_ptr(self._bits))
        self.by_list: np.ndarray | None = None


class Shards:
    """Faiss indexes that read straight from their mapped files. Inverted ones share their lists."""

    def __init__(self, contents: list[mmap.mmap]) -> None:
        self._bytes = [np.frombuffer(content, np.uint8) for content in contents]
        self._readers = [faiss.ZeroCopyIOReader(faiss.swig_ptr(b), len(b)) for b in self._bytes]
        self.indexes: list[Any] = [faiss.read_index(reader) for reader in self._readers]

    @cached_property
    def centres(self) -> np.ndarray:
        return np.asarray(self.indexes[0].quantizer.reconstruct_n(0, self.indexes[0].nlist))

    def lists_to_probe(
        self, query: np.ndarray, tuned: int, k: int, selection: _Selection
    ) -> np.ndarray:
        """The nearest lists that hold enough allowed rows. All such lists, if that few pass."""
        rows, owners = self._members
        if selection.by_list is None:
            passing = owners[selection.chosen[rows]]
            selection.by_list = np.bincount(passing, minlength=len(self.centres))
        # Not `@`: waking the BLAS threads can take ten times as long as this product.
        order = np.argsort(self._centre_lengths - 2 * np.einsum("ld,d->l", self.centres, query))
        order = order[selection.by_list[order] > 0]
        wanted = max(tuned * len(rows) / len(self.centres), 4 * k)
        wanted *= _FILTERED_EFFORT if selection.filtered else 1
        needed = int(np.cumsum(selection.by_list[order]).searchsorted(wanted)) + 1
        return np.asarray(order[: max(tuned, needed)])

    @cached_property
    def _centre_lengths(self) -> np.ndarray:
        return np.asarray((self.centres**2).sum(axis=1))

    @cached_property
    def _members(self) -> tuple[np.ndarray, np.ndarray]:
        """Every row's number, and its list's."""
        rows, owners = [], []
        for index in self.indexes:
            lists = index.invlists
            sizes = [lists.list_size(number) for number in range(index.nlist)]
            rows += [
                faiss.rev_swig_ptr(lists.get_ids(n), size) for n, size in enumerate(sizes) if size
            ]
            owners.append(np.repeat(np.arange(index.nlist, dtype=np.int32), sizes))
        return np.concatenate(rows), np.concatenate(owners)


def flat_index(snapshot: Snapshot, space: str, from_row: int = 0) -> Any:
    index = faiss.index_factory(snapshot.manifest.spaces[space], "IDMap,Flat")
    for rows, vectors in snapshot.vectors(space, from_row):
        index.add_with_ids(vectors, rows)
    return index


def _search_lists(
    index: Any, queries: np.ndarray, k: int, lists: np.ndarray, selection: _Selection
) -> Found:
    """Faiss's Python wrapper of this call takes no selector."""
    squares, rows = np.empty((1, k), np.float32), np.full((1, k), -1, np.int64)
    if len(lists):
        settings = faiss.SearchParametersIVF(sel=selection.selector, nprobe=len(lists))
        arrays = (lists.astype(np.int64), np.zeros(len(lists), np.float32), squares, rows)
        pointers = map(faiss.swig_ptr, arrays)
        index.search_preassigned_c(1, faiss.swig_ptr(queries), k, *pointers, False, settings)
    return squares, rows
