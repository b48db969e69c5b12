"""`Collection.boards`: the stored boards, and all that needs the collection's photos."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from retrieval.boards import export
from retrieval.boards.board import Board, Item
from retrieval.boards.store import BoardRef, BoardStore
from retrieval.errors import OutfitError, UnknownPhotoError
from retrieval.parsing.matte import as_png, trimmed
from retrieval.photos.thumbnails import as_jpeg, shrunk
from retrieval.search.query import Analysis, IndexedPhoto, QueryPhoto
from retrieval.search.results import Hit

if TYPE_CHECKING:
    from retrieval.collection import Collection

KEPT_SIDE = 1600  # of the copy that a board keeps of each photo
_SAME_PERSON = 0.2  # the distance between two boxes' edges, in shares of the photo


class Boards(BoardStore):
    """Iterate for every board, or index by a board's name."""

    def __init__(self, collection: Collection) -> None:
        super().__init__(collection.folder)
        self._collection = collection

    def save(
        self,
        board: BoardRef,
        photo: QueryPhoto,
        garment: str | None = None,
    ) -> Item:
        """Add a photo, or one garment in it. A hit brings its product and its person."""
        analysis = self._collection.analyse(photo)
        picture = analysis.picture
        item = Item(
            photo=photo.id if isinstance(photo, IndexedPhoto | Hit) else picture.sha256[:16],
            name=Path(picture.name).name,
            box=analysis.outfit.box,
            among_others=len(analysis.people) > 1 or bool(analysis.box),
            garment=garment,
        )
        pictures = {".jpg": as_jpeg(shrunk(picture.with_detail(KEPT_SIDE), KEPT_SIDE), 88)}
        if garment:
            cutout = trimmed(self._collection.cutout(analysis, garment))
            pictures[".png"] = as_png(shrunk(cutout, KEPT_SIDE))
        return self._append(board, self._updated(item), pictures)

    def current(self, board: BoardRef) -> Board:
        """The board with today's names, titles and prices, where its photos are still indexed."""
        stored = self[board]
        return msgspec.structs.replace(stored, items=tuple(map(self._updated, stored.items)))

    def hit(self, item: Item) -> Hit | None:
        """The item's person in the index, if its photo, and its garment, are still there."""
        if not (people := self._people(item)):
            return None
        hit = min(people, key=lambda person: math.dist(person.box, item.box))
        same = not item.among_others or math.dist(hit.box, item.box) <= _SAME_PERSON
        return hit if same and item.garment in (None, *hit.garments) else None

    def query(self, item: Item) -> IndexedPhoto | Analysis:
        """The item as a photo to search with: its row of the index, or else the kept copy."""
        if hit := self.hit(item):
            return IndexedPhoto(hit.id, person=hit.person, garment=item.garment)
        analysis = self._collection.analyse(
            self.photo(item), item.box if item.among_others else None
        )
        person = analysis.outfit
        if item.garment:
            if item.garment not in person.colors:
                raise OutfitError(f"The index's model finds no {item.garment} in {item.name}.")
            garments = tuple(one for one in person.garments if one.name == item.garment)
            person = replace(person, garments=garments)
        return replace(analysis, outfit=person)

    def as_page(self, board: BoardRef) -> bytes:
        """One HTML file that holds its pictures."""
        return export.as_page(self.current(board), self.picture)

    def as_zip(self, board: BoardRef) -> bytes:
        """The pictures, and `board.csv`."""
        return export.as_zip(self.current(board), self.picture)

    def _people(self, item: Item) -> list[Hit]:
        """The id of a second file with the same content has a suffix, which a rename changes."""
        for photo_id in (item.photo, item.photo.partition("-")[0]):
            with suppress(UnknownPhotoError):
                return self._collection.people(photo_id)
        return []

    def _updated(self, item: Item) -> Item:
        if not (people := self._people(item)):
            return item
        hit = people[0]
        return msgspec.structs.replace(
            item, name=hit.name, product=hit.product, title=hit.title, price=hit.price
        )
