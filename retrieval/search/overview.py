"""A collection at a glance. Each count can be opened as the very photos that it counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import overload

import numpy as np

from retrieval.errors import OutfitError
from retrieval.files import printable
from retrieval.photos.skipping import Skipped
from retrieval.search.look_map import LookMap, look_map
from retrieval.search.query_embedding import in_outfit
from retrieval.search.results import Hit, Hits
from retrieval.search.view import View
from retrieval.storage.schema import COLOR_COLUMNS
from retrieval.tags import PATTERN, tag_word

Groups = dict[str, np.ndarray]  # for each value, its photos' positions, rising

_MOST_PERIODS = 24
_TIMELINE_ROWS = 10


@dataclass(frozen=True, eq=False)
class Photos(Sequence[Hit]):
    """Each is described only when asked for, so that one page of a million is quick."""

    _view: View
    _positions: np.ndarray

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, place: int) -> Hit: ...
    @overload
    def __getitem__(self, place: slice) -> list[Hit]: ...
    def __getitem__(self, place: int | slice) -> Hit | list[Hit]:
        if isinstance(place, slice):
            return list(map(self._view.hit, self._positions[place].tolist()))
        return self._view.hit(int(self._positions[place]))


class Overview:
    """Of one commit. `by` is garment, color, pattern, outfit or source; or all, bare or undated."""

    def __init__(self, view: View) -> None:
        self.view, self._snapshot = view, view.snapshot
        self.model = view.snapshot.manifest.model.name
        self._groups = cache(self._grouped)

    def counts(self, by: str) -> dict[str, int]:
        """How many photos show each value, the commonest first."""
        return {value: len(photos) for value, photos in self._groups(by).items()}

    def photos(self, by: str, value: str = "", period: str = "") -> Photos:
        """`period` is a year, a month or a day, as in 2024-03. `bare` photos show no garment."""
        positions = self._groups(by).get(value, np.empty(0, int))
        return Photos(
            self.view, positions[self._within(period, positions)] if period else positions
        )

    @cached_property
    def periods(self) -> dict[str, int]:
        """Photos by day, month or year of capture: the finest unit that gives few periods."""
        if not len(dates := self._captured[~np.isnat(self._captured)]):
            return {}
        for unit in "DMY":
            rounded = dates.astype(f"datetime64[{unit}]")
            periods = np.append(np.arange(rounded.min(), rounded.max()), rounded.max())
            if len(periods) <= _MOST_PERIODS:
                break
        else:  # such as with a camera whose clock was never set
            periods = np.unique(rounded)
        counts = np.bincount(periods.searchsorted(rounded), minlength=len(periods))
        return dict(zip(map(str, periods), counts.tolist(), strict=True))

    def timeline(self, by: str) -> dict[str, dict[str, int]]:
        """For the commonest values, how many of each period's photos show them."""
        return {
            value: {period: int(self._within(period, photos).sum()) for period in self.periods}
            for value, photos in list(self._groups(by).items())[:_TIMELINE_ROWS]
        }

    @cached_property
    def map(self) -> LookMap:
        return look_map(self.view)

    @cached_property
    def duplicates(self) -> list[Hits]:
        return self.view.duplicates()

    @cached_property
    def skipped(self) -> list[Skipped]:
        return self._snapshot.skipped()

    @cached_property
    def _captured(self) -> np.ndarray:
        return np.asarray(self._snapshot.photos.arrow("captured").to_numpy(), "datetime64[ms]")

    def _within(self, period: str, positions: np.ndarray) -> np.ndarray:
        try:
            start = np.datetime64(period)
        except ValueError:
            raise OutfitError(f"'{period}' is not a period. Write it as 2024 or 2024-03.") from None
        return np.asarray(self._captured[positions].astype(start.dtype) == start)

    def _grouped(self, by: str) -> Groups:
        snapshot = self._snapshot
        everything, classes = np.arange(len(snapshot)), snapshot.garments.categories("name")
        photo_of = snapshot.people.parents[snapshot.garments.parents]
        match by:
            case "all":
                return {"": everything}
            case "bare":
                return {"": np.setdiff1d(everything, photo_of[~classes.is_in("")])}
            case "undated":
                return {"": np.flatnonzero(np.isnat(self._captured))}
            case "source":
                paths = [printable(source.path) for source in snapshot.sources]
                return _groups(everything, snapshot.photos.column("source"), paths)
            case "garment":
                return _groups(photo_of, classes.codes, classes.names)
            case "color":
                colors = snapshot.garments.categories(COLOR_COLUMNS[0])
                return _groups(photo_of, colors.codes, colors.names)
            case "pattern":
                chosen = snapshot.tags.categories("key").is_in(PATTERN)
                values = snapshot.tags.categories("value")
                groups = _groups(
                    photo_of[snapshot.tags.parents[chosen]], values.codes[chosen], values.names
                )
                return {tag_word(PATTERN, value): photos for value, photos in groups.items()}
            case "outfit":
                return self._outfits()
        raise OutfitError(f"Photos are counted by garment, color, pattern or outfit, not '{by}'.")

    def _outfits(self) -> Groups:
        """Each person's set of main garments, as bits."""
        garments, people = self._snapshot.garments, self._snapshot.people
        classes, sets = garments.categories("name"), np.zeros(len(people), np.int64)
        names = sorted(filter(in_outfit, classes.names))
        for bit, name in enumerate(names):
            sets[garments.parents[classes.is_in(name)]] |= 1 << bit
        distinct, codes = np.unique(sets, return_inverse=True)
        titles = [
            " + ".join(name for bit, name in enumerate(names) if bits >> bit & 1)
            for bits in distinct.tolist()
        ]
        return _groups(people.parents, codes, titles)


def _groups(photos: np.ndarray, codes: np.ndarray, names: Sequence[str]) -> Groups:
    """From rows, each with its photo and a place in `names`. The largest group comes first."""
    order = np.argsort(codes, kind="stable")
    ends = np.cumsum(np.bincount(codes, minlength=len(names)))
    groups = zip(names, map(np.unique, np.split(photos[order], ends)), strict=False)
    named = [(name, members) for name, members in groups if name and len(members)]
    return dict(sorted(named, key=lambda group: -len(group[1])))
