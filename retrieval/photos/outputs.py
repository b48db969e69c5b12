"""Naming an output for each photo of some folders, so that no two share a name."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from retrieval.errors import OutfitError
from retrieval.photos.walk import walk_photos


def png_paths(
    sources: Sequence[Path], out: Path, is_output: Callable[[Path], bool]
) -> dict[Path, Path]:
    """`<stem>.png` under the photo's sub-folders. Where names clash, they say more."""
    places: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise OutfitError(f"{source} does not exist. Name a folder of photos, or a photo.")
        for photo in (Path(file.path) for file in walk_photos(source)):
            if not is_output(photo):
                places.setdefault(
                    photo, photo.relative_to(source) if source.is_dir() else Path(photo.name)
                )
    if clashing := _clashing(places):  # the same name under two sources
        common = os.path.commonpath([photo.absolute().parent for photo in clashing])
        places |= {photo: Path(os.path.relpath(photo.absolute(), common)) for photo in clashing}
    pngs = {photo: place.with_suffix(".png") for photo, place in places.items()}
    pngs |= {photo: Path(f"{places[photo]}.png") for photo in _clashing(pngs)}
    for number, photo in enumerate(_clashing(pngs), 1):  # names that differ in letter case alone
        pngs[photo] = pngs[photo].with_suffix(f".{number}.png")
    return {photo: out / os.path.normpath(f"/{png}").lstrip(os.sep) for photo, png in pngs.items()}


def _clashing(places: dict[Path, Path]) -> list[Path]:
    counts = Counter(str(place).casefold() for place in places.values())
    return [photo for photo, place in places.items() if counts[str(place).casefold()] > 1]
