"""Questions about all the garments of a snapshot at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from retrieval.parsing.colors import MAIN_COLORS, SHADE_WEIGHTS
from retrieval.parsing.outfit import Garment
from retrieval.search.recent import Recent
from retrieval.search.vocabulary import Term
from retrieval.storage.schema import COLOR_COLUMNS
from retrieval.storage.snapshot import Snapshot
from retrieval.tags import Tag

NO_GARMENT = ""  # the class of the one row that a person without garments has
_NOTICEABLE = 0.35  # a second colour names the garment too from this share on
_OTHER_SHADE = 7.0  # the Lab distance at which they are no longer one dye
_OTHER_COLOR = 45.0  # the Lab distance at which two colours have nothing in common


class GarmentTable:
    def __init__(self, snapshot: Snapshot) -> None:
        self._table, self._tags, self._people = snapshot.garments, snapshot.tags, snapshot.people
        self._matches, self._appearances = Recent(48), Recent(2)

    def is_of(self, *classes: str) -> np.ndarray:
        """(garments,) booleans."""
        return self._table.categories("name").is_in(*classes)

    @cached_property
    def dressed(self) -> np.ndarray:
        """(people,) booleans: whether any garment was recognised."""
        dressed = np.ones(len(self._people), bool)
        dressed[self._table.parents[self.is_of(NO_GARMENT)]] = False
        return dressed

    def matching(self, term: Term) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the garments that fit the term, and how surely, above 0 and up to 1."""
        return self._matches.get(term, lambda: self._matching(term))

    def confidence(self, term: Term) -> np.ndarray:
        """(people,) from 0, where nothing that the person wears fits the term, to 1."""
        positions, fits = self.matching(term)
        scores, wearers = np.zeros(len(self._people), np.float32), self._table.parents[positions]
        if term.tags:  # a photo of jeans comes before one of a top with a strip of jeans below
            areas = self._table.column("area")
            largest = areas[self._first_garments[wearers]]
            fits = fits * np.sqrt((areas[positions] + 1e-6) / (largest + 1e-6))
        np.maximum.at(scores, wearers, fits)
        return scores

    def of_people(self, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These people's garments, one person after another, and where each person's begin."""
        first = self._first_garments[people]
        counts = self._first_garments[people + 1] - first
        starts = np.cumsum(counts) - counts
        return np.repeat(first - starts, counts) + np.arange(counts.sum()), starts

    def appearances(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The positions of one class, and their (N, 32) vectors, where there are no looks."""

        def read() -> tuple[np.ndarray, np.ndarray]:
            positions = np.flatnonzero(self.is_of(name))
            return positions, self._table.take("appearance", positions).astype(np.float32)

        return self._appearances.get(name, read)

    def color_distance(self, positions: np.ndarray, garments: Sequence[Garment]) -> np.ndarray:
        """From 0 to 1, to the nearest of `garments` in colour."""
        labs = self._table.column("color_labs")[positions].reshape(-1, MAIN_COLORS, 3)
        shares = self._table.column("color_shares")[positions]
        return np.asarray(np.min([_color_distance(labs, shares, g) for g in garments], axis=0))

    def same_shade(self, positions: np.ndarray, garments: Sequence[Garment]) -> np.ndarray:
        """(garments, positions): 1 where the main colours are equal, and 0 where they differ."""
        labs = self._table.column("color_labs")[positions].reshape(-1, MAIN_COLORS, 3)[:, 0]
        wanted = np.array([g.colors[0].lab if g.colors else (np.inf,) * 3 for g in garments])
        gaps = np.linalg.norm((wanted[:, None] - labs) * SHADE_WEIGHTS, axis=2)
        return np.asarray(np.maximum(1 - gaps / _OTHER_SHADE, 0) * labs.any(axis=1))

    @cached_property
    def _first_garments(self) -> np.ndarray:
        counts = np.bincount(self._table.parents, minlength=len(self._people))
        return np.concatenate([[0], np.cumsum(counts)])

    def _matching(self, term: Term) -> tuple[np.ndarray, np.ndarray]:
        if term.tags and not term.garments:  # a tag holds whatever the class, even none
            positions, fits = self._tagged(term.tags[0])
            tags = term.tags[1:]
        else:
            chosen = self.is_of(*term.garments) if term.garments else ~self.is_of(NO_GARMENT)
            positions, tags = np.flatnonzero(chosen), term.tags
            fits = self._table.column("confidence")[positions]
        for tag in tags:
            tagged, confidences = self._tagged(tag)
            everywhere = np.zeros(len(self._table), np.float32)
            everywhere[tagged] = confidences
            fits = fits * everywhere[positions]
        if term.colors:
            ranks = (self._table.categories(column) for column in COLOR_COLUMNS)
            named = np.stack([names.is_in(*term.colors)[positions] for names in ranks], axis=1)
            share = (self._table.column("color_shares")[positions] * named).sum(axis=1)
            fits = fits * share * (named[:, 0] | (share >= _NOTICEABLE))
        return positions[fits > 0].astype(np.int32), fits[fits > 0]

    def _tagged(self, tag: Tag) -> tuple[np.ndarray, np.ndarray]:
        rows = self._tags.categories("value").is_in(tag.value)
        rows = np.flatnonzero(rows & self._tags.categories("key").is_in(tag.key))
        return self._tags.parents[rows], self._tags.column("confidence")[rows]


def _color_distance(labs: np.ndarray, shares: np.ndarray, garment: Garment) -> np.ndarray:
    """How far each side's colours lie from the other's nearest, by share."""
    theirs = np.array([color.lab for color in garment.colors], np.float32)
    their_shares = np.array([color.share for color in garment.colors], np.float32)
    gaps = np.linalg.norm((labs[:, :, None] - theirs) * SHADE_WEIGHTS, axis=3)
    gaps = np.where(shares[..., None] > 0, np.minimum(gaps / _OTHER_COLOR, 1), 1)
    onward = gaps.min(axis=1) @ their_shares / their_shares.sum()
    back = (gaps.min(axis=2) * shares).sum(axis=1) / np.maximum(shares.sum(axis=1), 1e-9)
    return np.asarray((onward + back) / 2)
