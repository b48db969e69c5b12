"""What is asked, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from retrieval.files import printable
from retrieval.parsing.outfit import Outfit
from retrieval.photos.box import Box
from retrieval.photos.reader import PhotoSource, Picture

MOST_HITS = 100_000
MOST_PHOTOS = 100


@dataclass(frozen=True)
class IndexedPhoto:
    """A photo of the collection as a query, by `Hit.id`. Its file need not be at hand."""

    id: str


@dataclass(frozen=True, eq=False)
class Analysis:
    """A photo that has been read and parsed once, to be searched with many times."""

    picture: Picture
    outfit: Outfit


QueryPhoto = PhotoSource | IndexedPhoto | Analysis
Words = str | Sequence[str]


class SearchOptions(TypedDict, total=False):
    wearing: Words  # such as "red coat"; all must be shown
    without: Words
    where: Words  # such as "price<80"; all must hold
    add: Words  # to the query photo's outfit
    drop: Words
    color_weight: float  # 0: the same garments in any colours; 1: in these colours
    garment: str | None  # rank by the look of this one garment
    text: str | None
    space: str | None
    box: Sequence[float] | None  # left, top, right, bottom of the person to search for
    group_by: str | None
    offset: int


@dataclass(frozen=True)
class Hit:
    id: str  # follows the photo's content, so it survives a rename
    path: Path
    distance: float
    garments: list[str]  # largest first
    colors: dict[str, str]  # each garment's main colour
    metadata: dict[str, Any]
    box: Box
    shared: list[str]  # against the query's garments; all three are empty without a query photo
    missing: list[str]
    extra: list[str]
    copies: list[Path]  # other files of the same photo that came up in this search

    def as_json(self) -> dict[str, Any]:
        """Paths keep their stray bytes as surrogates, which Python's `open` understands."""
        paths = {"path": str(self.path), "copies": list(map(str, self.copies))}
        return vars(self) | paths | {"box": [round(edge, 4) for edge in self.box]}

    @property
    def name(self) -> str:
        return printable(self.path.name)

    @property
    def description(self) -> str:
        return ", ".join(f"{self.colors[name]} {name}" for name in self.garments)


def listed(words: Words) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else tuple(words)
