"""File to record: the one embedding path, on this machine's cores or on a cluster's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from retrieval.attributes.model import describe, open_attribute_model
from retrieval.errors import UnreadablePhotoError
from retrieval.models.spaces import OUTFIT_SPACE, HubSpace
from retrieval.parallel import batched, map_in_order
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import Picture, read_picture
from retrieval.photos.walk import PhotoFile
from retrieval.storage.schema import GLANCE_SIDE, Record, Skipped

_HUB_BATCH = 4  # the parser itself gains nothing from batches


@dataclass(frozen=True)
class EmbeddingJob:
    """What to compute for each photo. It is small, so that it can be sent to other machines."""

    model: Path
    spaces: tuple[str, ...]
    attributes: Path | str | None = None  # a folder, or the built-in model's name
    device: str = "cpu"


class Embedder:
    def __init__(self, job: EmbeddingJob) -> None:
        self._parser = Parser(job.model, job.device).load()
        self._others = [HubSpace(n, job.device).load() for n in job.spaces if n != OUTFIT_SPACE]
        self._attributes = (
            open_attribute_model(job.attributes, job.device) if job.attributes else None
        )
        self._short_side = max([self._parser.short_side, *(s.short_side for s in self._others)])

    def stream(self, files: Iterable[PhotoFile]) -> Iterator[Record | Skipped]:
        """Each core takes whole batches, so one decodes while another infers."""
        batches = batched(files, _HUB_BATCH if self._others else 1)
        for results in map_in_order(self.embed, batches):
            yield from results

    def embed(self, files: Sequence[PhotoFile]) -> list[Record | Skipped]:
        results: list[Record | Skipped] = []
        read: list[tuple[PhotoFile, Picture]] = []
        for file in files:
            try:
                read.append((file, read_picture(file.path, self._short_side)))
            except UnreadablePhotoError as error:
                results.append(Skipped(file.path, error.reason))
        if not read:
            return results
        pictures = [picture for _, picture in read]
        others = {space.name: space.embed(pictures) for space in self._others}
        for number, (file, picture) in enumerate(read):
            try:
                results.append(
                    self._record(file, picture, {n: v[number] for n, v in others.items()})
                )
            except UnreadablePhotoError as error:  # it went away before a closer look
                results.append(Skipped(file.path, error.reason))
        return results

    def _record(self, file: PhotoFile, picture: Picture, others: dict[str, np.ndarray]) -> Record:
        outfit = self._parser.parse(picture)
        vectors = {OUTFIT_SPACE: outfit.vector, **others}
        attributes = describe(self._attributes, picture, outfit) if self._attributes else ()
        return Record(
            file,
            picture.sha256,
            glance(picture),
            picture.size,
            outfit.box,
            outfit.garments,
            vectors,
            attributes,
        )


def glance(picture: Picture) -> bytes:
    return picture.image.resize((GLANCE_SIDE,) * 2, Image.Resampling.BOX, reducing_gap=12).tobytes()
