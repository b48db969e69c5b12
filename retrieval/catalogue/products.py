"""Which variants make one product, and the ids by which products are known."""

import hashlib
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from retrieval.catalogue.columns import COLORWAY, STYLE
from retrieval.storage.arrays import as_numpy, whole


@dataclass(frozen=True)
class Product:
    id: str
    title: str | None
    price: str | None  # as a card shows it, such as "from 19.99 CAD"
    fields: dict[str, Any]  # those in which its variants agree
    variants: list[dict[str, Any]]  # the fields in which they differ
    photos: list[int]  # positions


class Products:
    """A style is what the table calls a product. Each of its colourways is a product here."""

    def __init__(self, table: pa.Table, settings: Mapping[str, str], shown: Container[str]) -> None:
        self._count, self._known = len(table), STYLE in table.column_names
        if self._known:
            self._styles, self._colorways = whole(table[STYLE]), whole(table[COLORWAY])
        self._shows_style, self._shows_colorway = (
            all(column in shown for column in settings.get(part, "").split("\n"))
            for part in ("product", "color")
        )

    @cached_property
    def numbers(self) -> np.ndarray:
        """For each variant, its product's number; then -1, for the variant -1."""
        if not self._known:
            return np.full(self._count + 1, -1, np.int32)
        styles, colorways = (as_numpy(c.indices) for c in (self._styles, self._colorways))
        pairs = styles.astype(np.int64) * len(self._colorways.dictionary) + colorways
        return np.append(np.unique(pairs, return_inverse=True)[1], -1).astype(np.int32)

    def id_of(self, variant: int) -> str | None:
        """`MH01`, or `MH01:Black`. A part whose field is not shown is replaced by its hash."""
        if variant < 0 or not self._known:
            return None
        style, colorway = self._styles[variant].as_py(), self._colorways[variant].as_py()
        name = style if self._shows_style else _opaque(style)
        if not colorway:
            return str(name)
        return f"{name}:{colorway if self._shows_colorway else _opaque(style + colorway)}"

    def variants_of(self, product_id: str) -> np.ndarray:
        """Of one colourway, or of all if the id names none."""
        if not self._known:
            return np.empty(0, np.int64)
        if (variants := self._variants_of_style(product_id)).size:
            return variants
        for place in [n for n, letter in enumerate(product_id) if letter == ":"][-4:]:
            ending = product_id[place:]
            variants = self._variants_of_style(product_id[:place])
            chosen = [(self.id_of(variant) or "").endswith(ending) for variant in variants.tolist()]
            if any(chosen):
                return np.asarray(variants[chosen])
        return variants[:0]

    def _variants_of_style(self, style: str) -> np.ndarray:
        return np.flatnonzero(as_numpy(self._styles.indices) == self._style_codes.get(style, -1))

    @cached_property
    def _style_codes(self) -> dict[str, int]:
        """A shop's site knows its own ids, so they are taken even where they are not given out."""
        codes = {style: code for code, style in enumerate(self._styles.dictionary.to_pylist())}
        return codes if self._shows_style else codes | {_opaque(s): c for s, c in codes.items()}


def _opaque(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
