"""Which id each photo has in an annotation set. The same photo always finds the same mask."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from retrieval.annotation.annotation_set import AnnotationSet, Item
from retrieval.files import sha256_of
from retrieval.photos.walk import walk_photos

_HASH_DIGITS = 8


def find_photos(source: Path) -> dict[Path, str]:
    """The photos at or under `source`, each with the name that it would like."""
    root = source if source.is_dir() else source.parent
    photos = (Path(file.path) for file in walk_photos(source))
    return {p: p.relative_to(root).with_suffix("").as_posix() for p in photos if p.is_file()}


def name_photos(wanted: Mapping[Path, str], annotations: AnnotationSet) -> list[Item]:
    """A photo gets the name that it wants, or, if another has that, the name and its hash.

    The set's own files may be among the photos. Its masks are left out, and so is its copy of a
    photo whose original is there.
    """
    images, masks = annotations.images.resolve(), annotations.masks.resolve()
    names, own = set(wanted.values()), list[Item]()
    clashed = {re.sub(f"-[0-9a-f]{{{_HASH_DIGITS}}}$", "", name) for name in annotations.copies}
    items: dict[str, Item] = {}  # by the id in lower case, as on Windows and macOS

    def id_of(photo: Path, name: str) -> str:
        stem = PurePosixPath(name).name  # its id if it was annotated from within its own folder
        bases = [name] if stem in names else [name, stem]
        free = name.casefold() not in items and not annotations.is_used(name)
        if free and clashed.isdisjoint(bases):
            return name  # the usual case needs no hash
        sha256 = sha256_of(photo)
        suffix = f"-{sha256[:_HASH_DIGITS]}"
        for known in (base + ending for base in bases for ending in ("", suffix)):
            if known.casefold() not in items and annotations.holds(known, sha256):
                return known
        return name if free else name + suffix

    for photo, name in wanted.items():
        place = photo.parent.resolve() / photo.name
        if place.is_relative_to(images):
            own.append(Item(place.relative_to(images).with_suffix("").as_posix(), photo))
        elif not place.is_relative_to(masks):
            item = Item(id_of(photo, name), photo)
            items.setdefault(item.id.casefold(), item)
    for item in own:
        items.setdefault(item.id.casefold(), item)
    return list(items.values())
