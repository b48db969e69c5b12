"""Which garments can answer a search for one garment: what each photo sells, and as what."""

import re
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from retrieval.catalogue.lookup import Catalogue
from retrieval.search.vocabulary import Vocabulary
from retrieval.storage.snapshot import Snapshot
from retrieval.tags import CLOTHES, FOOTWEAR, LEGWEAR, UPPER_GARMENTS
from retrieval.taxonomy import MERGED_INTO

# One garment may be given any class of a group.
_NEIGHBOURS = (
    ("top", "shirt", "sweater", "vest"), ("sweater", "jacket"), ("vest", "jacket"),
    ("jacket", "coat"), ("pants", "tights"), ("shoes", "boots"),
)  # fmt: skip
_BODY_PARTS = (UPPER_GARMENTS, (*LEGWEAR, "skirt", "dress"), FOOTWEAR)
_FRAME_EDGE = 0.02  # of the photo's height
_FRAGMENT = 0.5  # of the area of the person's largest garment
# What follows the article in a title, and details that are named like garments.
_BESIDE_THE_POINT = re.compile(
    r"\b(with|for)\b.*|\b(short|cap|long).sleeve\w*|\bboot.?cut|\btie.(dye|front|waist|neck|back)"
)
_SHOP_WORDS = {"bra": "top", "bras": "top", "capri": "pants", "capris": "pants", "knit": None}


def are_neighbours(first: str, second: str) -> bool:
    return _share_a_group(first, second, _NEIGHBOURS)


def _share_a_group(first: str, second: str, groups: tuple[tuple[str, ...], ...]) -> bool:
    first, second = MERGED_INTO.get(first, first), MERGED_INTO.get(second, second)
    return first == second or any(first in group and second in group for group in groups)


class Articles:
    """A product sells the one article that its table names. Elsewhere every garment counts."""

    def __init__(self, snapshot: Snapshot, catalogue: Catalogue, vocabulary: Vocabulary) -> None:
        self._snapshot, self._catalogue, self._vocabulary = snapshot, catalogue, vocabulary
        self._parsed = snapshot.garments.categories("name")

    def like(self, name: str) -> np.ndarray:
        """(garments,) booleans: articles of this class or a neighbouring one."""
        near = [other for other in self._vocabulary.garments if are_neighbours(name, other)]
        parsed = self._parsed.is_in(*near)
        if (self._listed < 0).all():
            return np.asarray(self.offered & parsed)
        listed = np.array([*(n in near for n in self._vocabulary.garments), False])[self._listed]
        return np.asarray(self.offered & (listed | (parsed & self._near_listed)))

    @cached_property
    def offered(self) -> np.ndarray:
        """(garments,) booleans: not the trousers that a shirt's model happens to wear."""
        garments, listed = self._snapshot.garments, self._listed >= 0
        areas = garments.column("area")
        edges = garments.take("box", np.arange(len(garments)))[:, 1::2]
        cut = (edges[:, 0] < _FRAME_EDGE) | (edges[:, 1] > 1 - _FRAME_EDGE)
        small = areas < _FRAGMENT * _largest(areas, garments.parents)
        offered = ~(cut & small & self._parsed.is_in(*CLOTHES))
        if listed.any():
            # The largest on the right part of the body, unless a smaller has the right class.
            scores = 10 * self._agrees(_BODY_PARTS) + areas * (1 + 2 * self._near_listed)
            offered[listed] = (scores == _largest(scores, self._photos))[listed]
        return np.asarray(offered)

    @cached_property
    def doubtful(self) -> np.ndarray:
        """(garments,) booleans: articles shown alone, whose class is only the parser's guess."""
        wearers = self._snapshot.garments.parents
        alone = ~self._snapshot.people.column("worn") | (np.bincount(wearers) == 1)
        return np.asarray(self.offered & alone[wearers] & (self._listed < 0))

    @cached_property
    def _photos(self) -> np.ndarray:
        return np.asarray(self._snapshot.people.parents[self._snapshot.garments.parents])

    @cached_property
    def _near_listed(self) -> np.ndarray:
        return np.asarray(self._agrees(_NEIGHBOURS) | (self._listed < 0))

    def _agrees(self, groups: tuple[tuple[str, ...], ...]) -> np.ndarray:
        """(garments,) booleans: whether the parsed class is in a group with the listed one."""
        classes = [*self._vocabulary.garments, "none"]
        table = [[_share_a_group(a, b, groups) for b in classes] for a in self._parsed.names]
        return np.asarray(np.array(table, bool)[self._parsed.codes, self._listed])

    @cached_property
    def _listed(self) -> np.ndarray:
        """For each garment, the class that the table gives its photo's product, or -1."""
        classes, class_named = self._vocabulary.garments, cache(self._vocabulary.class_named)
        listed = np.full(len(self._snapshot), -1, np.int16)
        for texts, places in self._catalogue.texts():
            open_photos = np.flatnonzero((listed < 0) & (places >= 0))
            needed, inverse = np.unique(places[open_photos], return_inverse=True)
            names = (_article_in(texts[n].as_py() or "", class_named) for n in needed.tolist())
            numbers = [classes.index(name) if name in classes else -1 for name in names]
            listed[open_photos] = np.array(numbers, np.int16)[inverse]
        return np.asarray(listed[self._photos])


def _article_in(text: str, class_named: Callable[[str], str | None]) -> str | None:
    """The last garment named: a shirt dress is a dress. None for `Shoes & Bags`."""
    words = re.findall(r"[^\W\d_]+|&", _BESIDE_THE_POINT.sub("", text[:500].casefold()))
    named = [
        _SHOP_WORDS[word] if word in _SHOP_WORDS else class_named(word) or class_named(last + word)
        for last, word in zip(["", *words], words, strict=False)
    ]
    for place in reversed(range(len(words))):
        if name := named[place]:
            other = named[place - 2] if place > 1 and words[place - 1] in ("&", "and") else None
            return name if not other or are_neighbours(name, other) else None
    return None


def _largest(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """For each value, the largest that has the same owner."""
    largest = np.zeros(owners.max(initial=0) + 1, values.dtype)
    np.maximum.at(largest, owners, values)
    return np.asarray(largest[owners])
