"""`outfit parse`: a mask file for each photo, never at the cost of another file."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from retrieval.errors import OutfitError
from retrieval.files import write_atomically
from retrieval.parsing.mask_png import PARSED, mask_notes
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import read_picture
from retrieval.photos.skipping import map_readable
from retrieval.photos.walk import walk_photos
from retrieval.progress import Progress


@dataclass(frozen=True)
class WrittenMask:
    path: str
    mask: str
    garments: list[str]
    colors: dict[str, str]
    box: list[float]


def write_masks(
    parser: Parser, sources: Sequence[Path], out: Path, progress: Progress, *, crf: bool = False
) -> list[WrittenMask]:
    """An unreadable photo is skipped with a note; it is an error only if none can be read."""
    targets = _mask_paths(sources, out)
    labels_file, labels = (
        out / "labels.txt",
        "".join(f"{name}\n" for name in parser.labels).encode(),
    )
    for target in targets.values():
        if target.exists() and not _is_our_mask(target):
            raise OutfitError(f"A mask would overwrite {target}. Choose another --out.")
    if labels_file.exists() and labels_file.read_bytes() != labels:
        raise OutfitError(
            f"{labels_file} lists other classes than this model's. Choose another --out."
        )
    parser.load()

    def write(photo: Path) -> WrittenMask:
        picture = read_picture(photo, parser.short_side)
        outfit = parser.segment(picture, crf=crf)
        targets[photo].parent.mkdir(parents=True, exist_ok=True)
        write_atomically(targets[photo], outfit.mask_png(picture.size), durable=False)
        return WrittenMask(
            str(photo), str(targets[photo]), list(outfit.colors), outfit.colors, list(outfit.box)
        )

    written = []
    for mask in map_readable(write, targets, "Parsing", progress):
        written.append(mask)
        if len(written) == 1:
            write_atomically(labels_file, labels, durable=False)
    if not written:
        raise OutfitError(
            f"There is no readable photo in {', '.join(map(str, sources))}. Check the path."
        )
    return written


def _mask_paths(sources: Sequence[Path], out: Path) -> dict[Path, Path]:
    """`<stem>.png` under the photo's sub-folders. Where names clash, they say more."""
    places: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise OutfitError(f"{source} does not exist. Name a folder of photos, or a photo.")
        for photo in (Path(file.path) for file in walk_photos(source)):
            if not _is_our_mask(photo):
                places.setdefault(
                    photo, photo.relative_to(source) if source.is_dir() else Path(photo.name)
                )
    if clashing := _clashing(places):  # the same name under two sources
        common = os.path.commonpath([photo.absolute().parent for photo in clashing])
        places |= {photo: Path(os.path.relpath(photo.absolute(), common)) for photo in clashing}
    masks = {photo: place.with_suffix(".png") for photo, place in places.items()}
    masks |= {photo: Path(f"{places[photo]}.png") for photo in _clashing(masks)}
    for number, photo in enumerate(_clashing(masks), 1):  # names that differ in letter case alone
        masks[photo] = masks[photo].with_suffix(f".{number}.png")
    return {
        photo: out / os.path.normpath(f"/{mask}").lstrip(os.sep) for photo, mask in masks.items()
    }


def _clashing(places: dict[Path, Path]) -> list[Path]:
    counts = Counter(str(place).casefold() for place in places.values())
    return [photo for photo, place in places.items() if counts[str(place).casefold()] > 1]


def _is_our_mask(path: Path) -> bool:
    return PARSED.items() <= mask_notes(path).items()
