"""A board and its items, as they are stored: one JSON file a board."""

import secrets
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from retrieval.errors import OutfitError

Key = Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]  # names files, so it must not be a path


def new_key() -> str:
    return secrets.token_hex(8)


class Item(Struct, frozen=True, kw_only=True):
    """What was saved, described as it was then, so that it outlives its row in the index."""

    key: Key = field(default_factory=new_key)
    photo: str  # the photo's id, which follows its content
    name: str  # of the photo's file
    box: tuple[float, float, float, float]  # the person, who may get another number from --reembed
    among_others: bool = False  # whether the photo shows more people
    garment: str | None = None  # set where a single garment was saved
    product: str | None = None
    title: str | None = None
    price: str | None = None
    note: str = ""

    @property
    def kind(self) -> Literal["photo", "product", "garment"]:
        return "garment" if self.garment else "product" if self.product else "photo"

    @property
    def caption(self) -> str:
        return self.title or self.name


class Board(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    id: Key = field(default_factory=new_key)
    name: str
    note: str = ""
    items: tuple[Item, ...] = ()

    def item(self, key: str) -> Item:
        for item in self.items:
            if item.key == key:
                return item
        raise OutfitError(f"That item is no longer on the board '{self.name}'.")
