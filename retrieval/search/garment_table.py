"""Questions about every row's garments at once."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
import pyarrow as pa

from retrieval.parsing.colors import MAIN_COLORS, SHADE_WEIGHTS
from retrieval.parsing.outfit import Garment
from retrieval.search.vocabulary import Term
from retrieval.storage.manifest import Segment
from retrieval.storage.schema import as_numpy
from retrieval.storage.snapshot import Snapshot
from retrieval.taxonomy import MERGED_INTO, OUTFIT_CLASSES

# The garments without their appearance, which is most of their size.
DESCRIPTIONS = ",".join(
    f"garments.list.element.{n}" for n in ("name", "confidence", "area", "colors")
)
_APPEARANCES = "garments.list.element.appearance"
_NOTICEABLE = 0.35  # a second colour names the garment too from this share on
_OTHER_COLOR = 45.0  # the Lab distance at which two colours have nothing in common


@dataclass(frozen=True)
class Wearers:
    """Every row that shows one garment."""

    positions: np.ndarray  # (N,)
    confidences: np.ndarray  # (N,)
    color_names: np.ndarray  # (N, 3) numbers into `names`
    names: list[str]
    shares: np.ndarray  # (N, 3), zero where there are fewer colours
    labs: np.ndarray  # (N, 3, 3)

    def color_distance(self, garment: Garment) -> np.ndarray:
        """From 0 to 1: how far each side's colours lie from the other's nearest, by share."""
        theirs = np.array([color.lab for color in garment.colors], np.float32)
        their_shares = np.array([color.share for color in garment.colors], np.float32)
        gaps = np.linalg.norm((self.labs[:, :, None] - theirs) * SHADE_WEIGHTS, axis=3)
        gaps = np.where(self.shares[..., None] > 0, np.minimum(gaps / _OTHER_COLOR, 1), 1)
        onward = gaps.min(axis=1) @ their_shares / their_shares.sum()
        back = (gaps.min(axis=2) * self.shares).sum(axis=1) / self.shares.sum(axis=1)
        return np.asarray((onward + back) / 2)


class GarmentTable:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._names = cache(self._encoded_names)
        self.wearers = lru_cache(6)(self._wearers)
        self.appearances = lru_cache(2)(self._appearances)
        self.confidence = lru_cache(24)(self._confidence)

    @cached_property
    def wearable(self) -> np.ndarray:
        return self._snapshot.numbers("wearable", bool)

    def counts(self) -> tuple[Counter[str], Counter[str], Counter[tuple[str, ...]]]:
        """How many photos show each garment; garments have each main colour; show each outfit."""
        garments, colors, outfits = (
            Counter[str](),
            Counter[str](),
            np.zeros(len(self._snapshot), int),
        )
        for name in self._snapshot.manifest.model.labels:
            if len((wearers := self._wearers(name)).positions):
                garments[name] = len(wearers.positions)
                colors.update(
                    dict(
                        zip(
                            wearers.names,
                            np.bincount(wearers.color_names[:, 0]).tolist(),
                            strict=False,
                        )
                    )
                )
                if (merged := MERGED_INTO.get(name)) in OUTFIT_CLASSES:
                    outfits[wearers.positions] |= 1 << OUTFIT_CLASSES.index(merged)
        sets = {
            tuple(name for bit, name in enumerate(OUTFIT_CLASSES) if code >> bit & 1): int(count)
            for code, count in zip(
                *np.unique(outfits[outfits > 0], return_counts=True), strict=True
            )
        }
        return garments, +colors, Counter(sets)

    def _confidence(self, term: Term) -> np.ndarray:
        """For each row, from 0 (does not show it) to 1."""
        scores = np.zeros(len(self._snapshot), np.float32)
        for segment, start, garments, owners, chosen in self._chosen(term.garment):
            fit = as_numpy(garments.field("confidence"))[chosen]
            if term.colors:
                colors = garments.field("colors")
                places, present = _color_places(colors, chosen)
                shares = as_numpy(colors.values.field("share"))[places] * present
                named = _is_one_of(self._names(segment)[1], term.colors, places)
                share = (shares * named).sum(axis=1)
                fit = fit * share * (named[:, 0] | (share >= _NOTICEABLE))
            np.maximum.at(scores, start + owners, fit)
        return scores

    def _wearers(self, name: str) -> Wearers:
        names: dict[str, int] = {}
        none = np.empty((0, MAIN_COLORS), np.float32)
        parts = [
            (
                np.empty(0, int),
                none[:, 0],
                none.astype(np.int8),
                none,
                np.empty((0, MAIN_COLORS, 3), np.float32),
            )
        ]
        for segment, start, garments, owners, chosen in self._chosen(name):
            colors = garments.field("colors")
            places, present = _color_places(colors, chosen)
            *lab, shares = (
                as_numpy(colors.values.field(f))[places] for f in ("l", "a", "b", "share")
            )
            written = self._names(segment)[1]
            numbers = [names.setdefault(n, len(names)) for n in written.dictionary.to_pylist()]
            color_names = np.array(numbers, np.int8)[as_numpy(written.indices)[places]]
            confidences = as_numpy(garments.field("confidence"))[chosen]
            parts.append(
                (start + owners, confidences, color_names, shares * present, np.stack(lab, -1))
            )
        positions, confidences, color_names, shares, labs = map(
            np.concatenate, zip(*parts, strict=True)
        )
        return Wearers(positions, confidences, color_names, list(names), shares, labs)

    def _appearances(self, name: str) -> np.ndarray:
        """(N, 32), in the order of `wearers`."""
        parts = []
        for segment, *_, chosen in self._chosen(name):
            garments = self._snapshot.read(segment, [_APPEARANCES]).column(0).combine_chunks()
            parts.append(as_numpy(garments.values.field("appearance"))[chosen])
        return np.concatenate(parts, dtype=np.float32)

    def _encoded_names(self, segment: Segment) -> list[pa.DictionaryArray]:
        """Of the garments and their colours. They are stored as text, which pandas needs."""
        garments = self._snapshot.column(segment, DESCRIPTIONS).values
        owners = (garments, garments.field("colors").values)
        return [owner.field("name").dictionary_encode() for owner in owners]

    def _chosen(
        self, name: str | None
    ) -> Iterator[tuple[Segment, int, pa.StructArray, np.ndarray, np.ndarray]]:
        """A segment, its start, its garments, and the rows and places of those with this name."""
        snapshot = self._snapshot
        for segment, start in zip(
            snapshot.manifest.segments, snapshot.starts.tolist(), strict=False
        ):
            lists = snapshot.column(segment, DESCRIPTIONS)
            names = self._names(segment)[0]
            if not len(names):
                continue
            chosen = np.flatnonzero(_is_one_of(names, (name,))) if name else np.arange(len(names))
            if len(chosen):
                owners = as_numpy(lists.offsets).searchsorted(chosen, "right") - 1
                yield segment, start, lists.values, owners, chosen


def _is_one_of(
    column: pa.DictionaryArray, names: tuple[str, ...], places: np.ndarray | slice = np.s_[:]
) -> np.ndarray:
    wanted = np.array([name in names for name in column.dictionary.to_pylist()])
    return np.asarray(wanted.take(as_numpy(column.indices)[places]))


def _color_places(colors: pa.ListArray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) places among all colours, padded with the last, and which of them are real."""
    offsets = as_numpy(colors.offsets)
    places, ends = offsets[chosen, None] + np.arange(MAIN_COLORS), offsets[chosen + 1, None]
    return np.minimum(places, ends - 1), places < ends
