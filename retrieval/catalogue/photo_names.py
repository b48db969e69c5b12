"""Which photos a name in a table stands for."""

import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from retrieval.photos.addresses import is_address, is_web_address
from retrieval.photos.formats import PHOTO_SUFFIXES

_MOST_PARTS = 6  # of a path's ending
PHOTO_SUFFIX = rf"\.(?:{'|'.join(sorted(suffix[1:] for suffix in PHOTO_SUFFIXES))})"
_HAS_SUFFIX = re.compile(rf"{PHOTO_SUFFIX}(?![^\W_])", re.IGNORECASE)
# A comma parts two names only after an extension or before an address: names may hold commas.
_BETWEEN_NAMES = re.compile(
    rf"({PHOTO_SUFFIX}(?:\?[^\s,;|]*+)?)\s*+[,;|]|(?<![\s,;|])[\s,;|]++(?=https?://|//)|[\r\n]",
    re.IGNORECASE,
)
# What a shop's server, or a browser, adds to a photo's name when it is saved.
_SAVED_SIZE = re.compile(
    r"([_-](\d{1,5}x\d{0,5}|x\d{1,5}|pico|icon|thumb|small|compact|medium|large|grande|original|"
    r"master|scaled)){0,2}(_crop_[a-z]+)?(@\dx)?(\.progressive|\.jpe?g|\.png)?( \(\d+\))?$"
)
_VIEWS = re.compile(
    r"([-_ ]+\(?(front|back|rear|side|left|right|detail|close-?up|zoom|alt|alternate|main|hero|"
    r"model|worn|flat|flatlay|packshot|ghost|lifestyle|view|image|img|photo|[a-z]|(?=\d))\d{0,2}\)?)"
    r"{1,3}"
)
_WORD_END = re.compile(r"(?<=[^-_ ])[-_ ]")


class Found(NamedTuple):
    photos: Sequence[int] = ()
    precision: tuple[int, ...] = ()  # of several names for one photo, the highest wins
    ambiguous: bool = False


def names_in(cell: str) -> list[str]:
    """The photos that one cell lists. An address without a scheme gets `https`."""
    if cell.startswith(('["', "['", '[{"')):
        with suppress(ValueError, RecursionError, AttributeError):
            items = json.loads(cell.replace("'", '"') if cell[1] == "'" else cell)
            cell = "\n".join(
                str(i if isinstance(i, str) else i.get("src") or i.get("url") or "") for i in items
            )
    if "//" in cell or _HAS_SUFFIX.search(cell):
        cell = _BETWEEN_NAMES.sub(r"\1\n", cell)
    names = map(str.strip, cell.split("\n"))
    return [f"https:{name}" if name.startswith("//") else name for name in names if name]


def is_file_name(name: str) -> bool:
    """Whether it is surely meant as a photo, where `1` or `coat` may be anything."""
    return bool(_HAS_SUFFIX.search(name)) or is_address(name)


def normal(name: str) -> str:
    if is_web_address(name):
        name = unquote(re.split("[?#]", name, maxsplit=1)[0].partition("//")[2].partition("/")[2])
    elif "=" in name:  # an address's query, kept in a path or a saved file's name
        name = re.sub(rf"(?i)({PHOTO_SUFFIX})[?@]\w+=.*", r"\1", name)
    name = name.lower() if name.isascii() else unicodedata.normalize("NFKC", name).casefold()
    return name.replace("\\", "/").removeprefix("./").strip("/")


def stem_and_suffix(name: str) -> tuple[str, str]:
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix) if stem and dot + suffix in PHOTO_SUFFIXES else (name, "")


