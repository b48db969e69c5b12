"""What the shop tasks are put to: this product through a real index, or a whole-photo embedding."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np

from retrieval.collection import Collection
from retrieval.errors import OutfitError
from retrieval.models.config import ModelChoice
from retrieval.parsing.colors import COLOR_NAMES
from retrieval.progress import SILENT, Progress
from retrieval.search.results import Hit
from retrieval.tags import PATTERN, TAGS, UPPER_GARMENTS

SLEEVE_WORDS = [tag.word for tag in TAGS.values() if tag.key == "sleeve_length"]

EmbedPhotos = Callable[[Sequence[Path]], np.ndarray]  # both give (N, D) at unit length
EmbedTexts = Callable[[list[str]], np.ndarray]


class Gallery(Protocol):
    """Indexed photos. A query that is refused finds nothing."""

    def products(self, queries: Sequence[Path], k: int) -> list[list[Path]]:
        """For the largest upper garment of each query."""

    def similar(self, queries: Sequence[Path], k: int) -> list[list[Path]]: ...

    def with_word(self, word: str) -> list[Path]:
        """The surest first."""

    def upper_garments(self) -> dict[Path, list[str]]:
        """The colour and the sleeves of each photo's largest upper garment, among other words."""


Engine = Callable[[Sequence[Path]], AbstractContextManager[Gallery]]


def product_engine(model: ModelChoice, progress: Progress = SILENT) -> Engine:
    @contextmanager
    def indexed(photos: Sequence[Path]) -> Iterator[Gallery]:
        with tempfile.TemporaryDirectory(prefix="outfit-compare-") as folder:
            yield _Indexed(Collection.build(photos, Path(folder) / "index", progress, model=model))

    return indexed


def embedding_engine(photos: EmbedPhotos, texts: EmbedTexts | None = None) -> Engine:
    @contextmanager
    def embedded(paths: Sequence[Path]) -> Iterator[Gallery]:
        yield _Embedded(paths, photos, texts)

    return embedded


class _Indexed:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._stored = {Path(hit.path): hit for hit in collection}

    def products(self, queries: Sequence[Path], k: int) -> list[list[Path]]:
        def of_upper_garment(query: Path) -> list[Hit]:
            results = self._collection.shop(query, k)
            return next((r.hits for r in results if r.garment in UPPER_GARMENTS), [])

        return [_paths(of_upper_garment, query) for query in queries]

    def similar(self, queries: Sequence[Path], k: int) -> list[list[Path]]:
        def search(query: Path) -> list[Hit]:
            return self._collection.search(self._stored.get(query, query), k, match="look")

        return [_paths(search, query) for query in queries]

    def with_word(self, word: str) -> list[Path]:
        return _paths(lambda: self._collection.search(k=len(self._stored), wearing=[word]))

    def upper_garments(self) -> dict[Path, list[str]]:
        return {
            path: [hit.colors[name], *hit.tags.get(name, ())]
            for path, hit in self._stored.items()
            for name in [name for name in hit.garments if name in UPPER_GARMENTS][:1]
        }


def _paths(search: Callable[..., list[Hit]], *query: Path) -> list[Path]:
    try:
        return [Path(hit.path) for hit in search(*query)]
    except OutfitError:
        return []


class _Embedded:
    def __init__(
        self, paths: Sequence[Path], photos: EmbedPhotos, texts: EmbedTexts | None
    ) -> None:
        self._paths, self._embed, self._texts = list(paths), photos, texts
        self._vectors = photos(paths)

    def similar(self, queries: Sequence[Path], k: int) -> list[list[Path]]:
        vectors = self._vectors if list(queries) == self._paths else self._embed(queries)
        return [self._ranked(scores)[:k] for scores in vectors @ self._vectors.T]

    products = similar

    def with_word(self, word: str) -> list[Path]:
        if (PATTERN, word) not in TAGS:
            return self._ranked(self._scores([f"a photo of {word}"])[:, 0])
        printed, plain = self._scores([f"{word} clothes", "plain solid colour clothes"]).T
        return self._ranked(printed - plain)

    def upper_garments(self) -> dict[Path, list[str]]:
        def likeliest(words: Sequence[str]) -> list[str]:
            scores = self._scores([f"a person in a {word} top" for word in words])
            return [words[number] for number in scores.argmax(axis=1)]

        named = zip(self._paths, likeliest(COLOR_NAMES), likeliest(SLEEVE_WORDS), strict=True)
        return {path: words for path, *words in named}

    def _scores(self, prompts: list[str]) -> np.ndarray:
        if self._texts is None:
            raise OutfitError("This embedding reads no text, so it cannot be asked for words.")
        return np.asarray(self._vectors @ self._texts(prompts).T)

    def _ranked(self, scores: np.ndarray) -> list[Path]:
        return [self._paths[number] for number in np.argsort(-scores, kind="stable")]
