"""Drawn figures with exact masks, for the offline demo and the tests. They measure no quality."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from retrieval.taxonomy import CLASSES

_SIZE = (320, 480)
_OVERSAMPLING = 2
_CLOTH = {
    "black": (28, 28, 32), "white": (244, 243, 238), "grey": (132, 134, 138),
    "red": (196, 30, 44), "blue": (52, 98, 184), "navy": (28, 38, 84), "green": (42, 128, 72),
    "yellow": (240, 204, 44), "pink": (238, 142, 176), "brown": (112, 72, 42),
    "beige": (212, 190, 152), "purple": (112, 56, 152), "orange": (238, 124, 32),
}  # fmt: skip
_SKINS = ((246, 208, 180), (224, 172, 132), (176, 122, 84), (112, 76, 54))
_HAIRS = ((30, 24, 22), (92, 58, 32), (206, 168, 92), (146, 66, 34))

Point = tuple[float, float]
Color = tuple[int, ...]


@dataclass(frozen=True)
class Figure:
    image: Image.Image
    mask: np.ndarray  # (H, W) uint8 numbers into CLASSES
    colors: dict[str, str]  # each thing worn, and its colour's name


def draw_figure(seed: int, wearing: dict[str, str] | None = None) -> Figure:
    """One figure. `wearing` maps garments to colour names; the seed chooses all else."""
    random = np.random.default_rng(seed)
    wearing = _choose_outfit(random) if wearing is None else wearing
    pen = _Pen(random, wearing)
    _draw_body(pen, random)
    _draw_lower_half(pen, random)
    _draw_upper_half(pen, random)
    _draw_accessories(pen)
    mask = np.asarray(pen.mask.resize(_SIZE, Image.Resampling.NEAREST))
    visible = {name: color for name, color in wearing.items() if CLASSES.index(name) in mask}
    return Figure(pen.image.reduce(_OVERSAMPLING), mask, visible)


def write_lookbook(folder: Path, count: int, first_seed: int = 0) -> None:
    """Write a plain data set: images/, masks/, labels.txt and splits.csv."""
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    splits = ["id,split"]
    for number in range(count):
        figure, name = draw_figure(first_seed + number), f"look-{number:04d}"
        figure.image.save(folder / "images" / f"{name}.jpg", quality=92)
        Image.fromarray(figure.mask).save(folder / "masks" / f"{name}.png")
        splits.append(f"{name},{('train', 'test', 'train', 'val')[number % 4]}")
    (folder / "labels.txt").write_text("\n".join(CLASSES) + "\n")
    (folder / "splits.csv").write_text("\n".join(splits) + "\n")


def _choose_outfit(random: np.random.Generator) -> dict[str, str]:
    def one_of(*names: str) -> str:
        return str(random.choice(names))

    if random.random() < 0.25:
        garments = ["dress"]
    else:
        garments = [one_of("top", "shirt", "sweater"), one_of("pants", "pants", "skirt", "shorts")]
    garments += [one_of("", "", "jacket", "coat"), one_of("shoes", "shoes", "boots")]
    garments += [one_of("", "", "bag"), one_of("", "", "", "hat")]
    if "pants" not in garments:
        garments.append(one_of("", "", "tights"))
    names = [name for name in garments if name]
    return dict(zip(names, map(str, random.permutation(list(_CLOTH))), strict=False))


class _Pen:
    """Draws on the picture and the mask at once. The figure is 1 tall, with x = 0 at its middle."""

    def __init__(self, random: np.random.Generator, wearing: dict[str, str]) -> None:
        width, height = (side * _OVERSAMPLING for side in _SIZE)
        self.wearing = wearing
        self.stance = random.uniform(0.045, 0.085)
        self.reach = random.uniform(0.155, 0.2)
        self._scale = height * random.uniform(0.8, 0.9)
        self._origin = (width * random.uniform(0.44, 0.56), (height - self._scale) * 0.55)
        self.image = Image.new("RGB", (width, height), tuple(random.integers(175, 235, 3)))
        self.mask = Image.new("L", (width, height))
        self._paint, self._label = ImageDraw.Draw(self.image), ImageDraw.Draw(self.mask)
        horizon = height * random.uniform(0.6, 0.8)
        for left in range(0, width, width // 5):
            wall = (left, horizon * random.uniform(0.1, 0.7), left + width // 6, horizon)
            self._paint.rectangle(
                wall, tuple(random.integers(150, 215) + random.integers(0, 22, 3))
            )
        ground = tuple(random.integers(125, 185) + random.integers(0, 15, 3))
        self._paint.rectangle((0, horizon, width, height), ground)

    def shape(self, name: str, points: Sequence[Point], color: Color | None = None) -> None:
        fill, placed = color or _CLOTH[self.wearing[name]], self._place(points)
        seam = tuple(int(channel * 0.8) for channel in fill)
        self._paint.polygon(placed, fill, seam, 2)
        self._label.polygon(placed, CLASSES.index(name))

    def both_sides(self, name: str, points: Sequence[Point], color: Color | None = None) -> None:
        self.shape(name, points, color)
        self.shape(name, [(-x, y) for x, y in points], color)

    def symmetric(self, name: str, right: Sequence[Point], color: Color | None = None) -> None:
        self.shape(name, [*right, *((-x, y) for x, y in reversed(right))], color)

    def oval(self, name: str, centre: Point, radii: Point, color: Color | None = None) -> None:
        turns = np.linspace(0, 2 * np.pi, 28)
        outline = np.stack([np.cos(turns), np.sin(turns)], axis=1) * radii + centre
        self.shape(name, outline.tolist(), color)

    def legs(self, name: str, span: Point, ease: float, color: Color | None = None) -> None:
        ends = [
            (
                np.interp(y, (0.5, 1), (0.046, self.stance)),
                np.interp(y, (0.5, 1), (0.042, 0.014)),
                y,
            )
            for y in span
        ]
        outer = [(x + half + ease, y) for x, half, y in ends]
        inner = [(x - half - ease, y) for x, half, y in reversed(ends)]
        self.both_sides(name, outer + inner, color)

    def arms(self, name: str, length: float, ease: float, color: Color | None = None) -> None:
        x, y = 0.1 + (self.reach - 0.1) * length, 0.19 + 0.33 * length
        half = 0.025 - 0.01 * length + ease
        outline = [(0.085, 0.168), (0.122 + ease, 0.19), (x + half, y), (x - half, y), (0.08, 0.25)]
        self.both_sides(name, outline, color)

    def buttons(self, name: str, x: float, span: Point) -> None:
        color = (40, 40, 40) if sum(_CLOTH[self.wearing[name]]) > 380 else (230, 230, 230)
        for y in np.arange(*span, 0.055):
            self.oval(name, (x, float(y)), (0.005, 0.005), color)

    def _place(self, points: Sequence[Point]) -> list[Point]:
        left, top = self._origin
        return [(left + x * self._scale, top + y * self._scale) for x, y in points]


def _draw_body(pen: _Pen, random: np.random.Generator) -> None:
    skin, hair = _SKINS[random.integers(4)], _HAIRS[random.integers(4)]
    drop = random.choice([0, 0.035])
    pen.oval("hair", (0, 0.058 + drop), (0.058, 0.06 + drop), hair)
    pen.symmetric("skin", [(0.02, 0.11), (0.022, 0.158), (0.09, 0.175), (0.07, 0.5)], skin)
    pen.oval("skin", (0, 0.082), (0.043, 0.054), skin)
    pen.oval("hair", (0, 0.032), (0.044, 0.024), hair)
    for x in (-0.017, 0.017):
        pen.oval("skin", (x, 0.08), (0.004, 0.004), (40, 30, 30))
    pen.legs("skin", (0.49, 0.98), 0, skin)
    pen.arms("skin", 1.05, 0, skin)


def _draw_lower_half(pen: _Pen, random: np.random.Generator) -> None:
    if "tights" in pen.wearing:
        pen.legs("tights", (0.49, 0.97), 0.001)
    for name, hems in (("pants", (0.86, 0.96)), ("shorts", (0.58, 0.68))):
        if name in pen.wearing:
            pen.legs(name, (0.49, random.uniform(*hems)), random.uniform(0.008, 0.016))
            pen.symmetric(name, [(0.078, 0.41), (0.098, 0.51)])
    for name in ("shoes", "boots"):
        if name in pen.wearing:
            if name == "boots":
                pen.legs(name, (random.uniform(0.76, 0.88), 0.98), 0.012)
            x = pen.stance
            pen.both_sides(
                name, [(x - 0.02, 0.96), (x + 0.02, 0.96), (x + 0.055, 1), (x - 0.022, 1)]
            )
    if "skirt" in pen.wearing:
        hem = (random.uniform(0.115, 0.17), random.uniform(0.6, 0.88))
        pen.symmetric("skirt", [(0.076, 0.41), (0.1, 0.5), hem])


def _draw_upper_half(pen: _Pen, random: np.random.Generator) -> None:
    shoulders = [(0, 0.2), (0.034, 0.16), (0.096, 0.172)]
    if "dress" in pen.wearing:
        hem = (random.uniform(0.115, 0.18), random.uniform(0.6, 0.9))
        pen.arms("dress", float(random.choice([0.1, 0.35, 0.85])), 0.003)
        pen.symmetric("dress", [*shoulders, (0.076, 0.38), (0.102, 0.5), hem])
    if "top" in pen.wearing:
        pen.arms("top", random.uniform(0.08, 0.4), 0.005)
        pen.symmetric("top", [*shoulders, (0.086, random.uniform(0.43, 0.47))])
    if "shirt" in pen.wearing:
        pen.arms("shirt", random.uniform(0.6, 0.92), 0.004)
        pen.symmetric("shirt", [*shoulders, (0.086, 0.45)])
        pen.both_sides("shirt", [(0, 0.185), (0.026, 0.148), (0.046, 0.17), (0.028, 0.21)])
        pen.buttons("shirt", 0, (0.22, 0.44))
    if "sweater" in pen.wearing:
        pen.arms("sweater", 0.94, 0.012)
        pen.symmetric("sweater", [(0.028, 0.14), (0.032, 0.158), (0.1, 0.172), (0.098, 0.47)])
        for y in (0.27, 0.33, 0.46):
            pen.symmetric("sweater", [(0.096, y), (0.096, y + 0.022)])
    for name, hems in (("jacket", (0.44, 0.52)), ("coat", (0.66, 0.8))):
        if name in pen.wearing:
            end, gap = random.uniform(*hems), random.uniform(0.028, 0.042)
            pen.arms(name, 0.95, 0.014)
            pen.both_sides(name, [(0.036, 0.155), (0.104, 0.17), (0.05 + end / 8, end), (gap, end)])
            pen.both_sides(name, [(0.036, 0.155), (0.074, 0.2), (gap + 0.002, 0.31)])
            pen.buttons(name, gap + 0.018, (0.33, end - 0.03))


def _draw_accessories(pen: _Pen) -> None:
    if "hat" in pen.wearing:
        pen.symmetric("hat", [(0.04, -0.025), (0.052, 0.028), (0.09, 0.034), (0.088, 0.046)])
    if "bag" in pen.wearing:
        x = pen.reach + 0.01
        pen.shape("bag", [(x - 0.025, 0.57), (x, 0.52), (x + 0.025, 0.57), (x, 0.535)])
        pen.shape("bag", [(x - 0.05, 0.565), (x + 0.05, 0.565), (x + 0.06, 0.66), (x - 0.06, 0.66)])
