"""What a search can be made with."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from retrieval.errors import OutfitError
from retrieval.parsing.outfit import Outfit
from retrieval.photos.box import Box
from retrieval.photos.reader import PhotoSource, Picture, is_photo
from retrieval.search.results import Hit, Product


@dataclass(frozen=True)
class IndexedPhoto:
    """A photo of the collection as a query, by `Hit.id`. Its file need not be at hand."""

    id: str
    person: int | None = None  # from 1; by default the most prominent
    garment: str | None = None  # only this one of that person's garments


@dataclass(frozen=True)
class IndexedProduct:
    """A product as a query, by `Hit.product`: its article finds other products."""

    id: str


@dataclass(frozen=True, eq=False)
class Analysis:
    """A photo that has been read and parsed once, to be searched with many times."""

    picture: Picture
    outfit: Outfit  # the chosen person
    people: tuple[Outfit, ...] = ()  # everyone, the most prominent first; with a box, one
    box: Box | None = None  # the part of the photo that was asked for

    @property
    def person(self) -> int:
        """The chosen person's number, from 1."""
        return self.people.index(self.outfit) + 1 if self.outfit in self.people else 1


type QueryPhoto = PhotoSource | IndexedPhoto | IndexedProduct | Analysis | Hit | Product
type QueryPhotos = QueryPhoto | Iterable[QueryPhoto] | None


def query_photos(photos: Any) -> list[QueryPhoto]:
    """One query or several, as a list."""
    if photos is None:
        return []
    if (one := _as_query(photos)) is not None:
        return [one]
    items = list(photos) if isinstance(photos, Iterable) else [photos]
    queries = list(map(_as_query, items))
    for item, query in zip(items, queries, strict=True):
        if query is None:
            raise OutfitError(
                f"A query cannot be of the type {type(item).__name__}. Give a path, a file, its "
                "bytes, a PIL image, an array, a Hit or a vector, or a list of them."
            )
    return [query for query in queries if query is not None]


def is_vector(query: object) -> bool:
    return isinstance(query, np.ndarray) and query.ndim == 1


def _as_query(value: Any) -> Any:
    """None for anything but a single query."""
    if isinstance(value, IndexedPhoto | IndexedProduct | Analysis | Hit | Product):
        return value
    if isinstance(value, list | tuple) and value and isinstance(value[0], Real):
        return np.asarray(value)
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.ndim == 2:
        vectors = np.allclose(np.linalg.norm(value, axis=1), 1, atol=0.01)  # or else a grey photo
        return None if vectors else value
    if is_vector(value):
        return value if value.dtype.kind in "fiu" else None
    return value if is_photo(value) else None
