"""Drawn cloth of a known pattern."""

import colorsys
import string
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Random = np.random.Generator
Rgb = tuple[int, int, int]
SIDE = 256  # a garment spans about half of this


def dye(random: Random) -> Rgb:
    """A colour, about as often dark, pale or vivid as those of clothes are."""
    saturation, value = random.permutation([
        ((0, 0.25), (0.05, 0.2)), ((0, 0.06), (0.85, 0.98)), ((0, 0.1), (0.25, 0.8)),
        ((0.3, 0.8), (0.15, 0.45)), ((0.1, 0.4), (0.6, 0.95)), ((0.5, 0.95), (0.45, 0.9)),
    ])[0]  # fmt: skip
    hue = random.choice([random.random(), random.normal(0.61, 0.03), random.normal(0.03, 0.06)])
    red, green, blue = colorsys.hsv_to_rgb(
        float(hue) % 1, random.uniform(*saturation), random.uniform(*value)
    )
    return int(255 * red), int(255 * green), int(255 * blue)


def draw_print(pattern: str, random: Random) -> Image.Image:
    """A square of cloth in one of PRINTS."""
    ground = dye(random)
    inks = [_ink(ground, random) for _ in range(4)]
    cloth = Image.new("RGB", (SIDE, SIDE), ground)
    PRINTS[pattern](ImageDraw.Draw(cloth, "RGBA"), inks, random)
    return cloth


def _ink(ground: Rgb, random: Random) -> Rgb:
    """A colour that shows on the ground."""
    return next(
        ink
        for ink in iter(lambda: dye(random), None)
        if np.abs(np.subtract(ink, ground)).sum() > 170
    )


def _size(low: float, high: float, random: Random) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _bands(pen: ImageDraw.ImageDraw, inks: list[Rgb], random: Random, *, crossed: bool) -> None:
    period = _size(7, 40, random) if crossed else _size(4, 30, random)
    count = random.choice([1, 2, 3], p=[0.3, 0.3, 0.4] if crossed else [0.75, 0.15, 0.1])
    directions = [0, 1] if crossed else [int(random.random() < 0.25)]
    for ink in inks[:count]:
        width, offset = period * random.uniform(0.15, 0.6) / count**0.5, random.uniform(0, period)
        opacity = int(random.integers(90, 150)) if crossed else 255
        for upright in directions:
            for start in np.arange(offset - period, SIDE, period):
                edges = (0, start, SIDE, start + max(width - 1, 0))
                pen.rectangle((edges[1], 0, edges[3], SIDE) if upright else edges, (*ink, opacity))


def _scattered(step: float, disorder: float, random: Random) -> np.ndarray:
    """(N, 2) places on a staggered grid."""
    columns, rows = np.meshgrid(*[np.arange(-1, SIDE / step + 1)] * 2)
    places = np.stack([columns + rows % 2 / 2, rows], axis=-1).reshape(-1, 2)
    return np.asarray(step * (places + random.normal(0, disorder, places.shape)))


def _blob(
    centre: np.ndarray, radius: float, lobes: int, depth: float, random: Random
) -> list[float]:
    turns = np.linspace(0, 2 * np.pi, 28)
    reach = radius * (1 + depth * np.cos(lobes * turns + random.uniform(0, 7)))
    reach *= 1 + 0.2 * np.cos(2 * turns + random.uniform(0, 7))
    outline = centre + reach[:, None] * np.stack([np.cos(turns), np.sin(turns)], axis=1)
    return list(outline.ravel())


def _spots(pen: ImageDraw.ImageDraw, inks: list[Rgb], random: Random) -> None:
    step = _size(7, 28, random)
    radius = max(1, step * random.uniform(0.1, 0.3))
    for place in _scattered(step, float(random.choice([0, 0, 0.1])), random):
        pen.circle(tuple(place), radius, inks[0])


