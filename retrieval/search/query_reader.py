"""Query photos of every kind become analyses and embeddings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from retrieval.errors import OutfitError, UnreadablePhotoError
from retrieval.models.spaces import OUTFIT_SPACE, HubSpace, unit
from retrieval.parsing.outfit import APPEARANCE_DIMS, Garment, Outfit
from retrieval.parsing.parser import Parser
from retrieval.photos.addresses import is_address
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import Picture, read_picture, source_name
from retrieval.search.garment_table import NO_GARMENT
from retrieval.search.query import Analysis, IndexedPhoto, IndexedProduct, QueryPhoto, is_vector
from retrieval.search.query_embedding import QueryEmbedding
from retrieval.search.results import Hit, Product
from retrieval.search.view import LOOK_SPACE, PEOPLE_TEXT_SPACE, View
from retrieval.storage.schema import PEOPLE

_hub_space = cache(HubSpace)
_Stored = IndexedPhoto | IndexedProduct | Hit | Product


@dataclass(frozen=True)
class QueryReader:
    """`person` and `box` choose whom to take from each photo."""

    view: View
    parser: Callable[[], Parser]
    person: int | None = None
    box: Sequence[float] | None = None

    def analyse(self, photo: QueryPhoto, *, everyone: bool = True) -> Analysis:
        if isinstance(photo, Analysis):
            if self.box and photo.box == self._bounds(photo.picture):
                return photo
            if not self.box and not self.person:
                return photo
            if not self.box and photo.people and not photo.box:
                return self._with_chosen(photo.picture, photo.people, None)
        picture = self.picture(photo)
        if bounds := self._bounds(picture):
            return _of_one(picture, self.parser().parse(picture, bounds), bounds)
        if everyone or self._number(photo) > 1:
            return self._with_chosen(picture, self.parser().parse_people(picture), photo)
        return _of_one(picture, self.parser().parse(picture), None)

    def segment(self, photo: QueryPhoto, crf: bool) -> Analysis:
        picture = self.picture(photo)
        kept = photo.box if isinstance(photo, Analysis) and not self.person else None
        if bounds := self._bounds(picture) or kept:
            return _of_one(picture, self.parser().segment(picture, bounds, crf=crf), bounds)
        return self._with_chosen(picture, self.parser().segment_people(picture, crf=crf), photo)

    def embedding(self, photo: QueryPhoto, space: str) -> QueryEmbedding:
        """In the look space, the garments carry the vectors."""
        if isinstance(photo, np.ndarray) and is_vector(photo):
            return self._of_vector(photo, space)
        if not isinstance(photo, _Stored):
            return self._of_analysis(self.analyse(photo, everyone=False), space)
        position = self._position(photo)
        query = None if self.box else self._of_stored(photo, position, space)
        query = query or self._of_analysis(self.analyse(photo, everyone=False), space)
        if isinstance(photo, IndexedProduct | Product):
            own = frozenset(self.view.catalogue.product(photo.id).photos)
            return replace(query, label=photo.id, implies_look=True, left_out=own)
        if isinstance(photo, IndexedPhoto) and photo.garment:
            query = _only(query, self.view.vocabulary.garment(photo.garment))
        return replace(query, left_out=self.view.other_photos_of_product(position))

    def _of_vector(self, vector: np.ndarray, space: str) -> QueryEmbedding:
        if self.box or self.person:
            raise OutfitError(
                "A vector has no people to choose from. Leave out --box and --person."
            )
        dims = self.view.snapshot.spaces[space].dims
        if len(vector) != dims or not (np.isfinite(vector).all() and vector.any()):
            raise OutfitError(
                f"A vector of the {space} space is {dims} finite numbers, not all zero. This one "
                f"has {len(vector)}. If it is of another space, name that with --space."
            )
        if space == LOOK_SPACE:
            return QueryEmbedding("the vector", None, looks=_classless(unit(vector)))
        return QueryEmbedding("the vector", unit(vector))

    def _of_analysis(self, analysis: Analysis, space: str) -> QueryEmbedding:
        picture, outfit = analysis.picture, analysis.outfit
        vector = outfit.siglip if space == PEOPLE_TEXT_SPACE else outfit.vector
        if space not in (OUTFIT_SPACE, LOOK_SPACE, PEOPLE_TEXT_SPACE):
            chosen = self.person or analysis.person > 1
            image, bounds = picture.image, analysis.box or (chosen and outfit.box)
            if bounds:
                image = picture.with_detail(4 * HubSpace.short_side)
                image = image.crop(bounds.clipped().whole_pixels(image.size))
            vector = _hub_space(space).embed([replace(picture, image=image)])[0]
        return _embedding(picture.name, vector, outfit.garments, outfit.look)

    def _of_stored(self, photo: _Stored, position: int, space: str) -> QueryEmbedding | None:
        """None if the photo has no vector of this space yet."""
        snapshot, name = self.view.snapshot, source_name(self.view.snapshot.path(position))
        people = snapshot.people.children(position)
        person = people[self._place(len(people), photo, name)]
        space = OUTFIT_SPACE if space == LOOK_SPACE else space
        vector = snapshot.vector(
            space, person if snapshot.spaces[space].table == PEOPLE else position
        )
        if vector is None:
            return None
        garments, rows = snapshot.garments_of(person), snapshot.garments.children(person)
        if isinstance(photo, IndexedProduct | Product) and self.view.has_looks:
            sold = zip(garments, self.view.articles.offered[rows.start :], strict=False)
            garments = tuple(garment for garment, offered in sold if offered) or garments
        if garments or not self.view.has_looks:
            return _embedding(name, vector, garments, None)
        query = _embedding(name, vector, (), snapshot.vector(LOOK_SPACE, rows[0]))
        return replace(query, implies_look=True)

    def _position(self, photo: _Stored) -> int:
        if isinstance(photo, IndexedPhoto | Hit):
            return self.view.ids.position_of(photo.id)
        if not (photos := self.view.catalogue.product(photo.id).photos):
            raise OutfitError("That product has no photo in the collection. Pick another.")
        return photos[0]

    def picture(self, photo: QueryPhoto) -> Picture:
        if isinstance(photo, Analysis):
            return photo.picture
        if not isinstance(photo, _Stored):
            return read_picture(photo, self.parser().short_side)
        snapshot, position = self.view.snapshot, self._position(photo)
        if not is_address(path := snapshot.path(position)):
            return read_picture(path, self.parser().short_side)
        if (kept := self.view.thumbnail(position)) is None:  # a search never fetches
            raise UnreadablePhotoError(path, "its thumbnail is missing; run `outfit index`")
        width, height = (snapshot.photos.value(position, side) for side in ("width", "height"))
        return replace(read_picture(kept), size=(width, height), source=None, name=path)

    def _bounds(self, picture: Picture) -> Box | None:
        if self.box and self.person:
            raise OutfitError("--box and --person both choose a person. Give one of them.")
        return _chosen_box(self.box, picture.size) if self.box else None

    def _number(self, photo: QueryPhoto | None) -> int:
        own = photo.person if isinstance(photo, IndexedPhoto | Hit | Analysis) else None
        return self.person or (1 if own is None else own)

    def _place(self, people: int, photo: QueryPhoto | None, name: str) -> int:
        if 1 <= (number := self._number(photo)) <= people:
            return number - 1
        found = "one person was" if people == 1 else f"{people} people were"
        old = f" The weights of this index find one person a photo. {self.view.vocabulary.upgrade}"
        remedy = "" if self.view.has_looks else old
        raise OutfitError(
            f"There is no person {number} in {name}: {found} found. "
            f"Choose from those, or mark someone with --box.{remedy}"
        )

    def _with_chosen(
        self, picture: Picture, people: tuple[Outfit, ...], photo: QueryPhoto | None
    ) -> Analysis:
        return Analysis(picture, people[self._place(len(people), photo, picture.name)], people)


def _of_one(picture: Picture, outfit: Outfit, bounds: Box | None) -> Analysis:
    return Analysis(picture, outfit, (outfit,), bounds)


def _embedding(
    label: str, vector: np.ndarray | None, garments: tuple[Garment, ...], look: np.ndarray | None
) -> QueryEmbedding:
    names = tuple(garment.name for garment in garments)
    return QueryEmbedding(label, vector, garments, garments or _classless(look), names)


def _classless(look: np.ndarray | None) -> tuple[Garment, ...]:
    appearance = np.zeros(APPEARANCE_DIMS, np.float16)
    return () if look is None else (Garment(NO_GARMENT, 1, 1, (), appearance, WHOLE, look),)


def _only(query: QueryEmbedding, name: str) -> QueryEmbedding:
    chosen = garments_named(query, name)
    return replace(_embedding(query.label, query.vector, tuple(chosen), None), implies_look=True)


def garments_named(query: QueryEmbedding, name: str) -> list[Garment]:
    if chosen := [garment for garment in query.garments if garment.name == name]:
        return chosen
    shown = ", ".join(dict.fromkeys(garment.name for garment in query.garments))
    raise OutfitError(
        f"No {name} was found in the query photo. Choose one of: {shown}."
        if shown
        else nothing_worn(query)
    )


def nothing_worn(query: QueryEmbedding) -> str:
    other = ", or compare all that it shows with --match look" if query.looks else ""
    return (
        f"Nothing wearable was found in {query.label}. Try a photo that shows a person or a "
        f"garment, or mark the person with --box{other}."
    )


def _chosen_box(edges: Sequence[float], size: tuple[int, int]) -> Box:
    scale = (1, 1, 1, 1) if max(edges) <= 1 else size * 2
    box = Box(*(edge / side for edge, side in zip(edges, scale, strict=True))).clipped()
    if box.width * size[0] >= 4 and box.height * size[1] >= 4:
        return box
    raise OutfitError(
        f"The box {','.join(f'{edge:g}' for edge in edges)} marks no part of the photo, which is "
        f"{size[0]}x{size[1]}. Give left,top,right,bottom in pixels, or as shares from 0 to 1."
    )
