"""The photos that pass some conditions, each with the variant by which it passed."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from retrieval.catalogue.products import Products
from retrieval.catalogue.shown import ShownFields
from retrieval.catalogue.stored import Links

_FEW_VALUES = 200


class Selection:
    """Arrays have an entry for each photo, and -1 means none. Do not change them."""

    def __init__(
        self, shown: ShownFields, products: Products, links: Links, passing: np.ndarray | None
    ) -> None:
        self._shown, self._products, self._links = shown, products, links
        self._passing = np.ones(len(links.photos), bool) if passing is None else passing
        self._chosen = links.starts[:-1].copy()
        self._groups: dict[str, np.ndarray] = {}
        if passing is not None and len(passing) > len(self._chosen):
            found = np.flatnonzero(passing)
            found = found[np.diff(links.photos[found], prepend=-1) != 0]  # each photo's first
            self._chosen[links.photos[found]] = found
        self.allowed: np.ndarray = self._passing[self._chosen]
        self.variants: np.ndarray = links.variants[self._chosen]

    @cached_property
    def products(self) -> np.ndarray:
        return self._products.numbers.take(self.variants)

    def product_id(self, photo: int) -> str | None:
        return self._products.id_of(int(self.variants[photo]))

    def fields(self, photo: int) -> dict[str, Any]:
        variant = int(self.variants[photo])
        return self._shown.of_photo(photo) | (
            self._shown.of_variant(variant) if variant >= 0 else {}
        )

    def card(self, photo: int) -> tuple[str | None, str | None]:
        """The title, and the lowest price of the variants that passed."""
        if (variant := int(self.variants[photo])) < 0:
            return None, None
        own = slice(*self._links.starts[photo : photo + 2])
        passed = self._links.variants[own][self._passing[own]]
        passed = passed[self._products.numbers[passed] == self._products.numbers[variant]]
        return self._shown.title(variant), self._shown.price(np.append(passed, variant))

    def groups(self, name: str) -> np.ndarray:
        """A number for each distinct value of the field."""
        field = self._shown.field(name)
        if field.name not in self._groups:
            cells = self._shown.cells_of_links(field.name)[self._chosen]
            self._groups[field.name] = field.codes.take(cells)
        return self._groups[field.name]

    def facets(self, names: Iterable[str] | None, photos: np.ndarray) -> dict[str, dict[str, int]]:
        """How many products of these photos have a passing variant with each value.

        `photos` are positions or booleans. Without names, the fields that have few values.
        """
        wanted = np.zeros(len(self.allowed), bool)
        wanted[photos] = True
        links = np.flatnonzero(self._passing & wanted[self._links.photos])
        # A photo without a product counts by itself.
        owners = self._products.numbers.take(self._links.variants[links]).astype(np.int64)
        owners = np.where(owners < 0, self._links.photos[links], owners + len(wanted))
        fields = map(self._shown.field, self._shown.names if names is None else names)
        return {
            field.name: field.counts(self._shown.cells_of_links(field.name)[links], owners)
            for field in {field.name: field for field in fields}.values()
            if names is not None or len(field.distinct) <= _FEW_VALUES
        }

    def columns(self, photos: np.ndarray) -> dict[str, pa.Array]:
        """Every field, for these positions."""
        sources = {n: (cells, self.variants) for n, cells in self._shown.of_table.items()}
        sources |= self._shown.of_photos
        taken = {}
        for name in self._shown.names:
            cells, places = sources[name][0], sources[name][1][photos]
            column = cells.take(pa.array(places, mask=places < 0))
            taken[name] = column.cast("string") if pa.types.is_dictionary(cells.type) else column
        return taken
