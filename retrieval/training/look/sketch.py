"""A canvas for shaded drawings of articles, in hundredths of its side."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFilter

from retrieval.training.look.prints import Random, Rgb, draw_print, dye

Fill = Rgb | Image.Image
_SIDE = 256


class Sketch:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.image = Image.new("RGBA", (_SIDE, _SIDE), (255, 255, 255, 0))

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def chance(self, probability: float) -> bool:
        return bool(self.random.random() < probability)

    def leather(self) -> Rgb:
        if self.chance(0.35):
            return dye(self.random)
        tone = self.between(0.15, 1)
        return (
            (int(160 * tone), int(95 * tone), int(55 * tone)) if self.chance(0.5) else (32, 31, 33)
        )

    def metal(self) -> Rgb:
        tone = int(self.between(140, 215))
        return (tone + 25, tone, tone - 75) if self.chance(0.25) else (tone, tone, tone)

    def cloth(self, *patterns: str) -> Image.Image:
        return draw_print(str(self.random.choice(patterns)), self.random)

    def shape(self, points: ArrayLike, fill: Fill, *, rounding: int = 2, width: float = 0) -> None:
        """A closed shape through flat x, y pairs; with a `width`, an open band along them."""
        outline = np.reshape(points, (-1, 2)).astype(float)
        outline += self.random.normal(0, 0.7 if len(outline) < 20 else 0, outline.shape)
        for _ in range(rounding):  # Chaikin's corner cutting
            following = np.roll(outline, -1, axis=0)
            cut = np.stack([3 * outline + following, outline + 3 * following], 1).reshape(-1, 2) / 4
            outline = np.vstack([outline[0], cut[:-2], outline[-1]]) if width else cut
        mask, path = Image.new("L", self.image.size), list((outline * _SIDE / 100).ravel())
        if width:
            ImageDraw.Draw(mask).line(path, 255, max(1, round(width * _SIDE / 100)), "curve")
        else:
            ImageDraw.Draw(mask).polygon(path, 255)
        self._paint(mask, fill)

    def oval(
        self, x: float, y: float, across: float, down: float, fill: Fill, *, squareness: float = 0,
        width: float = 0, arc: tuple[float, float] = (0, 1),
    ) -> None:  # fmt: skip
        """Between an ellipse and a rectangle. `arc` is in clockwise turns from the right."""
        turns = 2 * np.pi * np.linspace(*arc, 48)
        waves = np.stack([np.cos(turns), np.sin(turns)], axis=1)
        outline = np.sign(waves) * np.abs(waves) ** (1 - squareness) * (across, down) + (x, y)
        self.shape(outline, fill, rounding=0, width=width)

    def _paint(self, mask: Image.Image, fill: Fill) -> None:
        """With a bevel, uneven light and grain, so that the shape does not look flat."""
        if not (edges := mask.getbbox()):
            return
        mask = mask.crop(edges)
        paint = np.asarray(fill.crop(edges) if isinstance(fill, Image.Image) else fill, np.float32)
        height = np.asarray(mask.filter(ImageFilter.BoxBlur(self.between(1, 4)))) / np.float32(255)
        cells = Image.fromarray(self.random.normal(0, 1, (4, 4)).astype(np.float32))
        light = np.asarray(cells.resize(mask.size, Image.Resampling.BICUBIC)) * self.between(3, 14)
        light = light + (height - np.roll(height, 2, axis=0)) * self.between(20, 140)
        light += self.random.normal(0, self.between(1, 6), light.shape)
        shaded = paint * (0.65 + 0.35 * height[..., None]) + light[..., None]
        self.image.paste(Image.fromarray(shaded.clip(0, 255).astype(np.uint8)), edges, mask)
