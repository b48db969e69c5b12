"""Augmentation: the ways a labelled photo is shown to the network."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from retrieval.parsing.framing import frame
from retrieval.photos.box import WHOLE, Box
from retrieval.taxonomy import IGNORE, NOT_WORN
from retrieval.training.augmentation.props import draw_bag, draw_thing
from retrieval.training.augmentation.transforms import dyed, patched, recolored, tilted

# How readily each class is cut out. Bags and shoes have few other photos of their own.
_SOLD_ALONE = {"bag": 14, "shoes": 9, "boots": 4, "hat": 0.5, "pants": 1, "skirt": 1, "shorts": 2,
               "dress": 0.5, "coat": 0.5, "jacket": 0.5}  # fmt: skip
_SWATCHED = ("bag", "coat", "dress", "top")


@dataclass(frozen=True, eq=False)
class Sample:
    """A training photo in memory, with all that is known about it."""

    image: Image.Image
    tags: np.ndarray  # (classes,) from 0 to 1, or NaN
    mask: Image.Image | None = None  # class numbers, at any size
    box: Box | None = None  # the person
    lone: bool = False
    features: np.ndarray | None = None  # (128, h, w): a teacher's, over `taught_window`
    scores: np.ndarray | None = None  # (classes, 2h, 2w): its heat maps there, before the gate
    taught_window: Box = WHOLE


@dataclass(frozen=True, eq=False)
class View:
    pixels: np.ndarray  # (H, W, 3) uint8
    mask: np.ndarray  # (H / 2, W / 2) uint8, all IGNORE where there is none
    tags: np.ndarray
    placing: np.ndarray  # (2, 3) affine, from the view to the taught window; both span -1 to 1
    features: np.ndarray | None = None  # as in the sample
    scores: np.ndarray | None = None

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class ViewMix:
    """The shares of views that are not the person, well framed. They need a mask."""

    part: float = 0.14  # half-length, or legs only
    wide: float = 0.1  # small or off-centre
    alone: float = 0.13  # one garment, cut out
    empty: float = 0.055  # background only
    recolor: float = 1.0  # strength of the colour changes
    props: bool = False  # whether some lone bags, and things in empty views, are drawn
    crop: bool = True  # whether a photo without a known person may lose its edges
    disguise: bool = False  # whether some views are dyed, tilted or partly hidden


class Viewer:
    def __init__(
        self, labels: tuple[str, ...], size: tuple[int, int], aspect: float, mix: ViewMix
    ) -> None:
        self._labels, self._size, self._aspect, self._mix = labels, size, aspect, mix
        self._half = (size[0] // 2, size[1] // 2)

    def view(
        self, sample: Sample, other: Callable[[], Sample], random: np.random.Generator
    ) -> View:
        """One random view. `other` draws another photo to borrow a background from."""
        mix = self._mix
        shares = [mix.part, mix.wide, mix.alone, mix.empty]
        kind = random.choice(["part", "wide", "alone", "empty", ""], p=[*shares, 1 - sum(shares)])
        person = sample.box if sample.mask and not sample.lone else None
        plain_ground = 0.6 if sample.lone else 0.1
        if person and kind == "empty":
            sample = self._nobody(sample, other, random)
            window = WHOLE
        elif person and kind == "alone" and (lone := self._lone(sample, random)):
            sample, window = lone
            plain_ground = 1
        elif person and kind == "part":
            window, plain_ground = self._part(sample, person, random), 0.35
        elif sample.box and kind == "wide" and not sample.lone:
            window = self._wide(sample, sample.box, random)
        else:
            window = self._framed(sample, random)
        backdrop = self._backdrop(sample, other, random, random.random() < 0.6)
        image, mask = self._render(sample, window, backdrop)
        if sample.lone and self._mix.crop and random.random() < 0.5:
            # Cut-outs are blurred by enlarging, so sharpness must not tell the classes apart.
            image = image.reduce(int(random.integers(2, 5))).resize(self._size)
        if sample.mask and sample.box and random.random() < plain_ground:
            ground = self._backdrop(other(), other, random, random.random() < 0.75)
            keep = mask.point(lambda number: 255 * (number > 0))
            keep = keep.resize(self._size, Image.Resampling.BILINEAR)
            image = Image.composite(image, ground, keep)
        tags = self._tags_left(sample, window) if kind == "part" and person else sample.tags
        left, top, right, bottom = window.relative_to(sample.taught_window)
        placing = np.array(
            [[right - left, 0, left + right - 1], [0, bottom - top, top + bottom - 1]], np.float32
        )
        if mix.disguise and sample.mask and random.random() < 0.25:
            image = dyed(image, mask, self._labels, random)
        if mix.disguise and random.random() < 0.4:
            image, mask, tilt = tilted(image, mask, random)
            placing[:, :2] = placing[:, :2] @ tilt
        image = recolored(image, mix.recolor, random)
        if mix.disguise and random.random() < 0.2 and kind != "empty":
            image = patched(image, random)
        pixels, numbers = np.asarray(image), np.asarray(mask)
        if random.random() < 0.5:
            pixels, numbers = pixels[:, ::-1], numbers[:, ::-1]
            placing[:, 0] *= -1
        return View(pixels, numbers, tags, placing, sample.features, sample.scores)

    def plain(self, sample: Sample) -> View:
        """The sample as the parser would frame it."""
        window = frame(sample.box, sample.image.size, self._aspect) if sample.box else WHOLE
        image, mask = self._render(sample, window, Image.new("RGB", self._size))
        return View(
            np.asarray(image), np.asarray(mask), sample.tags, np.eye(2, 3, dtype=np.float32)
        )

    def _framed(self, sample: Sample, random: np.random.Generator) -> Box:
        if sample.lone or not sample.box:
            reach = (-0.15, 0.12) if sample.lone else (-0.02, 0.04)
            low, high = reach if self._mix.crop else (-0.08, 0.0)
            left, top, right, bottom = random.uniform(low, high, 4)
            return Box(left, top, 1 - right, 1 - bottom)
        aspect = self._aspect * np.exp(random.normal(0, 0.13))
        window = frame(sample.box, sample.image.size, aspect)
        grow = random.uniform(0.95, 1.08) if random.random() < 0.7 else random.uniform(1.08, 1.35)
        x, y = random.normal(0, 0.04), random.normal(0, 0.012)
        moved = Box(*(np.array([-1, -1, 1, 1]) * grow / 2 + 0.5 + [x, y, x, y])).within(window)
        return moved if random.random() < 0.3 else moved.clipped()

    def _part(self, sample: Sample, person: Box, random: np.random.Generator) -> Box:
        if random.random() < 0.7:
            top = random.uniform(-0.08, 0.02) if random.random() < 0.8 else random.uniform(0, 0.16)
            bottom = random.uniform(0.42, 0.8)
        else:
            top, bottom = random.uniform(0.33, 0.5), random.uniform(0.98, 1.06)
        rows = Box(0, top, 1, bottom).within(person)
        width = rows.height * random.uniform(0.6, 1.1) * sample.image.height / sample.image.width
        width = max(width, person.width * 0.8)
        middle = (person.left + person.right) / 2 + random.normal(0, 0.05) * width
        return rows._replace(left=middle - width / 2, right=middle + width / 2)

    def _wide(self, sample: Sample, person: Box, random: np.random.Generator) -> Box:
        height = person.height * 1.08 * np.exp(random.uniform(0, 1) ** 2 * 1.15)
        aspect = random.choice([0.67, 1, 1.33, 1.33, 1.5, 1.78])
        width = max(person.width, height * aspect * sample.image.height / sample.image.width)
        left = person.left - random.random() * (width - person.width)
        top = person.top - random.random() * (height - person.height)
        return Box(left, top, left + width, top + height)

    def _lone(self, sample: Sample, random: np.random.Generator) -> tuple[Sample, Box] | None:
        drawn = self._mix.props and "bag" in self._labels and random.random() < 0.17
        if not drawn or not (cloth := self._swatch(sample, random)):
            return self._cut_out(sample, random)
        image, shape = draw_bag(cloth, random)
        mask = Image.fromarray(shape * np.uint8(number := self._labels.index("bag")))
        tags = np.isin(np.arange(len(self._labels)), (0, number)).astype(np.float32)
        return Sample(image, tags, mask, box_of(mask)), WHOLE

    def _swatch(self, sample: Sample, random: np.random.Generator) -> Image.Image | None:
        """A patch from the middle of a bag or a garment."""
        mask = np.asarray(sample.mask)
        for name in random.permutation([name for name in _SWATCHED if name in self._labels]):
            rows, columns = np.nonzero(mask == self._labels.index(name))
            if len(rows) > 300:
                edges = np.quantile([columns / mask.shape[1], rows / len(mask)], [0.3, 0.7], axis=1)
                return sample.image.crop(Box(*edges.ravel()).whole_pixels(sample.image.size))
        return None

    def _cut_out(self, sample: Sample, random: np.random.Generator) -> tuple[Sample, Box] | None:
        mask = np.asarray(sample.mask)
        areas = np.bincount(mask.ravel(), minlength=256)[: len(self._labels)] / mask.size
        odds = np.array([_SOLD_ALONE.get(name, 0) for name in self._labels], float)
        odds *= (areas > 0.005) & (sample.tags > 0.7)
        if not odds.any():
            return None
        number = random.choice(len(odds), p=odds / odds.sum())
        chosen = mask == number
        if self._labels[number] in ("shoes", "boots") and random.random() < 0.7:  # one of the pair
            columns = np.flatnonzero(chosen.any(axis=0))
            if len(gaps := np.flatnonzero(np.diff(columns) > 1)):
                chosen &= (np.arange(mask.shape[1]) > columns[gaps[0]]) == (random.random() < 0.5)
        kept = Image.fromarray(np.where(chosen, number, 0).astype(np.uint8))
        if (box := box_of(kept)) is None:
            return None
        photo_aspect = sample.image.width / sample.image.height
        height = max(box.height, box.width * photo_aspect) * random.uniform(1.03, 1.5)
        width = max(box.width * 1.03, height / photo_aspect * random.uniform(0.7, 1.25))
        x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
        tags = np.isin(np.arange(len(odds)), (0, number)).astype(np.float32)
        window = Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        return replace(sample, mask=kept, tags=tags), window

    def _nobody(
        self, sample: Sample, other: Callable[[], Sample], random: np.random.Generator
    ) -> Sample:
        if random.random() < 0.75 and (street := self._street(sample, random)):
            image = street
        else:  # a flat colour, a gradient, blotches or noise
            cells = random.choice([1, 1, 2, 5, 24, 160])
            blotches = Image.fromarray(random.integers(0, 256, (cells, cells, 3), np.uint8))
            image = blotches.resize(self._size, Image.Resampling(random.choice([0, 3])))
        if self._mix.props and random.random() < 0.6:
            ground = self._backdrop(other(), other, random, random.random() < 0.35)
            image = draw_thing(image, ground, random)
        tags = (np.arange(len(self._labels)) == 0).astype(np.float32)
        return Sample(image, tags, Image.new("L", self._half))

    def _street(self, sample: Sample, random: np.random.Generator) -> Image.Image | None:
        """A stretch of the photo beside the person, mirrored to twice its width."""
        if not sample.box or not sample.mask or max(sample.box.left, 1 - sample.box.right) < 0.15:
            return None
        on_left = sample.box.left > 1 - sample.box.right
        left, right = (0, sample.box.left - 0.02) if on_left else (sample.box.right + 0.02, 1)
        height = random.uniform(0.3, 1)
        top = random.uniform(0, 1 - height)
        strip = Box(left, top, right, top + height)
        if random.random() < 0.5:
            return strip.cut(sample.image, self._size)
        half = np.asarray(strip.cut(sample.image, (self._half[0], self._size[1])))
        return Image.fromarray(np.hstack([half, half[:, ::-1]]))

    def _backdrop(
        self, sample: Sample, other: Callable[[], Sample], random: np.random.Generator, flat: bool
    ) -> Image.Image:
        if not flat and random.random() < 0.25:
            smear = sample.image.resize((int(random.integers(2, 7)),) * 2, Image.Resampling.BOX)
            return smear.resize(self._size, Image.Resampling.BICUBIC)
        if not flat and (street := self._street(other(), random)):
            return street
        level = random.choice([255, 255, 255, 240, 128, 128, 0, int(random.integers(256))])
        tint = random.integers(-25, 25, 3) * (random.random() < 0.2)
        return Image.new("RGB", self._size, tuple((level + tint).clip(0, 255)))

    def _render(
        self, sample: Sample, window: Box, backdrop: Image.Image
    ) -> tuple[Image.Image, Image.Image]:
        """The window may reach past the photo; the backdrop shows there."""
        inside = window.clipped()
        left, top, right, bottom = inside.relative_to(window).whole_pixels(self._half)
        size = (right - left, bottom - top)
        backdrop.paste(inside.cut(sample.image, (2 * size[0], 2 * size[1])), (2 * left, 2 * top))
        mask = Image.new("L", self._half, 0 if sample.mask else IGNORE)
        if sample.mask:
            mask.paste(inside.cut(sample.mask, size, Image.Resampling.NEAREST), (left, top))
        return backdrop, mask

    def _tags_left(self, sample: Sample, window: Box) -> np.ndarray:
        """A garment that the crop removes is absent; one that it leaves a sliver of is unknown."""
        assert sample.mask
        part = sample.mask.crop(window.clipped().whole_pixels(sample.mask.size))
        before, after = (np.array(m.histogram()[: len(self._labels)]) for m in (sample.mask, part))
        share = after / np.maximum(before, 1)
        unsure = np.where(before > 0, share > 0.03, True) & (sample.tags > 0.15)
        kept = (share > 0.2) | (np.isin(self._labels, NOT_WORN) & (after > 0))
        return np.where(kept, sample.tags, np.where(unsure, np.nan, 0)).astype(np.float32)


def box_of(mask: Image.Image) -> Box | None:
    """Around everything that is neither background nor ignored."""
    edges = mask.point(lambda number: 0 < number < IGNORE).getbbox()
    return edges and Box(*(np.array(edges) / (mask.size * 2)))
