"""A snapshot's fields and products, as searches ask for them."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from retrieval.catalogue import columns
from retrieval.catalogue.products import Product, Products
from retrieval.catalogue.selection import Selection
from retrieval.catalogue.shown import PhotoFields, ShownFields
from retrieval.catalogue.stored import Links, read_links, read_variants
from retrieval.errors import OutfitError, UnknownPhotoError
from retrieval.storage.arrays import whole
from retrieval.storage.snapshot import Snapshot

if TYPE_CHECKING:
    from retrieval.catalogue.grammar import Comparison

_SELECTIONS_KEPT = 8
_MOST_SUGGESTED_VALUES = 50


class UnknownProductError(UnknownPhotoError):
    """No product of the collection has this id."""


class Catalogue:
    """With `fields`, every answer and every refusal is that of a table with no other column."""

    def __init__(
        self,
        snapshot: Snapshot,
        photo_fields: PhotoFields | None = None,
        fields: Iterable[str] | None = None,
    ) -> None:
        table, self._links = pa.Table.from_arrays([], []), Links.none(len(snapshot))
        settings: Mapping[str, str] = {}
        if stored := snapshot.manifest.catalogue:
            table, settings = read_variants(snapshot, stored), stored.settings
            self._links = read_links(snapshot, stored, table)
        self._table = table
        self._shown = ShownFields(table, photo_fields or {}, self._links, fields)
        self._products = Products(table, settings, self.names)
        self._selections: dict[tuple[str, ...], Selection] = {}
        self._lock = threading.Lock()

    @property
    def names(self) -> list[str]:
        return self._shown.names

    def field_name(self, name: str) -> str:
        return self._shown.field(name).name

    def select(self, conditions: Sequence[str] = ()) -> Selection:
        """The photos of which one variant meets all these conditions."""
        key = tuple(conditions)
        with self._lock:
            selection = self._selections.pop(key, None)
        if selection is None:
            selection = Selection(self._shown, self._products, self._links, self._passing(key))
        with self._lock:
            self._selections[key] = selection
            if len(self._selections) > _SELECTIONS_KEPT:
                del self._selections[next(iter(self._selections))]
        return selection

    def product(self, product_id: str) -> Product:
        """By its own id, its style's, or the SKU of one of its variants."""
        variants = self._products.variants_of(product_id)
        if not variants.size:
            variants = self._variants_by_sku(product_id)
        if not variants.size:
            raise UnknownProductError("That product is not in the collection. Check its id.")
        rows = [self._shown.of_variant(variant) for variant in variants.tolist()]
        common = {n: value for n, value in rows[0].items() if all(r[n] == value for r in rows)}
        ids = {self._products.id_of(variant) or product_id for variant in variants.tolist()}
        return Product(
            id=min(ids) if len(ids) == 1 else min(ids).rpartition(":")[0] or product_id,
            title=self._shown.title(int(variants[0])),
            price=self._shown.price(variants),
            fields=common,
            variants=[{n: value for n, value in row.items() if n not in common} for row in rows],
            photos=self._links.photos_of(variants),
        )

    @cached_property
    def suggested_conditions(self) -> list[str]:
        """`field=value` for each text field with few values."""
        from retrieval.catalogue.grammar import written

        suggestions = []
        for field in map(self._shown.field, self.names):
            if field.is_text and len(field.distinct) <= _MOST_SUGGESTED_VALUES:
                values = (value for value in field.distinct.to_pylist() if len(value) <= 80)
                suggestions += [written(field.name, value) for value in sorted(values)]
        return suggestions

    def texts(self) -> list[tuple[pa.Array, np.ndarray]]:
        """What the table says that each photo sells: its kind first, then its title.

        Each is distinct texts, and every photo's place among them or -1. They serve ranking and
        are never shown, so they come from all the columns.
        """
        from retrieval.catalogue.field import Field

        names = columns.all_named(self._table.column_names, columns.KIND + columns.TITLE)
        fields = (Field(name, whole(self._table[name])) for name in names)
        return [(f.distinct, f.codes.take(self.select().variants)) for f in fields if f.is_text]

    def _passing(self, conditions: tuple[str, ...]) -> np.ndarray | None:
        if not conditions:
            return None
        from retrieval.catalogue.conditions import evaluate, read_conditions

        def test(comparison: Comparison) -> Any:
            field = self._shown.field(comparison.field)
            passing = field.test(comparison.sign, [value.text for value in comparison.values])
            return passing.take(self._shown.cells_of_links(field.name))

        return evaluate(read_conditions(conditions, self._shown.fields()), test)

    def _variants_by_sku(self, sku: str) -> np.ndarray:
        for name in columns.all_named(self._shown.of_table, columns.VARIANT_ID):
            try:
                passing = self._shown.field(name).test("=", [sku[:200]])
            except OutfitError:  # the column holds numbers, and this is none
                continue
            if passing.any():
                variant, numbers = int(passing.argmax()), self._products.numbers[:-1]
                if numbers[variant] < 0:
                    return np.array([variant])
                return np.flatnonzero(numbers == numbers[variant])
        return np.empty(0, np.int64)
