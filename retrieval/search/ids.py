"""Photo ids: the start of the content's hash, with a suffix for further files of one content."""

import hashlib
from functools import cached_property

import numpy as np

from retrieval.errors import UnknownPhotoError
from retrieval.storage.arrays import whole
from retrieval.storage.table import Table

_LENGTH = 16


class PhotoIds:
    def __init__(self, photos: Table) -> None:
        self._photos = photos

    def id_of(self, position: int) -> str:
        content: str = self._photos.value(position, "sha256")[:_LENGTH]
        key, repeated = self._keys[position], self._repeated_keys
        if repeated[repeated.searchsorted(key)] == key and self._holding(content)[0] != position:
            return f"{content}-{self._suffix(position)}"
        return content

    def position_of(self, photo_id: str) -> int:
        content, dash, suffix = str(photo_id).partition("-")
        if len(content) == _LENGTH and content.isascii():
            for position in self._holding(content).tolist():
                same = self._photos.value(position, "sha256").startswith(content)
                if same and (not dash or self._suffix(position) == suffix):
                    return int(position)
        raise UnknownPhotoError("That photo is not in the collection, or no longer. Pick another.")

    def _holding(self, content: str) -> np.ndarray:
        return np.flatnonzero(self._keys == _folded(content.encode(), 1, _LENGTH)[0])

    def _suffix(self, position: int) -> str:
        place = [self._photos.value(position, name) for name in ("source", "path", "path_bytes")]
        return hashlib.sha256(repr(place).encode()).hexdigest()[:8]

    @cached_property
    def _keys(self) -> np.ndarray:
        """(photos,) uint64, one number for the first 16 digits of each hash."""
        keys = np.empty(len(self._photos), np.uint64)
        for positions, part in self._photos.batches(["sha256"]):
            keys[positions] = _folded(whole(part["sha256"]).buffers()[2], len(part), 64)
        return keys

    @cached_property
    def _repeated_keys(self) -> np.ndarray:
        """Sorted, and ending in the largest number, so that a binary search stays inside."""
        keys = np.sort(self._keys)
        return np.append(keys[1:][keys[1:] == keys[:-1]], np.uint64(2**64 - 1))


def _folded(text: bytes, count: int, width: int) -> np.ndarray:
    words = np.frombuffer(text, np.uint64, count * width // 8).reshape(count, -1)
    return np.asarray(words[:, 0] * np.uint64(0x9E3779B97F4A7C15) + words[:, 1])
