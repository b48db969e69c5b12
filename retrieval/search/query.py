"""What a search can be made with."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from retrieval.parsing.outfit import Outfit
from retrieval.photos.reader import PhotoSource, Picture
from retrieval.search.options import MOST_PHOTOS, SearchOptions, listed
from retrieval.search.results import Hit

__all__ = ["MOST_PHOTOS", "Hit", "SearchOptions", "listed"]


@dataclass(frozen=True)
class IndexedPhoto:
    """A photo of the collection as a query, by `Hit.id`. Its file need not be at hand."""

    id: str


@dataclass(frozen=True, eq=False)
class Analysis:
    """A photo that has been read and parsed once, to be searched with many times."""

    picture: Picture
    outfit: Outfit  # the chosen person
    people: tuple[Outfit, ...] = ()  # everyone, the most prominent first


QueryPhoto = PhotoSource | IndexedPhoto | Analysis | Hit
QueryPhotos = QueryPhoto | Iterable[QueryPhoto] | None


def as_list(items: Any) -> list[Any]:
    if items is None:
        return []
    single = isinstance(items, str | bytes | os.PathLike | IndexedPhoto | Analysis | Hit)
    return [items] if single else list(items)
