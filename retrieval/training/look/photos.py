"""Training photos with a mask, and with SigLIP's vector of each garment's crop."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from retrieval.datasets import Example
from retrieval.files import replacing
from retrieval.models.hub import siglip_image_graph
from retrieval.models.runtime import Session, open_session
from retrieval.models.spaces import PEER_SIDE
from retrieval.parsing.cells import box_around
from retrieval.parsing.parser import Parser
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import PhotoSource, Picture, read_picture
from retrieval.photos.skipping import map_readable
from retrieval.progress import Progress
from retrieval.taxonomy import IGNORE, NOT_WORN

_MASK_SIDE = 416
_FEWEST_PIXELS = 40


@dataclass(frozen=True, eq=False)
class MaskedPhoto:
    source: PhotoSource
    mask: np.ndarray  # (H, W) class numbers, at most 416 pixels a side
    worn: bool
    numbers: np.ndarray  # (garments,) their classes; 0 stands for a photo without clothes
    vectors: np.ndarray  # (garments, 768) float16, or (garments, 0) without a teacher


class Masker:
    """Takes an example's own mask if it has one, else the parser's. Results stay in `cache`."""

    def __init__(self, parser: Parser, cache: Path, *, with_teacher: bool = False) -> None:
        self._parser, self._cache, self.with_teacher = parser, cache, with_teacher
        cache.mkdir(parents=True, exist_ok=True)

    def masked(self, examples: Sequence[Example], progress: Progress) -> list[MaskedPhoto]:
        photos = map_readable(self._cached, examples, "Masking", progress)
        return [photo for photo in photos if len(photo.numbers)]

    def _cached(self, example: Example) -> MaskedPhoto:
        path = self._cache / f"{read_picture(example.photo, 8).sha256[:24]}.npz"
        if not path.exists():
            picture = read_picture(example.photo, 2 * _MASK_SIDE)
            mask, worn, numbers = self._garments(example, picture)
            boxes = [box_around(mask == number) if worn else WHOLE for number in numbers]
            vectors = np.array([self._teacher_vector(picture.image, box) for box in boxes])
            with replacing(path, durable=False) as file:
                np.savez_compressed(file, mask=mask, worn=worn, numbers=numbers, vectors=vectors)
        with np.load(path) as kept:
            worn, numbers = bool(kept["worn"]), kept["numbers"]
            return MaskedPhoto(example.photo, kept["mask"], worn, numbers, kept["vectors"])

    def _garments(self, example: Example, picture: Picture) -> tuple[np.ndarray, bool, list[int]]:
        labels, scale = self._parser.labels, min(1, _MASK_SIDE / max(picture.size))
        size = max(1, round(picture.size[0] * scale)), max(1, round(picture.size[1] * scale))
        if example.empty:
            return np.zeros(size[::-1], np.uint8), False, [0]
        if example.read_mask:
            whole = Image.fromarray(example.read_mask())
            mask = np.asarray(whole.resize(size, Image.Resampling.NEAREST))
            classes, names = np.where(mask == IGNORE, 0, mask), set(labels[1:])
        else:
            outfit = self._parser.parse(picture)
            classes, names = outfit.mask(size), set(outfit.colors)
        if example.lone and example.tags is not None:
            number = int(np.nan_to_num(example.tags[1:], nan=0.5).argmax()) + 1
            classes, names = np.where(classes > 0, number, 0), {labels[number]}
        areas = np.bincount(classes.ravel(), minlength=len(labels))
        numbers = [labels.index(name) for name in sorted(names - set(NOT_WORN))]
        numbers = [number for number in numbers if areas[number] >= _FEWEST_PIXELS]
        return classes.astype(np.uint8), not example.lone, numbers

    def _teacher_vector(self, image: Image.Image, box: Box) -> np.ndarray:
        if not self.with_teacher:
            return np.zeros(0, np.float16)
        size = (PEER_SIDE, PEER_SIDE)
        crop = _with_context(box, image.size).cut(image, size, Image.Resampling.BICUBIC)
        (vector,) = self._siglip.run(["vector"], {"pixels": np.asarray(crop)[None]})[0]
        return np.asarray(vector, np.float16)

    @cached_property
    def _siglip(self) -> Session:
        return open_session(siglip_image_graph("cpu"), singly=True)


def _with_context(box: Box, size: tuple[int, int]) -> Box:
    """SigLIP does badly on a garment alone, or on one stretched far out of shape."""
    width, height = 1.15 * box.width * size[0], 1.15 * box.height * size[1]
    across, down = max(width, 0.75 * height, 40) / size[0], max(height, 0.75 * width, 40) / size[1]
    x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    return Box(x - across / 2, y - down / 2, x + across / 2, y + down / 2).clipped()
