"""`outfit cutout`: a PNG for each garment of each person, never at the cost of another file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from retrieval.errors import OutfitError
from retrieval.files import printable, write_output
from retrieval.parsing.matte import CUTOUT_NOTE, as_png, cut_out, trimmed
from retrieval.parsing.parser import Parser
from retrieval.photos.outputs import png_paths
from retrieval.photos.reader import read_picture
from retrieval.photos.skipping import map_readable
from retrieval.progress import Progress


@dataclass(frozen=True)
class WrittenCutout:
    photo: str
    person: int  # from 1
    garment: str
    cutout: str


def write_cutouts(
    parser: Parser,
    sources: Sequence[Path],
    out: Path,
    progress: Progress,
    *,
    garments: Collection[str] = (),
    trim: bool = False,
) -> list[WrittenCutout]:
    """Of these classes, or of all. A photo that gives none is named in a note."""
    targets = png_paths(sources, out, _is_cutout)
    parser.load()

    def write(photo: Path) -> list[WrittenCutout]:
        picture, written = read_picture(photo, parser.short_side), []
        for person, outfit in enumerate(parser.segment_people(picture), 1):
            for garment in (name for name in outfit.colors if not garments or name in garments):
                cutout = cut_out(parser, picture, outfit, garment)
                stem = cutout_stem(targets[photo].stem, garment, person)
                target = targets[photo].with_stem(stem)
                content = as_png(trimmed(cutout) if trim else cutout)
                write_output(target, content, f"a cut-out of {photo.resolve()}", durable=False)
                written.append(WrittenCutout(str(photo), person, garment, str(target)))
        if not written:
            progress.note(f"No {' or '.join(garments) or 'garment'} in {printable(photo)}.")
        return written

    if not (results := list(map_readable(write, targets, "Cutting out", progress))):
        raise OutfitError(
            f"There is no readable photo in {', '.join(map(str, sources))}. Check the path."
        )
    return [cutout for written in results for cutout in written]


def cutout_stem(photo_stem: str, garment: str, person: int = 1) -> str:
    return f"{photo_stem}-{garment.replace('/', ' ')}" + (f"-{person}" if person > 1 else "")


def _is_cutout(path: Path) -> bool:
    """So that a second run with `out` inside the photos' folder does not cut the first's up."""
    if path.suffix != ".png" or not path.is_file():
        return False
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return CUTOUT_NOTE in image.info.items()
    except OSError, ValueError, Image.DecompressionBombError:
        return False
