"""Nearest neighbours with Faiss: exact while that is fast, then through an inverted file."""

import logging
import math
from typing import Any

import faiss
import numpy as np

from retrieval.storage.manifest import Space
from retrieval.storage.shards import Found, Shards
from retrieval.storage.snapshot import Snapshot

_ENOUGH_SHARE, _ENOUGH_ROWS = 0.18, 5000  # of the rows that pass a narrow filter, the larger
_FAR_EFFORT = 2.5
_KEPT_SELECTIONS = 16


class VectorSearch:
    """The Faiss files, plus an exact search of the rows that came after them."""

    def __init__(self, snapshot: Snapshot, space: str, earlier: VectorSearch | None = None) -> None:
        stored = snapshot.spaces[space]
        self._rows = snapshot.tables[stored.table].rows
        self._next_row = snapshot.manifest.next_rows.get(stored.table, 0)
        self._entry = entry = stored.faiss
        self._base: Shards | None = None
        if earlier and earlier.has_files_of(stored):
            self._base = earlier._base
        elif entry and all(contents := [snapshot.reader.mapped(file) for file in entry.files]):
            self._base = Shards([content for content in contents if content])
        elif entry:
            logging.getLogger("retrieval").warning(
                "%s is damaged, so its vectors are read from Parquet. `outfit index` rewrites it.",
                snapshot.folder / entry.files[contents.index(None)].name,
            )
        self._probes = entry.probes if entry and self._base else None
        self._flat = [flat_index(snapshot, space, entry.below_row if entry and self._base else 0)]
        if self._base and not self._probes:
            self._flat += self._base.indexes
        self._selections: dict[int, _Selection] = {}

    def has_files_of(self, space: Space | None) -> bool:
        return bool(self._base and space and space.faiss == self._entry)

    def nearest(
        self, query: np.ndarray, k: int, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Positions and distances of the nearest `k` among `allowed`, booleans for the table.

        The last few `allowed` arrays are known again by their identity, so do not change one.
        """
        if (selection := self._selections.get(id(allowed))) is None:
            selection = _Selection(self._rows, self._next_row, allowed)
            recent = [*self._selections.items(), (id(allowed), selection)]
            self._selections = dict(recent[-_KEPT_SELECTIONS:])
        query = np.ascontiguousarray(query, np.float32)
        exact = faiss.SearchParameters(sel=selection.selector)
        found = [index.search(query[None], k, params=exact) for index in self._flat if index.ntotal]
        found.append(self._search_inverted(query, k, selection))
        squares, rows = (np.concatenate([part[n].ravel() for part in found]) for n in (0, 1))
        squares, rows = squares[rows >= 0], rows[rows >= 0]
        order = np.lexsort((rows, squares))[:k]
        return self._rows.searchsorted(rows[order]), np.sqrt(squares[order].clip(min=0))

    def vectors(self, positions: np.ndarray) -> np.ndarray:
        """(N, D) float32, as they are searched; zeros for a row that has no vector."""
        rows = self._rows[positions]
        if self._base and self._probes:
            found = self._base.vectors(rows)
        else:
            found = np.zeros((len(rows), self._flat[0].d), np.float32)
        for index in self._flat:
            if index.ntotal:
                stored = faiss.rev_swig_ptr(index.id_map.data(), index.ntotal)
                order = np.argsort(stored, kind="stable")  # quick, since they nearly always rise
                places = order.take(stored.searchsorted(rows, sorter=order), mode="clip")
                here = stored[places] == rows
                found[here] = index.index.reconstruct_batch(places[here])
        return found

    def _search_inverted(self, query: np.ndarray, k: int, selection: _Selection) -> Found:
        """In the nearest lists that hold enough allowed rows; in all such, if that few pass."""
        if not (self._base and self._probes):
            return np.empty(0, np.float32), np.empty(0, np.int64)
        if selection.by_list is None:
            selection.by_list = self._base.rows_by_list(selection.chosen)
        order = np.argsort(self._base.centre_distances(query))
        sizes, passing = self._base.list_sizes, selection.by_list
        probes = _probes_under_filter(self._probes, sizes[order], passing[order])
        order = order[passing[order] > 0]
        wanted = max(probes * sizes.mean(), 4 * k)
        needed = int(np.cumsum(passing[order]).searchsorted(wanted)) + 1
        lists = order[: max(probes, needed)]
        return self._base.search_lists(query, k, lists, selection.selector)


def _probes_under_filter(probes: int, sizes: np.ndarray, passing: np.ndarray) -> int:
    """How many lists' worth of passing rows to read. The lists come nearest first."""
    share, nearest = passing.sum() / sizes.sum(), slice(max(1, probes // 8))
    enough = max(_ENOUGH_SHARE * passing.sum(), _ENOUGH_ROWS) / sizes.mean()
    # If the filter rules out the query's own kind, hits lie far off, where lists rank less well.
    far_off = passing[nearest].sum() < 0.5 * share * sizes[nearest].sum()
    return math.ceil(max(share * probes, min(enough, probes * (_FAR_EFFORT if far_off else 1))))


class _Selection:
    """A filter in Faiss's terms: by row number, not by position."""

    def __init__(self, rows: np.ndarray, next_row: int, allowed: np.ndarray) -> None:
        self._allowed = allowed  # kept, so that no other array takes its id
        self.chosen = np.zeros(next_row + 1, bool)
        self.chosen[np.s_[:next_row] if len(rows) == next_row else rows] = allowed
        self._bits = np.packbits(self.chosen, bitorder="little")
        self.selector = faiss.IDSelectorBitmap(len(self._bits), faiss.swig_ptr(self._bits))
        self.by_list: np.ndarray | None = None


def flat_index(snapshot: Snapshot, space: str, from_row: int = 0) -> Any:
    index = faiss.index_factory(snapshot.spaces[space].dims, "IDMap,Flat")
    for rows, vectors in snapshot.vectors(space, from_row):
        index.add_with_ids(vectors, rows)
    return index
