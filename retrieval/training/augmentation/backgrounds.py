"""Pictures in which nothing is worn: grounds to paste onto, and negatives in themselves."""

import numpy as np
from PIL import Image

from retrieval.parsing.forward_pass import Kind
from retrieval.photos.box import Box
from retrieval.training.augmentation.lumps import draw_lump
from retrieval.training.augmentation.scene import Draw, Size
from retrieval.training.augmentation.windows import anywhere


def plain(size: Size, random: np.random.Generator) -> Image.Image:
    level = random.choice([255, 255, 255, 240, 128, 128, 0, int(random.integers(256))])
    tint = random.integers(-25, 25, 3) * (random.random() < 0.2)
    return Image.new("RGB", size, tuple((level + tint).clip(0, 255)))


def studio(size: Size, random: np.random.Generator) -> Image.Image:
    """White or nearly, as behind a product."""
    level = 255 if random.random() < 0.7 else int(random.integers(215, 255))
    return Image.new("RGB", size, (level,) * 3)


def scenery(size: Size, draw: Draw, random: np.random.Generator) -> Image.Image:
    """Part of a photo in which nothing is worn, or of the street beside a person."""
    if random.random() < 0.6 and (thing := draw(Kind.NOTHING)):
        return anywhere(random).cut(thing.image, size)
    return _street(size, draw, random) or _blotches(size, random)


def any_ground(size: Size, draw: Draw, random: np.random.Generator, flat: float) -> Image.Image:
    """`flat` is the chance of one plain colour."""
    return plain(size, random) if random.random() < flat else scenery(size, draw, random)


def nothing_worn(size: Size, draw: Draw, random: np.random.Generator, lumps: bool) -> Image.Image:
    """With `lumps`, some have a shape pasted in, so that a cut edge alone means nothing."""
    image = scenery(size, draw, random) if random.random() < 0.8 else _blotches(size, random)
    if lumps and random.random() < 0.6:
        return draw_lump(image, any_ground(size, draw, random, 0.35), random)
    return image


def _street(size: Size, draw: Draw, random: np.random.Generator) -> Image.Image | None:
    """A stretch beside a person, if nobody else is in it. Half are mirrored to twice the width."""
    sample = draw(Kind.PERSON)
    if not (sample and sample.box and sample.people):
        return None
    before, after = sample.box.left, 1 - sample.box.right
    left, right = (0, before - 0.02) if before > after else (1.02 - after, 1)
    height = random.uniform(0.3, 1)
    top = random.uniform(0, 1 - height)
    strip = Box(left, top, right, top + height)
    if strip.width < 0.13 or sample.people.crop(strip.whole_pixels(sample.people.size)).getbbox():
        return None
    if random.random() < 0.5:
        return strip.cut(sample.image, size)
    half = np.asarray(strip.cut(sample.image, (size[0] // 2 + 1, size[1])))
    return Image.fromarray(np.hstack([half, half[:, ::-1]])[:, : size[0]])


def _blotches(size: Size, random: np.random.Generator) -> Image.Image:
    """A flat colour, a gradient, blotches or noise."""
    cells = random.choice([1, 1, 2, 5, 24, 160])
    blotches = Image.fromarray(random.integers(0, 256, (cells, cells, 3), np.uint8))
    return blotches.resize(size, Image.Resampling(int(random.choice([0, 3]))))
