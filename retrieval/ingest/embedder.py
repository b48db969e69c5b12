"""File to record: the one embedding path, on this machine's cores or on a cluster's."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from retrieval.attributes.model import describe, open_attribute_model
from retrieval.models.spaces import OUTFIT_SPACE, HubSpace
from retrieval.parallel import map_in_order
from retrieval.parsing.outfit import APPEARANCE_DIMS, Garment, Outfit
from retrieval.parsing.parser import Parser
from retrieval.photos.addresses import is_address
from retrieval.photos.fetched import Fetched
from retrieval.photos.reader import Picture, read_picture
from retrieval.photos.skipping import Skipped, or_skipped
from retrieval.photos.thumbnails import content_key, make_thumbnail
from retrieval.photos.walk import PhotoFile
from retrieval.storage.rows import Person, Record
from retrieval.storage.schema import HASH_SIDE

if TYPE_CHECKING:
    from retrieval.photos.downloads import Downloader

_HUB_BATCH = 4  # the parser itself gains nothing from batches


@dataclass(frozen=True)
class EmbeddingJob:
    """What to compute for each photo. It is small, so that it can be sent to other machines."""

    model: Path
    hub_spaces: tuple[str, ...] = ()
    attributes: Path | str | None = None  # a folder, or the built-in model's name
    device: str = "cpu"
    parse: bool = True  # False gives records with the hub spaces' vectors, and no people
    # For photos at addresses:
    allow_private: bool = False
    connections: int = 12  # to one web host
    known: frozenset[str] = frozenset()  # thumbnail keys of the content that the index has


class Unchanged(NamedTuple):
    """A photo at an address, whose content the index has already."""

    file: PhotoFile
    key: str | None  # the content's thumbnail key; None if it did not need to be downloaded


class _Read(NamedTuple):
    file: PhotoFile
    picture: Picture


Arrival = PhotoFile | Fetched | Skipped
Result = Record | Skipped | Unchanged


class Embedder:
    def __init__(self, job: EmbeddingJob) -> None:
        self._job, parser = job, Parser(job.model, job.device)
        self._parser = parser.load() if job.parse else None
        self._spaces = [HubSpace(name, job.device).load() for name in job.hub_spaces]
        self._attributes = (
            open_attribute_model(job.attributes, job.device) if job.attributes else None
        )
        # Decoded alike with and without a parse, so that a space added later has the same vectors.
        self._short_side = max([parser.short_side, *(s.short_side for s in self._spaces)])

    def stream(self, files: Sequence[PhotoFile], streams: int | None = None) -> Generator[Result]:
        """Each core takes whole batches, so one decodes while another infers."""
        with closing(self._arriving(files)) as arriving:
            batches = batched(arriving, _HUB_BATCH if self._spaces else 1)
            for results in map_in_order(self.embed, batches, streams):
                yield from results

    def embed(self, arrivals: Sequence[Arrival]) -> list[Result]:
        read = list(map(self._read, arrivals))
        results: list[Result] = [item for item in read if not isinstance(item, _Read)]
        pairs = [item for item in read if isinstance(item, _Read)]
        pictures = [picture for _, picture in pairs]
        vectors = {space.name: space.embed(pictures) for space in self._spaces if pictures}
        for number, (file, picture) in enumerate(pairs):
            own = {name: batch[number] for name, batch in vectors.items()}
            # A small person has the file decoded again, and by then it may be gone.
            results.append(or_skipped(file.path, partial(self._record, file, picture, own)))
        return results

    def _arriving(self, files: Sequence[PhotoFile]) -> Generator[Arrival]:
        yield from (file for file in files if not is_address(file.path))
        if remote := [file for file in files if is_address(file.path)]:
            yield from self._downloader.stream(remote)

    @cached_property
    def _downloader(self) -> Downloader:
        from retrieval.photos.downloads import Downloader  # folders do without an HTTP client

        return Downloader(self._job.allow_private, self._job.connections)

    def _read(self, arrival: Arrival) -> _Read | Skipped | Unchanged:
        if isinstance(arrival, Skipped):
            return arrival
        source: str | bytes
        if isinstance(arrival, PhotoFile):
            file, source = arrival, arrival.path
        elif arrival.body is None:
            return Unchanged(arrival.file, None)
        else:
            file, source = arrival.file, arrival.content()
            if self._job.known and (key := content_key(source)) in self._job.known:
                return Unchanged(file, key)
        reading = partial(read_picture, source, self._short_side, name=file.path)
        return or_skipped(file.path, lambda: _Read(file, reading()))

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
            make_thumbnail(picture) if is_address(file.path) else None,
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
