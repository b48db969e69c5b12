"""What comes back: hits, and what a collection says about itself."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retrieval.files import printable
from retrieval.photos.addresses import Address
from retrieval.photos.box import Box

if TYPE_CHECKING:
    import pandas as pd


class SearchWarning(UserWarning):
    """A search did less than was asked: a word widened, or a photo of a batch was passed over."""


@dataclass(frozen=True)
class Hit:
    """A photo, described by the one person in it who matched."""

    id: str  # follows the photo's content, so it survives a rename
    path: Path | Address
    distance: float
    garments: list[str]  # largest first
    colors: dict[str, str]  # each garment's main colour
    metadata: dict[str, Any]
    box: Box  # the person
    shared: list[str]  # against the query's garments; all three are empty without a query photo
    missing: list[str]
    extra: list[str]
    copies: list[Path | Address]  # other files of the same photo that came up in this search
    tags: dict[str, list[str]] = field(default_factory=dict)  # each garment's words
    person: int = 1  # 1 is the photo's most prominent
    product: str | None = None
    likeness: float | None = None  # from 0 to 1, where looks were compared
    garment: str | None = None  # the one that matched, where a single garment was sought
    title: str | None = None  # the product's
    price: str | None = None  # as a card shows it, such as "from 19.99 CAD"

    def as_json(self) -> dict[str, Any]:
        """Paths keep their stray bytes as surrogates, which Python's `open` understands."""
        paths = {"path": str(self.path), "copies": list(map(str, self.copies))}
        return vars(self) | paths | {"box": _rounded(self.box)}

    @property
    def name(self) -> str:
        return printable(self.path.name)

    @property
    def description(self) -> str:
        return ", ".join(f"{self.colors[name]} {name}" for name in self.garments)

    def _repr_html_(self) -> str:
        return Hits([self])._repr_html_()


class Hits(list[Hit]):
    """Nearest first. `notes` says what else the asker should know, such as a word that widened."""

    def __init__(
        self, hits: Iterable[Hit] = (), notes: Iterable[str] = (), index: Path | None = None
    ) -> None:
        super().__init__(hits)
        self.notes = list(dict.fromkeys(notes))
        self._index = index  # where the thumbnails of fetched photos are kept

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return Hits(found, self.notes, self._index) if isinstance(place, slice) else found

    def _repr_html_(self) -> str:
        from retrieval.search.notebook import gallery

        return gallery(self, self.notes, self._index)

    def to_pandas(self) -> pd.DataFrame:
        """A row for each hit, with a column for each of its fields and of yours."""
        import pandas as pd

        own = [name for name in Hit.__dataclass_fields__ if name != "metadata"]
        frame = pd.DataFrame([hit.as_json() for hit in self], columns=own)
        fields = pd.DataFrame([hit.metadata for hit in self], frame.index)
        return frame.join(fields.rename(columns={name: f"metadata_{name}" for name in own}))


@dataclass(frozen=True)
class ShopResult:
    """One garment of a query photo, and the products that look most like it."""

    photo: str
    garment: str
    box: Box  # the garment
    hits: Hits
    color: str | None
    tags: list[str]

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"box": _rounded(self.box), "hits": [h.as_json() for h in self.hits]}

    def _repr_html_(self) -> str:
        from retrieval.search.notebook import heading

        return heading(f"{self.photo}: {self.garment}") + self.hits._repr_html_()


class ShopResults(list[ShopResult]):
    """Largest garment first within each photo. `notes` names the photos that gave none."""

    def __init__(self, results: Iterable[ShopResult] = (), notes: Iterable[str] = ()) -> None:
        super().__init__(results)
        self.notes = list(dict.fromkeys(notes))

    def to_pandas(self) -> pd.DataFrame:
        """A row for each hit, after the query photo and the garment that it was found for."""
        frame = Hits(hit for result in self for hit in result.hits).to_pandas()
        frame.insert(0, "query_garment", [r.garment for r in self for _ in r.hits], True)
        frame.insert(0, "query", [r.photo for r in self for _ in r.hits], True)
        return frame

    def _repr_html_(self) -> str:
        return "".join(result._repr_html_() for result in self)


@dataclass(frozen=True)
class Product:
    """One product of the user's table, in one colourway."""

    id: str
    title: str | None
    price: str | None  # as a card shows it, such as "from 19.99 CAD"
    fields: dict[str, Any]  # those in which its variants agree
    variants: list[dict[str, Any]]  # the fields in which they differ
    photos: Hits  # the main one first


@dataclass(frozen=True)
class Choices:
    """What a search of this collection can ask for."""

    garments: list[str]
    colors: list[str]
    tags: dict[str, list[str]]  # each key's words
    spaces: list[str]
    fields: list[str]
    conditions: list[str]  # `field=value` for each text field with few values
    looks: bool  # whether `shop` and `match="look"` work
    model: str  # the fingerprint of the weights that parse queries


def _rounded(box: Box) -> list[float]:
    return [round(edge, 4) for edge in box]
