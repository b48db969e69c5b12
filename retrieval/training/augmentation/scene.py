"""A training photo in memory, and a picture made from it with its labels in register."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from retrieval.parsing.forward_pass import Kind
from retrieval.photos.box import WHOLE, Box
from retrieval.taxonomy import IGNORE

# In a map of people, 0 is nobody, 1 the main person, and IGNORE unknown. A person's number plus
# IN_BOX marks a pixel that is inside their box, but not known to be on their body.
MAIN, IN_BOX = 1, 128
NEAREST, BILINEAR = Image.Resampling.NEAREST, Image.Resampling.BILINEAR
Size = tuple[int, int]


@dataclass(frozen=True, eq=False)
class TeacherMaps:
    features: np.ndarray  # (128, h, w)
    scores: np.ndarray  # (classes, 2h, 2w): heat maps before the gate
    window: Box = WHOLE  # what both cover


@dataclass(frozen=True, eq=False)
class Sample:
    """A training photo, with all that is known about it."""

    image: Image.Image
    tags: np.ndarray  # (classes,) from 0 to 1, or NaN
    mask: Image.Image | None = None  # class numbers, at any size
    box: Box | None = None  # the main person, or the article
    kind: Kind = Kind.PERSON
    people: Image.Image | None = None  # at any size; None where nobody is, or nothing is known
    teacher: TeacherMaps | None = None

    @property
    def aspect(self) -> float:
        return self.image.width / self.image.height


Draw = Callable[[Kind], Sample | None]  # a random training photo of that kind, if there is one


@dataclass(eq=False)
class Scene:
    """Three pictures of one size."""

    image: Image.Image
    mask: Image.Image
    people: Image.Image

    @classmethod
    def empty(cls, image: Image.Image) -> Scene:
        return cls(image, Image.new("L", image.size), Image.new("L", image.size))

    @classmethod
    def of(cls, sample: Sample, window: Box, backdrop: Image.Image) -> Scene:
        """At the backdrop's size. The window may reach past the photo; the backdrop shows there."""
        inside, scene = window.clipped(), cls.empty(backdrop)
        left, top, right, bottom = inside.relative_to(window).whole_pixels(backdrop.size)
        size = (right - left, bottom - top)
        backdrop.paste(inside.cut(sample.image, size), (left, top))
        if sample.mask:
            scene.mask.paste(inside.cut(sample.mask, size, NEAREST), (left, top))
        else:
            scene.mask.paste(IGNORE, (0, 0, *backdrop.size))
        if sample.people:
            scene.people.paste(inside.cut(sample.people, size, NEAREST), (left, top))
        elif sample.kind == Kind.PERSON:
            scene.people.paste(IGNORE, (left, top, right, bottom))
        return scene

    def changed(self, change: Callable[[Image.Image, Image.Resampling], Image.Image]) -> Scene:
        """After the same change of geometry to all three."""
        return Scene(
            change(self.image, BILINEAR), change(self.mask, NEAREST), change(self.people, NEAREST)
        )

    def cover(
        self, image: Image.Image, alpha: Image.Image, at: Size = (0, 0), who: int = 0
    ) -> None:
        """Paste something that is background to the mask, and the person `who` if not 0."""
        solid = alpha.point([0] * 128 + [255] * 128)
        self.image.paste(image, at, alpha)
        self.mask.paste(0, at, solid)
        self.people.paste(who, at, solid)


def foreground(mask: Image.Image) -> Image.Image:
    """255 wherever the mask has a class that is neither background nor ignored."""
    return mask.point([0] + [255] * (IGNORE - 1) + [0])


def box_of(mask: Image.Image) -> Box | None:
    edges = foreground(mask).getbbox()
    return edges and Box(*(np.array(edges) / (mask.size * 2)).tolist())


def only(classes: int, *numbers: int) -> np.ndarray:
    """The tags of a picture that shows these classes and the background."""
    return np.isin(np.arange(classes), (0, *numbers)).astype(np.float32)
