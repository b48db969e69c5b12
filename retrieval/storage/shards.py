"""A space's Faiss files, searched and read straight from their memory maps."""

import mmap
from functools import cached_property
from typing import Any

import faiss
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Found = tuple[np.ndarray, np.ndarray]  # (k,) squared distances and row numbers, -1 where none


class Shards:
    """One flat index, or the shards of an inverted file, which share their lists."""

    def __init__(self, contents: list[mmap.mmap]) -> None:
        self._bytes = [np.frombuffer(content, np.uint8) for content in contents]
        self._readers = [faiss.ZeroCopyIOReader(faiss.swig_ptr(b), len(b)) for b in self._bytes]
        self.indexes: list[Any] = [faiss.read_index(reader) for reader in self._readers]

    @cached_property
    def centres(self) -> np.ndarray:
        return np.asarray(self.indexes[0].quantizer.reconstruct_n(0, self.indexes[0].nlist))

    def centre_distances(self, query: np.ndarray) -> np.ndarray:
        """(lists,) squared distances, less the query's own squared length."""
        products = np.empty(len(self.centres), np.float32)
        # Not `@`: waking the BLAS threads can take ten times as long as this product.
        pointers = map(faiss.swig_ptr, (products, query, self.centres))
        faiss.fvec_inner_products_ny(*pointers, len(query), len(products))
        return np.asarray(self._centre_lengths - 2 * products)

    def search_lists(self, query: np.ndarray, k: int, lists: np.ndarray, selector: Any) -> Found:
        """Each shard's nearest `k`. Faiss's Python wrapper of this call takes no selector."""
        shape = (len(self.indexes), k)
        squares, rows = np.empty(shape, np.float32), np.full(shape, -1, np.int64)
        if len(lists):
            settings = faiss.SearchParametersIVF(sel=selector, nprobe=len(lists))
            inputs = (query, lists.astype(np.int64), np.zeros(len(lists), np.float32))
            vector, *probed = map(faiss.swig_ptr, inputs)
            for index, *outputs in zip(self.indexes, squares, rows, strict=True):
                found = map(faiss.swig_ptr, outputs)
                index.search_preassigned_c(1, vector, k, *probed, *found, False, settings)
        return squares.ravel(), rows.ravel()

    def rows_by_list(self, chosen: np.ndarray) -> np.ndarray:
        """(lists,) how many rows of each list are among `chosen`, booleans by row number."""
        counts = np.zeros(len(self.centres), np.int64)
        for rows, sizes in self._members:
            filled = sizes > 0
            starts = (np.cumsum(sizes) - sizes)[filled]
            counts[filled] += np.add.reduceat(chosen.take(rows), starts, dtype=np.int32)
        return counts

    @cached_property
    def list_sizes(self) -> np.ndarray:
        return np.asarray(sum(sizes for _, sizes in self._members))

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """(N, D) float32 from an inverted file's half precision; zeros for a row that it lacks."""
        dims = self.centres.shape[1]
        found, start = np.zeros((len(rows), dims), np.float16), 0
        places = self._places.take(rows, mode="clip")
        for content in self._bytes:
            here = (places >= start) & (places < start + len(content))
            codes = sliding_window_view(content, 2 * dims)[places[here] - start]
            found[here], start = codes.view(np.float16), start + len(content)
        return found.astype(np.float32)

    @cached_property
    def _centre_lengths(self) -> np.ndarray:
        return np.asarray((self.centres**2).sum(axis=1))

    @cached_property
    def _members(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each shard, its row numbers list by list, and the sizes of those lists."""
        members = []
        for index in self.indexes:
            lists = index.invlists
            sizes = list(map(lists.list_size, range(index.nlist)))
            rows = [
                faiss.rev_swig_ptr(lists.get_ids(n), size) for n, size in enumerate(sizes) if size
            ]
            members.append((np.concatenate(rows), np.array(sizes)))
        return members

    @cached_property
    def _places(self) -> np.ndarray:
        """By row number, the vector's offset in the files laid end to end, or -1."""
        places, start = np.full(max(rows.max() for rows, _ in self._members) + 2, -1), 0
        for index, content, (rows, sizes) in zip(
            self.indexes, self._bytes, self._members, strict=True
        ):
            filled, lists = np.flatnonzero(sizes), index.invlists
            addresses = np.array([int(lists.get_codes(n)) for n in filled.tolist()])
            firsts = (
                addresses
                - content.ctypes.data
                - index.code_size * (np.cumsum(sizes) - sizes)[filled]
            )
            places[rows] = (
                start + np.repeat(firsts, sizes[filled]) + index.code_size * np.arange(len(rows))
            )
            start += len(content)
        return places
