"""File to record: the one embedding path, on this machine's cores or on a cluster's."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from retrieval.attributes.model import describe, open_attribute_model
from retrieval.models.spaces import OUTFIT_SPACE, HubSpace
from retrieval.parallel import batched, map_in_order
from retrieval.parsing.outfit import APPEARANCE_DIMS, Garment, Outfit
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import Picture, read_picture
from retrieval.photos.skipping import Skipped, or_skipped
from retrieval.photos.walk import PhotoFile
from retrieval.storage.rows import Person, Record
from retrieval.storage.schema import HASH_SIDE

_HUB_BATCH = 4  # the parser itself gains nothing from batches


@dataclass(frozen=True)
class EmbeddingJob:
    """What to compute for each photo. It is small, so that it can be sent to other machines."""

    model: Path
    hub_spaces: tuple[str, ...] = ()
    attributes: Path | str | None = None  # a folder, or the built-in model's name
    device: str = "cpu"
    parse: bool = True  # False gives records with the hub spaces' vectors, and no people


class Embedder:
    def __init__(self, job: EmbeddingJob) -> None:
        parser = Parser(job.model, job.device)
        self._parser = parser.load() if job.parse else None
        self._spaces = [HubSpace(name, job.device).load() for name in job.hub_spaces]
        self._attributes = (
            open_attribute_model(job.attributes, job.device) if job.attributes else None
        )
        # Decoded alike with and without a parse, so that a space added later has the same vectors.
        self._short_side = max([parser.short_side, *(s.short_side for s in self._spaces)])

    def stream(self, files: Iterable[PhotoFile]) -> Generator[Record | Skipped, None, None]:
        """Each core takes whole batches, so one decodes while another infers."""
        batches = batched(files, _HUB_BATCH if self._spaces else 1)
        for results in map_in_order(self.embed, batches):
            yield from results

    def embed(self, files: Sequence[PhotoFile]) -> list[Record | Skipped]:
        read = [or_skipped(file.path, partial(self._read, file)) for file in files]
        results: list[Record | Skipped] = [item for item in read if isinstance(item, Skipped)]
        pairs = [
            (f, item) for f, item in zip(files, read, strict=True) if isinstance(item, Picture)
        ]
        pictures = [picture for _, picture in pairs]
        vectors = {space.name: space.embed(pictures) for space in self._spaces if pictures}
        for number, (file, picture) in enumerate(pairs):
            own = {name: batch[number] for name, batch in vectors.items()}
            # A small person has the file decoded again, and by then it may be gone.
            results.append(or_skipped(file.path, partial(self._record, file, picture, own)))
        return results

    def _read(self, file: PhotoFile) -> Picture:
        return read_picture(file.path, self._short_side)

    def _record(self, file: PhotoFile, picture: Picture, vectors: dict[str, np.ndarray]) -> Record:
        outfits = self._parser.parse_people(picture) if self._parser else ()
        return Record(
            file,
            picture.sha256,
            perceptual_hash(picture),
            picture.size,
            picture.taken,
            tuple(map(_person, outfits)),
            vectors,
            describe(self._attributes, picture, outfits[0]) if self._attributes else (),
        )


def perceptual_hash(picture: Picture) -> bytes:
    """The photo's mean colours in a 6x6 grid, which saving or resizing it hardly moves."""
    image, (width, height) = picture.image, picture.size
    extent: tuple[float, float] = image.size
    # A reduced decode ends in a partial pixel, which would shift every cell.
    factor = max(1, round(width / image.width))
    if abs(width / factor - image.width) < 1 and abs(height / factor - image.height) < 1:
        extent = min(image.width, width / factor), min(image.height, height / factor)
    grid = image.resize((8 * HASH_SIDE,) * 2, Image.Resampling.BILINEAR, (0, 0, *extent))
    return grid.reduce(8).tobytes()


def _person(outfit: Outfit) -> Person:
    """Without the masks, which are most of an outfit's size."""
    blank = np.zeros(APPEARANCE_DIMS, np.float16)
    nothing = Garment("", 0.0, 0.0, (), blank, outfit.box, outfit.look, outfit.tags)
    vectors = {OUTFIT_SPACE: outfit.vector}
    if outfit.siglip is not None:
        vectors["siglip-people"] = outfit.siglip
    return Person(outfit.box, outfit.worn, outfit.garments or (nothing,), vectors)
