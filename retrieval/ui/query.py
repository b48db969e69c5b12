"""The search that an address asks for: its photos, its options, and a chip for each setting."""

from dataclasses import dataclass, field
from typing import Any

from retrieval import Analysis, IndexedPhoto, OutfitError
from retrieval.boards.board import Board
from retrieval.search.options import MOST_PHOTOS, OPTIONS, Option, options_of
from retrieval.ui.address import Address
from retrieval.ui.background import StillWorkingError
from retrieval.ui.workspace import Photo, Workspace, item_key

MODES = {"outfit": "Same garments", "look": "Same look", "shop": "Shop the pieces"}
FILTERS = [option.name for option in options_of("count")]
# What was said about one photo does not hold for the next.
OF_THE_PHOTO = ("photo", "board", "person", "box", "garment", "add", "drop")
_OF_THE_PAGE = ("photo", "board", "match", "person", "box", "page", "detail", "crf", "facet")
_CHIPS = {
    "without": "no {}",
    "outfit": "outfit: {}",
    "add": "but with {}",
    "drop": "but without {}",
    "garment": "only the {}",
    "color_weight": "colour weight {}",
    "min_likeness": "likeness {} or more",
    "text": "\u201c{}\u201d",
    "space": "space: {}",
    "group_by": "one for each {}",
    "offset": "from hit {}",
}
_BY_NAME = {option.public: option for option in OPTIONS.values()} | OPTIONS


@dataclass
class Query:
    address: Address
    photos: list[Photo] = field(default_factory=list)
    board: Board | None = None
    # What is searched with, by the key of its picture.
    sources: dict[str, IndexedPhoto | Analysis] = field(default_factory=dict)
    notices: list[tuple[str, Address | None]] = field(default_factory=list)  # each with its way on

    @classmethod
    def when_ready(cls, workspace: Workspace, address: Address) -> Query:
        """`read`, for a page. Parsing a mood board takes time, and `best` may download SigLIP."""
        outcome = workspace.slow_calls.outcome(
            ("query", address), lambda: cls.read(workspace, address)
        )
        if outcome.error:
            raise OutfitError(outcome.error)
        if outcome.value is None:
            raise StillWorkingError
        return outcome.value

    @classmethod
    def read(cls, workspace: Workspace, address: Address) -> Query:
        """A photo that cannot be used is named in a notice, and the rest go on without it."""
        query, keys = cls(address), address.all("photo")
        for key in keys[:MOST_PHOTOS]:
            try:
                query.photos.append(
                    workspace.photo(key, address.number("person"), address.get("box"))
                )
            except OutfitError as error:
                unchosen = address.changed(person=None, box=None)
                chosen = unchosen.pairs != address.changed().pairs
                query.notices.append((error.message, unchosen if chosen else query.without(key)))
        query.sources = {photo.key: photo.query for photo in query.photos}
        if address.get("board"):
            query._read_board(workspace)
        if len(keys) + len(query.board.items if query.board else ()) > MOST_PHOTOS:
            query.notices.append((f"Only the first {MOST_PHOTOS} photos are used.", None))
        for name, value in address.pairs:
            if name not in (*_BY_NAME, *_OF_THE_PAGE):
                notice = f"The address has {name}={value}, which is not a search option."
                query.notices.append((notice, address.without([name])))
        query._leave_out_bare_photos()
        return query

    @property
    def mode(self) -> str:
        return self.address.get("match", "outfit")

    @property
    def has_photos(self) -> bool:
        return bool(self.sources)

    @property
    def is_lost(self) -> bool:
        """It names photos, and none of them can be used."""
        return not self.has_photos and bool(self.address.get("photo") or self.address.get("board"))

    def queries(self) -> list[IndexedPhoto | Analysis]:
        return list(self.sources.values())

    def options(self) -> dict[str, Any]:
        """For `search` or `shop`, which refuse any that they would not use."""
        options: dict[str, Any] = {}
        for _, option, text in self._settings():
            several = option.type == list[str]
            if option.name in options and not several:
                raise OutfitError(f"The address gives {option.name} twice. Remove one.")
            value = option.read(text)
            options[option.name] = [*options.get(option.name, ()), value] if several else value
        return options

    def filters(self) -> dict[str, Any]:
        return {name: value for name, value in self.options().items() if name in FILTERS}

    def chips(self) -> list[tuple[str, Address]]:
        """Each setting, and the address without it."""
        return [
            (_CHIPS.get(option.name, "{}").format(text), self.address.minus(name, text))
            for name, option, text in self._settings()
        ]

    def cleared(self) -> Address:
        return self.address.without(name for name, *_ in self._settings())

    def in_mode(self, mode: str) -> Address:
        """Settings that have no part in that mode go, with their chips."""
        used = options_of("shop" if mode == "shop" else "search")
        unused = [name for name, option, _ in self._settings() if option not in used]
        unused += {"outfit": ["min_likeness"], "look": ["space"], "shop": ["add"]}[mode]
        address = self.address.without([*unused, "garment"])
        return address.changed(match=None if mode == "outfit" else mode)

    def by_garment(self, garment: str | None) -> Address:
        """One garment is matched by its look, so edits to the outfit go."""
        return self.address.changed(garment=garment, add=None, drop=None, space=None)

    def by_person(self, number: int) -> Address:
        same_photo = self.address.without(OF_THE_PHOTO).changed(photo=self.address.all("photo"))
        return same_photo.changed(person=number if number > 1 else None)

    def without(self, key: str) -> Address:
        rest = self.address.minus("photo", key)
        return rest if rest.get("photo") or rest.get("board") else self.without_photos()

    def without_photos(self) -> Address:
        """The mode stays, for the next photo."""
        needing = [name for name, option in OPTIONS.items() if option.needs_photo]
        rest = self.address.without([*OF_THE_PHOTO, *needing, "space"])
        return rest.changed(match=self.address.get("match"))

    def _leave_out_bare_photos(self) -> None:
        """One photo with no garment must not spoil a mood board of outfits."""
        bare = [photo for photo in self.photos if not photo.person.colors]
        if self.mode != "look" and len(bare) < len(self.sources):
            for photo in bare:
                del self.sources[photo.key]
                notice = f"Nothing wearable was found in {photo.name}, so it is left out."
                self.notices.append((notice, self.without(photo.key)))

    def _settings(self) -> list[tuple[str, Option, str]]:
        pairs = dict.fromkeys(self.address.pairs)
        return [
            (n, _BY_NAME[n], text) for n, text in pairs if n in _BY_NAME and n not in _OF_THE_PAGE
        ]

    def _read_board(self, workspace: Workspace) -> None:
        boards, start = workspace.collection.boards, self.without_photos()
        try:
            self.board = boards[self.address.get("board")]
        except OutfitError as error:
            return self.notices.append((error.message, start))
        if not self.board.items:
            self.notices.append((f"The board '{self.board.name}' is empty.", start))
        for item in self.board.items[: MOST_PHOTOS - len(self.sources)]:
            try:
                self.sources[item_key(self.board, item)] = boards.query(item)
            except OutfitError as error:
                self.notices.append((f"{item.caption} is left out. {error.message}", None))
