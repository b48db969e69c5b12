"""`outfit parse`: a mask file for each photo, never at the cost of another file."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from retrieval.errors import OutfitError
from retrieval.files import check_output, write_atomically, write_output
from retrieval.parsing.mask_png import PARSED, encode_mask, mask_notes
from retrieval.parsing.outfit import Outfit, mask_of_all
from retrieval.parsing.parser import Parser
from retrieval.photos.box import WHOLE
from retrieval.photos.outputs import png_paths
from retrieval.photos.reader import read_picture
from retrieval.photos.skipping import map_readable
from retrieval.progress import Progress
from retrieval.tags import tag_word


@dataclass(frozen=True)
class ParsedPerson:
    garments: list[str]
    colors: dict[str, str]
    box: list[float]
    tags: dict[str, list[str]]  # each garment's words


@dataclass(frozen=True)
class WrittenMask:
    path: str
    mask: str
    people: list[ParsedPerson]  # the most prominent first; empty if nothing is worn

    def to_json(self) -> dict[str, object]:
        """With the first person's fields at the top too."""
        first = self.people[0] if self.people else ParsedPerson([], {}, list(WHOLE), {})
        return {"path": self.path, "mask": self.mask} | asdict(first) | asdict(self)


def write_masks(
    parser: Parser, sources: Sequence[Path], out: Path, progress: Progress, *, crf: bool = False
) -> list[WrittenMask]:
    """An unreadable photo is skipped with a note; it is an error only if none can be read."""
    targets = png_paths(sources, out, _is_our_mask)
    labels_file, labels = (
        out / "labels.txt",
        "".join(f"{name}\n" for name in parser.labels).encode(),
    )
    for photo, target in targets.items():
        check_output(target, _subject(photo))
    if labels_file.exists() and labels_file.read_bytes() != labels:
        raise OutfitError(
            f"{labels_file} lists other classes than this model's. Choose another --out."
        )
    parser.load()

    def write(photo: Path) -> WrittenMask:
        picture = read_picture(photo, parser.short_side)
        people = parser.segment_people(picture, crf=crf)
        png = encode_mask(mask_of_all(people, picture.size), parser.labels, PARSED)
        write_output(targets[photo], png, _subject(photo), durable=False)
        listed = [_listed(person) for person in people if person.garments or person.box != WHOLE]
        return WrittenMask(str(photo), str(targets[photo]), listed)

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


def _subject(photo: Path) -> str:
    return f"the mask of {photo.resolve()}"


def _listed(person: Outfit) -> ParsedPerson:
    tags = {g.name: [tag_word(tag.key, tag.value) for tag in g.tags] for g in person.garments}
    return ParsedPerson(list(person.colors), person.colors, list(person.box), tags)


def _is_our_mask(path: Path) -> bool:
    return PARSED.items() <= mask_notes(path).items()
