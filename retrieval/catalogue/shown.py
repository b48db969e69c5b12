"""The fields that a caller may see. Nothing that leaves the catalogue comes from any other."""

import html
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from retrieval.catalogue import columns
from retrieval.catalogue.stored import Links
from retrieval.errors import OutfitError
from retrieval.storage.arrays import whole

if TYPE_CHECKING:
    from retrieval.catalogue.field import Field

_ENTITY = re.compile(r"&#?\w+;")  # shops keep their titles as HTML, as in `Tech&trade; Tee`
_WITHOUT_CENTS = ("¥", "円", "₩", "원", "JPY", "KRW", "VND")

# Fields that a model gives each photo: their values, and each photo's place among them or -1.
PhotoFields = Mapping[str, tuple[pa.Array, np.ndarray]]


class ShownFields:
    def __init__(
        self, table: pa.Table, of_photos: PhotoFields, links: Links, named: Iterable[str] | None
    ) -> None:
        own = [name for name in table.column_names if name not in columns.INTERNAL]
        self.names = list(dict.fromkeys([*of_photos, *own]))
        self._restricted = named is not None
        if named is not None:
            wanted = {name.strip().casefold(): name for name in named}
            self.names = [name for name in self.names if name.casefold() in wanted]
            if unknown := wanted.keys() - {name.casefold() for name in self.names}:
                raise OutfitError(  # without suggestions, since a running service may say it
                    f"--fields names '{wanted[min(unknown)]}', and the index has no such field. "
                    "`outfit info` lists its fields."
                )
        self.of_table = {name: whole(table[name]) for name in own if name in self.names}
        self.of_photos = {n: of_photos[n] for n in self.names if n not in self.of_table}
        self._notes = {name: table.field(name).metadata or {} for name in self.of_table}
        self._links = links
        self._title = columns.first_named(self.of_table, columns.TITLE)
        self._price = columns.first_named(self.of_table, columns.PRICE)

    def fields(self) -> dict[str, Field]:
        if self.names:
            return self._fields
        if self._restricted:
            raise OutfitError("No fields are open to conditions or grouping. Leave them out.")
        raise OutfitError("The index has no fields. Add some: outfit index --metadata FILE")

    def field(self, name: str) -> Field:
        from retrieval.catalogue.conditions import field_named

        return self.fields().get(name) or field_named(name, self.fields())

    def cells_of_links(self, name: str) -> np.ndarray:
        """For each link, its cell of this field, or -1."""
        if name in self.of_table:
            return self._links.variants
        return np.asarray(self.of_photos[name][1].take(self._links.photos))

    def of_variant(self, variant: int) -> dict[str, Any]:
        return {name: cells[variant].as_py() for name, cells in self.of_table.items()}

    def of_photo(self, photo: int) -> dict[str, Any]:
        found = self.of_photos.items()
        return {name: cells[at[photo]].as_py() for name, (cells, at) in found if at[photo] >= 0}

    def title(self, variant: int) -> str | None:
        title = self.of_table[self._title][variant].as_py() if self._title else None
        if title is None:
            return None
        return _ENTITY.sub(lambda entity: html.unescape(entity[0]), str(title))

    def price(self, variants: np.ndarray) -> str | None:
        if not self._price:
            return None
        prices = [self.of_table[self._price][variant].as_py() for variant in variants.tolist()]
        prices = [price for price in prices if price is not None]
        if not prices or not isinstance(prices[0], int | float):
            return str(prices[0]) if prices else None
        currency = self._notes[self._price].get(b"currency", b"").decode().partition(" ")[0]
        amount = f"{min(prices):,.{0 if currency in _WITHOUT_CENTS else 2}f}"
        amount = currency + amount if currency in ("$", "£", "€", "¥") else f"{amount} {currency}"
        return ("from " if len(set(prices)) > 1 else "") + amount.strip()

    @cached_property
    def _fields(self) -> dict[str, Field]:
        from retrieval.catalogue.field import Field  # Arrow's compute layer is slow to import

        return {
            name: Field(name, self.of_table[name], is_list=b"list" in self._notes[name])
            if name in self.of_table
            else Field(name, self.of_photos[name][0])
            for name in self.names
        }
