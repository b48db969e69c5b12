"""What all tabs share: the open collection, parsed uploads, and work in the background."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import streamlit as st

from retrieval import Analysis, Collection, Hit, IndexedPhoto, Outfit, OutfitError
from retrieval.boards.board import Board, Item
from retrieval.errors import UnreadablePhotoError
from retrieval.loopback import is_loopback
from retrieval.photos.box import Box
from retrieval.progress import Progress
from retrieval.tags import tag_word
from retrieval.ui import uploads
from retrieval.ui.background import Job, SlowCalls


@dataclass(frozen=True)
class Person:
    """The same for a stored person and a freshly parsed one."""

    box: Box
    colors: dict[str, str]  # each garment, largest first, and its main colour
    tags: dict[str, list[str]]

    @classmethod
    def of(cls, found: Hit | Outfit) -> Person:
        if isinstance(found, Hit):
            return cls(found.box, found.colors, found.tags)
        tags = {g.name: [tag_word(tag.key, tag.value) for tag in g.tags] for g in found.garments}
        return cls(found.box, found.colors, tags)


@dataclass(frozen=True)
class Photo:
    """An indexed or uploaded photo, with one of its people chosen."""

    key: str  # in addresses: an indexed photo's id, or the key of an upload or a board's item
    name: str
    query: IndexedPhoto | Analysis
    people: list[Person]
    number: int  # of the chosen person, from 1
    is_indexed: bool
    box: str  # around the person, as the address gives it; empty if none was drawn

    @property
    def person(self) -> Person:
        return self.people[self.number - 1]

    @property
    def parameters(self) -> dict[str, object]:
        """What names this person in an address."""
        return {
            "photo": self.key,
            "box": self.box,
            "person": self.number if self.number > 1 else "",
        }


def item_key(board: Board, item: Item) -> str:
    """Names the copy that a board keeps of an item's photo."""
    return f"board-{board.id}-{item.key}"


class Workspace:
    def __init__(self, index: Path) -> None:
        self.index = index
        self.slow_calls = SlowCalls()
        self.job: Job | None = None
        self._collection: Collection | None = None
        self._analysis = lru_cache(128)(self._analyse)
        self._lock = threading.Lock()
        uploads.forget_old()

    @property
    def collection(self) -> Collection:
        with self._lock:
            if self._collection is None:
                self._collection = Collection.open(self.index)
            return self._collection

    @property
    def may_index(self) -> bool:
        """Indexing reads this computer's folders, so it is not offered to other computers."""
        return is_loopback(st.get_option("server.address") or "")

    def start(self, title: str, work: Callable[[Progress], list[str]]) -> None:
        with self._lock:
            if self.job and self.job.running:
                raise OutfitError(f"Still at work: {self.job.title}. Wait for it, or stop it.")
            self.job = Job(title, work)

    def photo(self, key: str, person: int = 1, box: str = "") -> Photo:
        """An indexed photo comes from its stored rows, so its file need not be at hand."""
        (source, name), analysis = self.source(key), None
        if box or not isinstance(source, IndexedPhoto):
            analysis = self._analysis(source, name, box, self.collection.choices().model)
        found = analysis.people if analysis else self.collection.people(key)
        if person > len(found):
            raise OutfitError(f"{name} shows no person {person}, only {len(found)}.")
        query: IndexedPhoto | Analysis = IndexedPhoto(key, person)
        if analysis:
            query = replace(analysis, outfit=analysis.people[person - 1])
        people = [Person.of(one) for one in found]
        return Photo(key, name, query, people, person, isinstance(source, IndexedPhoto), box)

    def source(self, key: str) -> tuple[Path | IndexedPhoto, str]:
        """Where a key leads, and the photo's name."""
        if uploads.is_upload(key):
            return uploads.find(key)
        if kept := re.fullmatch(r"board-(\w+)-(\w+)", key):
            boards = self.collection.boards
            item = boards[kept[1]].item(kept[2])
            return boards.photo(item), item.name
        return IndexedPhoto(key), self.collection.get(key).name

    def _analyse(self, source: Path | IndexedPhoto, name: str, box: str, model: str) -> Analysis:
        """`model` only keeps the cache from outliving --reembed."""
        try:
            analysis = self.collection.analyse(source, box or None)
        except UnreadablePhotoError as error:
            raise UnreadablePhotoError(name, error.reason) from error
        return replace(analysis, picture=replace(analysis.picture, name=name))