class PhotoNames:
    """A name is a photo's address, or any ending of its path, with or without an extension."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self._addresses = {path: photo for photo, path in enumerate(paths) if is_address(path)}
        self._normal = [normal(path) for path in paths]
        self._endings: dict[int, dict[str, list[int]]] = {}
        self._settled: dict[tuple[str, str], Found] = {}

    def find(self, name: str) -> Found:
        """By its longest known ending, for a table that was made on another machine."""
        if name in self._addresses:
            return Found([self._addresses[name]], (_MOST_PARTS + 1,))
        stem, suffix = stem_and_suffix(normal(name))
        parts, known, depth = stem.split("/"), "", 0
        while depth < min(len(parts), _MOST_PARTS):
            if (ending := "/".join(parts[-depth - 1 :])) not in self._of_depth(depth + 1):
                break
            known, depth = ending, depth + 1
        if not depth:
            return Found()
        photos = self._of_depth(depth)[known]
        if len(photos) == 1:
            return Found(photos, (depth, self._has_suffix(photos[0], suffix), bool(suffix)))
        if (known, suffix) not in self._settled:
            self._settled[known, suffix] = self._among(photos, depth, suffix)
        return self._by_letter_case(self._settled[known, suffix], name)

    def stem(self, photo: int) -> str:
        return stem_and_suffix(self._normal[photo])[0]

    def _among(self, photos: list[int], depth: int, suffix: str) -> Found:
        """The extension may differ, since photos get converted, but the same one is preferred."""
        same = [photo for photo in photos if self._has_suffix(photo, suffix)]
        folders = {self._normal[photo].rpartition("/")[0] for photo in same or photos}
        return Found(same or photos, (depth, bool(same), bool(suffix)), len(folders) > 1)

    def _by_letter_case(self, found: Found, name: str) -> Found:
        if len(found.photos) > 8:
            return found
        files = {photo: os.path.basename(self.paths[photo]) for photo in found.photos}
        exact = [
            photo for photo, file in files.items() if name in (file, os.path.splitext(file)[0])
        ]
        folders = {os.path.dirname(self.paths[photo]) for photo in exact}
        return Found(exact, found.precision) if len(folders) == 1 else found

    def _has_suffix(self, photo: int, suffix: str) -> bool:
        return bool(suffix) and self._normal[photo].endswith(suffix)

    def _of_depth(self, depth: int) -> dict[str, list[int]]:
        if depth not in self._endings:
            endings = self._endings[depth] = {}
            for photo, path in enumerate(self._normal):
                if len(parts := path.rsplit("/", depth)) >= depth:
                    stem, suffix = stem_and_suffix(ending := "/".join(parts[-depth:]))
                    endings.setdefault(stem, []).append(photo)
                    if not suffix and (bare := os.path.splitext(ending)[0]) != ending:
                        endings.setdefault(bare, []).append(photo)
        return self._endings[depth]


class LooseNames:
    """For photos that no name fits as it stands: `coat_2048x2048.jpg` for `coat.jpg`, and
    `A1_front.jpg` or `A1/1.jpg` for the code `A1`."""

    def __init__(self, names: PhotoNames, photos: Iterable[int]) -> None:
        self._names = names
        self._resized = defaultdict[str, dict[str, list[int]]](dict)  # by stem, then by folder
        self._views, self._longer, self._folders = (
            defaultdict[str, list[int]](list) for _ in range(3)
        )
        for photo in photos:
            *folders, saved = names.stem(photo).rsplit("/", 3)[-3:]
            stem = _unsized(unquote(saved))
            self._resized[stem].setdefault(self._folder(photo), []).append(photo)
            if stem != saved:
                self._views[stem].append(photo)
            for start in starts_of(stem):
                is_view = _VIEWS.fullmatch(stem, len(start))
                (self._views if is_view else self._longer)[start].append(photo)
            for folder in folders:
                self._folders[folder].append(photo)

    def find(self, name: str, own: Sequence[int] = (), *, extended: bool = False) -> Found:
        """`own` are the name's photos as it stands. It is `extended` if another starts with it."""
        stem = stem_and_suffix(normal(name))[0]
        if is_file_name(name):
            folders = self._resized.get(_unsized(stem.rpartition("/")[2]), {})
            if own:
                return Found(folders.get(self._folder(own[0]), ()), (0, 2))
            return Found(next(iter(folders.values())), (0, 2)) if len(folders) == 1 else Found()
        photos = self._views.get(stem, [])
        # After a word, only a view's name is passed over: `red-coat-hat` is not the `red-coat`.
        if not extended and any(map(str.isdigit, stem)):
            photos = photos + self._longer.get(stem, [])
        if not own:
            photos = photos + self._folders.get(stem, [])
        return Found(list(dict.fromkeys(photos)), (0, 1, len(stem)))

    def _folder(self, photo: int) -> str:
        return self._names.stem(photo).rpartition("/")[0]


def starts_of(stem: str) -> list[str]:
    """`a1` and `a1-2` for `a1-2_front`."""
    return [stem[: match.start()] for match in _WORD_END.finditer(stem)][-6:]


def _unsized(stem: str) -> str:
    tail = stem[-60:]
    return stem.removesuffix(tail) + _SAVED_SIZE.sub("", tail, count=1) or stem
