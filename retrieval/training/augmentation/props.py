"""Drawn stand-ins for photos that no data set here has: bags alone, and things not worn."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

_SIZE = (240, 320)  # a shop photo's shape


def draw_bag(cloth: Image.Image, random: np.random.Generator) -> tuple[Image.Image, np.ndarray]:
    """A clutch, handbag or rucksack cut from `cloth`, and where it is as (H, W) booleans."""
    kind = random.choice(["clutch", "handbag", "rucksack"], p=[0.3, 0.55, 0.15])
    width = random.uniform(150, 230)
    low, high = {"clutch": (0.42, 0.7), "handbag": (0.55, 1.0), "rucksack": (1.05, 1.3)}[kind]
    height = width * random.uniform(low, high)
    handle = 0 if kind == "clutch" else random.uniform(0.15, 0.95) * (310 - height)
    top = (320 - height + handle) / 2
    turns = np.linspace(0, 2 * np.pi, 90)
    power = random.uniform(0.35, 0.7) if kind == "rucksack" else random.uniform(0.06, 0.45)
    x, y = (np.sign(wave) * np.abs(wave) ** power for wave in (np.cos(turns), np.sin(turns)))
    x *= 1 + y * random.normal(0, 0.03 if kind == "clutch" else 0.08)
    y += np.minimum(y, 0) * (x**2 - 1) * random.uniform(0, 0.35) * (kind == "handbag")  # a slouch
    outline = np.stack([120 + x * width / 2, top + (y + 1) * height / 2], 1).ravel().tolist()

    shape, image = Image.new("L", _SIZE), cloth.resize(_SIZE, Image.Resampling.BICUBIC)
    if random.random() < 0.6:  # leather is plain
        plain = Image.new("RGB", _SIZE, image.getpixel((120, 160)))
        image = Image.blend(image, plain, random.uniform(0.6, 0.95))
    cut, pen = ImageDraw.Draw(shape), ImageDraw.Draw(image, "RGBA")
    cut.polygon(outline, 255)
    seam = (*[int(random.choice([0, 0, 255]))] * 3, int(random.integers(50, 170)))
    pen.line(outline, seam, int(random.integers(2, 7)))
    thickness, span = int(random.integers(3, 10)), width * random.uniform(0.14, 0.42)
    for shift in random.normal(0, 5, int(random.integers(1, 3)) * (handle > 0)):
        reach = top + 0.2 * height
        arc = (120 - span + shift, top - handle, 120 + span + shift, 2 * reach - top + handle)
        cut.arc(arc, 180, 360, 255, thickness)
        pen.arc(arc, 180, 360, seam, thickness)
    for _ in range(random.integers(3)):  # flaps and pockets
        half, (start, end) = (
            width * random.uniform(0.25, 0.55),
            np.sort(random.uniform(-0.3, 0.95, 2)),
        )
        edges = (120 - half, top + start * height, 120 + half, top + end * height + 8)
        pen.rounded_rectangle(edges, int(random.integers(2, 30)), None, seam, 2)
    if random.random() < 0.7:  # a clasp
        level, size = top + height * random.uniform(0.05, 0.7), random.uniform(4, 14)
        metal = (205, int(random.integers(165, 210)), int(random.integers(70, 210)))
        pen.rounded_rectangle((120 - size, level, 120 + size, level + 10), 4, metal)
    return _lit(image, random), np.asarray(shape) > 0


def draw_thing(stuff: Image.Image, ground: Image.Image, random: np.random.Generator) -> Image.Image:
    """A round or ragged lump of `stuff` in the middle of `ground`."""
    turns, (width, height) = np.linspace(0, 2 * np.pi, 120), ground.size
    ragged = random.choice([0, 0.1, 0.25])
    waves = (
        np.cos(n * turns + random.uniform(0, 7)) * random.normal() / n**0.7 for n in range(2, 14)
    )
    radius = random.uniform(0.25, 0.5) * np.exp(ragged * sum(waves))
    x = (random.normal(0.5, 0.06) + radius * np.cos(turns)) * width
    y = (random.normal(0.5, 0.06) + radius * np.sin(turns) * random.uniform(0.6, 1.1)) * height
    shape = Image.new("L", ground.size)
    ImageDraw.Draw(shape).polygon(np.stack([x, y], 1).ravel().tolist(), 255)
    return Image.composite(_lit(stuff, random), ground, shape.filter(ImageFilter.BoxBlur(1)))


def _lit(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Soft highlights and shadows, so that it is not flat."""
    cells = int(random.integers(2, 9))
    light = Image.fromarray(random.integers(0, 256, (cells, cells), np.uint8))
    light = light.resize(image.size, Image.Resampling.BICUBIC).convert("RGB")
    return Image.blend(image, light, random.uniform(0.03, 0.22))
