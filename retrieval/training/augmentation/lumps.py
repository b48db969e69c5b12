"""Drawn shapes that nobody wears."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

Random = np.random.Generator


def draw_lump(stuff: Image.Image, ground: Image.Image, random: Random) -> Image.Image:
    """A round or ragged lump of `stuff` in the middle of `ground`."""
    return Image.composite(_lit(stuff, random), ground, lump_shape(ground.size, random))


def lump_shape(size: tuple[int, int], random: Random) -> Image.Image:
    turns, ragged = np.linspace(0, 2 * np.pi, 120), random.choice([0, 0.1, 0.25])
    waves = (
        np.cos(n * turns + random.uniform(0, 7)) * random.normal() / n**0.7 for n in range(2, 14)
    )
    radius = random.uniform(0.25, 0.5) * np.exp(ragged * sum(waves))
    x = (random.normal(0.5, 0.06) + radius * np.cos(turns)) * size[0]
    y = (random.normal(0.5, 0.06) + radius * np.sin(turns) * random.uniform(0.6, 1.1)) * size[1]
    shape = Image.new("L", size)
    ImageDraw.Draw(shape).polygon(np.stack([x, y], 1).ravel().tolist(), 255)
    return shape.filter(ImageFilter.BoxBlur(1))


def _lit(image: Image.Image, random: Random) -> Image.Image:
    """Soft highlights and shadows, so that it is not flat."""
    cells = int(random.integers(2, 9))
    light = Image.fromarray(random.integers(0, 256, (cells, cells), np.uint8))
    light = light.resize(image.size, Image.Resampling.BICUBIC).convert("RGB")
    return Image.blend(image, light, random.uniform(0.03, 0.22))