def _flowers(pen: ImageDraw.ImageDraw, inks: list[Rgb], random: Random) -> None:
    step = _size(13, 45, random)
    leaf = (
        inks[3] if random.random() < 0.4 else tuple(random.integers((30, 70, 30), (110, 150, 100)))
    )
    petals = [tuple(random.integers((180, 30, 40), (256, 200, 210))), *inks[:2]]
    petals = petals[: random.integers(1, 4)] if random.random() < 0.7 else [inks[0]]
    for place in _scattered(step, 0.25, random):
        radius, petal = step * random.uniform(0.15, 0.42), petals[random.integers(len(petals))]
        for offset in random.normal(0, radius, (2, 2)):
            pen.polygon(_blob(place + offset, radius / 2, 2, 0.6, random), leaf)
        pen.polygon(_blob(place, radius, int(random.integers(5, 8)), 0.25, random), petal)
        pen.polygon(_blob(place, radius / 2, 4, 0.4, random), (*inks[2], 130))


def _graphic(pen: ImageDraw.ImageDraw, inks: list[Rgb], random: Random) -> None:
    centre = np.array([SIDE / 2, SIDE * random.uniform(0.4, 0.5)])
    if pictured := random.random() < 0.6:
        for _ in range(random.integers(4, 16)):
            place, radius = centre + random.normal(0, 11, 2), _size(3, 20, random)
            outline = _blob(place, radius, int(random.integers(2, 7)), 0.4, random)
            pen.polygon(outline, inks[random.integers(4)], inks[0])
    for line in range(random.integers(not pictured, 4)):
        word = "".join(random.choice(list(string.ascii_uppercase), random.integers(3, 9)))
        font = ImageFont.load_default(min(24, random.uniform(60, 100) / len(word)))
        place = centre + np.array([0, 16 * line - 14])
        pen.text(tuple(place), word, inks[0], font, "mm", stroke_width=int(random.integers(2)))


def _leopard(pen: ImageDraw.ImageDraw, _: list[Rgb], random: Random) -> None:
    fur = np.array(random.permutation([(200, 160, 105), (215, 195, 160), (200, 200, 195)])[0])
    fur = (fur * random.uniform(0.75, 1.1)).astype(int)
    pen.rectangle((0, 0, SIDE, SIDE), tuple(fur))
    step = _size(8, 17, random)
    for place in _scattered(step, 0.2, random):
        radius = step * random.uniform(0.2, 0.4)
        pen.polygon(_blob(place, radius, 3, 0.3, random), (30, 22, 18))
        pen.circle(tuple(place + random.normal(0, radius / 3, 2)), radius / 2, tuple(fur * 3 // 4))


def _camouflage(pen: ImageDraw.ImageDraw, _: list[Rgb], random: Random) -> None:
    shades = np.array([(140, 130, 95), (85, 95, 60), (85, 65, 45), (35, 38, 30)])
    shades = (shades * random.uniform(0.7, 1.4) + random.normal(0, 6, (4, 3))).clip(0, 255)
    step = _size(22, 45, random)
    pen.rectangle((0, 0, SIDE, SIDE), tuple(shades[0].astype(int)))
    for number, shade in enumerate(shades[1:].astype(int)):
        for place in _scattered(step, 0.4, random):
            radius = step * random.uniform(0.15, 0.45 - 0.08 * number)
            pen.polygon(
                _blob(place, radius, int(random.integers(2, 5)), 0.55, random), tuple(shade)
            )


PRINTS: dict[str, Callable[[ImageDraw.ImageDraw, list[Rgb], Random], None]] = {
    "solid": lambda *_: None,
    "striped": lambda pen, inks, random: _bands(pen, inks, random, crossed=False),
    "plaid": lambda pen, inks, random: _bands(pen, inks, random, crossed=True),
    "spotted": _spots,
    "floral": _flowers,
    "graphic": _graphic,
    "animal": _leopard,
    "camouflage": _camouflage,
}
