"""Which people a search may return. Every filter must hold for one and the same person."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from retrieval.catalogue.selection import Selection
from retrieval.search.garment_table import GarmentTable
from retrieval.search.recent import Recent
from retrieval.search.vocabulary import Term
from retrieval.storage.snapshot import Snapshot


@dataclass(frozen=True)
class Filters:
    wearing: tuple[Term, ...] = ()
    without: tuple[Term, ...] = ()
    where: tuple[str, ...] = ()


class Allowed:
    """The rows that pass some filters, as booleans. Faiss keeps a selection for each array."""

    def __init__(
        self, snapshot: Snapshot, table: GarmentTable, selection: Selection, filters: Filters
    ) -> None:
        self.filters, self.selection = filters, selection
        self.answers = Recent(8)  # counts and facets, which a page asks for at every click
        self._snapshot, self._table = snapshot, table
        self.people: np.ndarray = selection.allowed[snapshot.people.parents]
        for term in filters.wearing:
            self.people &= table.confidence(term) > 0
        for term in filters.without:
            self.people[snapshot.garments.parents[table.matching(term)[0]]] = False

    @cached_property
    def dressed(self) -> np.ndarray:
        """The people on whom a garment was recognised."""
        return np.asarray(self.people & self._table.dressed)

    @cached_property
    def undressed(self) -> np.ndarray:
        """The positions of the others."""
        return np.flatnonzero(self.people & ~self._table.dressed)

    @cached_property
    def garments(self) -> np.ndarray:
        return np.asarray(self.people[self._snapshot.garments.parents])

    @cached_property
    def photos(self) -> np.ndarray:
        return self.first_people >= 0

    @cached_property
    def first_people(self) -> np.ndarray:
        """For each photo, its most prominent person who passes, or -1."""
        people = np.flatnonzero(self.people)
        photos = self._snapshot.people.parents[people]
        leading = np.diff(photos, prepend=-1) != 0
        first = np.full(len(self._snapshot), -1, np.int32)
        first[photos[leading]] = people[leading]
        return first
