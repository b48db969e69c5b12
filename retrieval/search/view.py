"""A snapshot made searchable. Each part is read when a question first needs it."""

import math
import threading
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from retrieval.catalogue.lookup import Catalogue
from retrieval.catalogue.selection import Selection
from retrieval.errors import OutfitError
from retrieval.files import printable
from retrieval.models.spaces import checked_space
from retrieval.parsing.colors import COLOR_NAMES
from retrieval.photos.addresses import location
from retrieval.photos.box import Box
from retrieval.search.articles import Articles
from retrieval.search.attribute_fields import attribute_fields
from retrieval.search.copies import groups_of_copies
from retrieval.search.distinct import Match
from retrieval.search.filters import Allowed, Filters
from retrieval.search.garment_table import GarmentTable
from retrieval.search.ids import PhotoIds
from retrieval.search.recent import Recent
from retrieval.search.results import Choices, Hit, Hits, Product
from retrieval.search.vocabulary import Vocabulary
from retrieval.storage.schema import COLOR_COLUMNS
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.vectors import VectorSearch
from retrieval.tags import tag_word

LOOK_SPACE, PEOPLE_TEXT_SPACE = "look", "siglip-people"
TEXT_SPACES = (PEOPLE_TEXT_SPACE, "siglip")  # the first sees people, and not their street
_UNNAMED = "article"  # in a hit's tags, what a photo with no garment shows


