"""Copies: one photo resized or saved again, known by its perceptual hash."""

from collections.abc import Iterator
from itertools import batched, product

import numpy as np

_LEVELS = 3  # of 255: saving or resizing a photo moves each cell of its hash by less
_TINT_LEVELS = 4  # and moves a cell's three channels alike, where another trim colour does not
_TELLING = [43, 64]  # the green of two middle cells, which alone rule out nearly all others
_BIN = 2 * _LEVELS + 1
_LEAF = 64  # hashes that are compared pair by pair


def copies_among(hashes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of every pair of copies in (N, 108) and (M, 108) uint8, in rising order."""
    near = np.ones((len(hashes), len(others)), bool)
    for cell in _TELLING:
        near &= np.abs(hashes[:, cell, None].astype(np.int16) - others[:, cell]) <= _LEVELS
    first, second = np.nonzero(near)
    gaps = hashes[first].astype(np.int16) - others[second]
    same = np.flatnonzero(np.abs(gaps).max(axis=1) <= _LEVELS)
    tints = np.ptp(gaps[same].reshape(len(same), hashes.shape[1] // 3, 3), axis=2)
    same = same[tints.max(axis=1) <= _TINT_LEVELS]
    return first[same], second[same]


class Originals:
    """The hashes of the hits so far, filed by two cells so that few need comparing."""

    def __init__(self) -> None:
        self._hashes: list[bytes] = []
        self._bins: dict[tuple[int, ...], list[int]] = {}

    def add(self, content: bytes) -> None:
        reach = ({(content[c] + gap) // _BIN for gap in (-_LEVELS, _LEVELS)} for c in _TELLING)
        for key in product(*reach):
            self._bins.setdefault(key, []).append(len(self._hashes))
        self._hashes.append(content)

    def of(self, content: bytes) -> list[int]:
        """The places of those that this is a copy of, earliest first."""
        if not (near := self._bins.get(tuple(content[cell] // _BIN for cell in _TELLING))):
            return []
        joined = b"".join([content, *(self._hashes[place] for place in near)])
        hashes = np.frombuffer(joined, np.uint8).reshape(-1, len(content))
        return [near[place] for place in copies_among(hashes[:1], hashes[1:])[1]]


def groups_of_copies(hashes: np.ndarray) -> list[np.ndarray]:
    """The positions of each group of two or more, the largest group first."""
    if not len(hashes):
        return []
    as_text = np.ascontiguousarray(hashes).view(f"V{hashes.shape[1]}").ravel()
    _, firsts, inverse = np.unique(as_text, return_index=True, return_inverse=True)
    leaders = firsts[inverse]  # a forest, in which each photo points to an earlier copy or itself

    def root(position: int) -> int:
        while leaders[position] != position:
            leaders[position] = leaders[leaders[position]]
            position = leaders[position]
        return position

    for leaf in _leaves(hashes, firsts):
        for block in map(np.array, batched(leaf, _LEAF)):
            first, second = copies_among(hashes[block], hashes[leaf])
            # One link each is enough, and stays linear where thousands of frames are alike.
            earliest = np.diff(first, prepend=-1) != 0
            links = np.stack([block[first[earliest]], leaf[second[earliest]]], axis=1)
            for link in links[links[:, 0] != links[:, 1]].tolist():
                earlier, later = sorted(map(root, link))
                leaders[later] = earlier
    while ((further := leaders[leaders]) != leaders).any():
        leaders = further
    members = np.flatnonzero(np.bincount(leaders)[leaders] > 1)
    members = members[np.argsort(leaders[members], kind="stable")]
    groups = np.split(members, np.flatnonzero(np.diff(leaders[members])) + 1)
    return sorted(groups, key=len, reverse=True) if len(members) else []


def _leaves(hashes: np.ndarray, positions: np.ndarray) -> Iterator[np.ndarray]:
    """The leaves of a k-d tree whose halves overlap by the tolerance, so no copies are parted."""
    pending = [positions]
    while pending:
        part = pending.pop()
        if len(part) > _LEAF:
            sample = hashes[part[:: len(part) // _LEAF]].astype(np.float32)
            values = hashes[part, sample.std(axis=0).argmax()]
            middle = float(values.mean())
            halves = [part[values <= middle + _LEVELS], part[values > middle]]
            if len(halves[0]) < len(part) and sum(map(len, halves)) < 1.3 * len(part):
                pending += halves
                continue
        yield part