class View:
    """With `fields`, only those of the user's fields can be seen or asked about."""

    def __init__(
        self, snapshot: Snapshot, earlier: View | None = None, fields: Sequence[str] | None = None
    ) -> None:
        self.snapshot, self._fields = snapshot, fields
        self.garments = GarmentTable(snapshot)
        self.ids = PhotoIds(snapshot.photos)
        self.has_looks = LOOK_SPACE in snapshot.spaces
        self.masks = Recent(16)  # for the ranking of single garments
        self._allowed = Recent(8)
        self._searches: dict[str, VectorSearch] = {}
        # Any other would keep deleted files open.
        self._inherited: dict[str, VectorSearch] = {
            space: search
            for space, search in (earlier._inherited | earlier._searches if earlier else {}).items()
            if search.has_files_of(snapshot.spaces.get(space))
        }
        self._lock = threading.Lock()

    @cached_property
    def vocabulary(self) -> Vocabulary:
        model = self.snapshot.manifest.model
        return Vocabulary(model.labels, model.tags, model.name)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.snapshot, attribute_fields(self.snapshot), self._fields)

    @cached_property
    def articles(self) -> Articles:
        return Articles(self.snapshot, self.catalogue, self.vocabulary)

    @cached_property
    def choices(self) -> Choices:
        tags = self.vocabulary.tags
        return Choices(
            garments=self.vocabulary.garments,
            colors=list(COLOR_NAMES),
            tags={tag.key: [t.word for t in tags if t.key == tag.key] for tag in tags},
            spaces=list(self.snapshot.spaces),
            fields=self.catalogue.names,
            conditions=self.catalogue.suggested_conditions,
            looks=self.has_looks,
            model=self.snapshot.manifest.model.fingerprint,
        )

    def allowed(self, filters: Filters) -> Allowed:
        def passing() -> Allowed:
            selection = self.catalogue.select(filters.where)
            return Allowed(self.snapshot, self.garments, selection, filters)

        return self._allowed.get(filters, passing)

    def stored_space(self, name: str) -> str:
        """The space's name, or a refusal that says how to add it."""
        if (space := name.lower()) in self.snapshot.spaces:
            return space
        if space == LOOK_SPACE:
            upgrade = self.vocabulary.upgrade
            raise OutfitError(f"The weights of this index give no look vectors. {upgrade}")
        command = "--model best --reembed"
        if space != PEOPLE_TEXT_SPACE:
            command = f"--also {checked_space(name)}"
        raise OutfitError(
            f"{self.snapshot.folder} has no {space} space. Add it with: outfit index {command}"
        )

    def vectors(self, space: str) -> VectorSearch:
        with self._lock:
            if space not in self._searches:
                earlier = self._inherited.pop(space, None)
                self._searches[space] = VectorSearch(self.snapshot, space, earlier)
            return self._searches[space]

    def looks_at(self, positions: np.ndarray) -> np.ndarray:
        return self.vectors(LOOK_SPACE).vectors(positions)

    def check_sizes(self) -> None:
        self.snapshot.check_sizes()

    def hit(self, photo: int) -> Hit:
        """A photo by its most prominent person."""
        return self.described(Match(self.snapshot.people.children(photo)[0]))

    def people(self, photo: int) -> Hits:
        people = self.snapshot.people.children(photo)
        return self.hits([self.described(Match(person)) for person in people])

    def hits(self, hits: Sequence[Hit], notes: Sequence[str] = ()) -> Hits:
        return Hits(hits, notes, self.snapshot.folder)

    def described(
        self, match: Match, selection: Selection | None = None, asked: tuple[str, ...] = ()
    ) -> Hit:
        """The fields are those of the variant by which the photo is in `selection`."""
        snapshot, selection = self.snapshot, selection or self.catalogue.select()
        photo = int(snapshot.people.parents[match.person])
        rows = snapshot.garments.children(match.person)
        classes, colors = (snapshot.garments.texts(rows, c) for c in ("name", COLOR_COLUMNS[0]))
        names = [name for name in classes if name]
        tags = dict(zip(names or [_UNNAMED], self._tag_words(rows), strict=True))
        title, price = selection.card(photo)
        return Hit(
            id=self.ids.id_of(photo),
            path=location(snapshot.path(photo)),
            distance=match.distance,
            garments=names,
            colors=dict(zip(names, colors, strict=False)),
            metadata=selection.fields(photo),
            box=Box(*snapshot.people.value(match.person, "box")),
            shared=[name for name in asked if name in names],
            missing=[name for name in asked if name not in names],
            extra=[name for name in names if asked and name not in asked],
            copies=[location(snapshot.path(copy)) for copy in match.copies],
            tags=tags if names or tags[_UNNAMED] else {},
            person=match.person - snapshot.people.children(photo)[0] + 1,
            product=selection.product_id(photo),
            likeness=None if math.isnan(match.likeness) else match.likeness,
            garment=classes[match.garment - rows.start] or None if match.garment in rows else None,
            title=title,
            price=price,
        )

    def product(self, product_id: str) -> Product:
        found = self.catalogue.product(product_id)
        photos = self.hits(list(map(self.hit, found.photos)))
        return Product(found.id, found.title, found.price, found.fields, found.variants, photos)

    def other_photos_of_product(self, photo: int) -> frozenset[int]:
        products = self.catalogue.select().products
        if products[photo] < 0:
            return frozenset()
        return frozenset(np.flatnonzero(products == products[photo]).tolist()) - {photo}

    def duplicates(self) -> list[Hits]:
        photos = self.snapshot.photos
        groups = groups_of_copies(photos.take("perceptual_hash", np.arange(len(photos))))
        pixels = photos.column("width").astype(np.int64) * photos.column("height")
        ordered = (group[np.argsort(-pixels[group], kind="stable")] for group in groups)
        return [self.hits(list(map(self.hit, group.tolist()))) for group in ordered]

    def thumbnail(self, photo: int) -> bytes | None:
        from retrieval.photos.thumbnails import thumbnail

        sha256 = self.snapshot.photos.value(photo, "sha256")
        return thumbnail(location(self.snapshot.path(photo)), sha256, self.snapshot.folder)

    def without_paths(self, message: str) -> str:
        message = printable(message).replace(printable(self.snapshot.folder), "the index")
        for source in self.snapshot.sources:
            message = message.replace(printable(source.path), "...")
        return message

    def _tag_words(self, garments: range) -> list[list[str]]:
        bounds = self.snapshot.tags.child_bounds(garments)
        rows = range(bounds[0], bounds[-1])
        words = list(map(tag_word, *(self.snapshot.tags.texts(rows, c) for c in ("key", "value"))))
        return [words[first - rows.start : end - rows.start] for first, end in pairwise(bounds)]
