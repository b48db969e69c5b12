"""Several views of each training garment: worn and flat, near and far, in other lights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageFilter

from retrieval.parsing.cells import box_around
from retrieval.photos.box import Box
from retrieval.photos.reader import read_picture
from retrieval.tags import CLOTHES
from retrieval.taxonomy import MERGED_INTO
from retrieval.training.look.articles import ARTICLES, draw_article
from retrieval.training.look.photos import MaskedPhoto
from retrieval.training.look.prints import PRINTS, SIDE, Random, draw_print

_SHORT_SIDE = 400
_LARGE_GARMENT, _LARGE_ACCESSORY = 1500, 600  # mask pixels, enough to be shown alone
_PRINT_SHARES = np.array([2, 3, 3, 2.5, 2.5, 2.5, 0.7, 0.7])  # in the order of PRINTS


@dataclass(frozen=True)
class Item:
    """One garment, whichever view shows it."""

    identity: int
    source: tuple[int, int] | None  # its photo and its place there; None if it is drawn
    drawn: str = ""  # the pattern printed over it, or the kind of article
    area: int = 0  # its pixels, were the view not cropped


@dataclass(frozen=True, eq=False)
class View:
    image: Image.Image
    mask: Image.Image  # class numbers, at the image's size
    items: dict[int, Item]  # by class number
    worn: bool
    kind: str = "plain"  # or closer, studio, alone or drawn


class Viewer:
    def __init__(self, photos: Sequence[MaskedPhoto], labels: Sequence[str]) -> None:
        self.photos = photos
        self._clothes = {n for n, name in enumerate(labels) if MERGED_INTO.get(name) in CLOTHES}

    def of_photo(self, place: int) -> Iterator[View]:
        random, photo = np.random.default_rng(place), self.photos[place]
        view = self._whole(place)
        yield _framed(view, _around(view, None, (0.1, 0.08, 0.08)), 0.62) if photo.worn else view
        areas = np.bincount(photo.mask.ravel())
        large = [n for n in view.items if n in self._clothes and areas[n] > _LARGE_GARMENT]
        for number in set(view.items) - self._clothes - {0}:
            large_enough = areas[number] > _LARGE_ACCESSORY
            if not photo.worn or (large_enough and _is_whole(photo.mask == number)):
                yield _alone(view, number, random)
        if not large:
            return
        number = int(random.choice(large, p=areas[large] / areas[large].sum()))
        if whole := _is_whole(photo.mask == number):
            yield _alone(view, number, random)
        if photo.worn:
            yield _closer(view, number, random)
        if random.random() < (0.55 if photo.worn else 0.15):
            printed = _printed(view, number, random)
            yield _closer(printed, number, random) if photo.worn else _relit(printed, 1, random)
            if whole and random.random() < 0.6:
                yield _alone(printed, number, random)

    def of_drawing(self, place: int) -> Iterator[View]:
        random = np.random.default_rng([place, 1])
        kind = list(ARTICLES)[place % len(ARTICLES)]
        drawing = draw_article(kind, random)
        mask = drawing.getchannel("A").point(lambda alpha: alpha > 127)
        item = Item(int(random.integers(2**62)), None, kind)
        yield _alone(View(drawing.convert("RGB"), mask, {1: item}, False, "drawn"), 1, random)

    def _whole(self, place: int) -> View:
        photo = self.photos[place]
        image = read_picture(photo.source, _SHORT_SIDE).image.copy()
        image.thumbnail((2 * _SHORT_SIDE, 2 * _SHORT_SIDE), Image.Resampling.BILINEAR)
        mask = Image.fromarray(photo.mask).resize(image.size, Image.Resampling.NEAREST)
        areas = mask.histogram()
        items = {
            number: Item(256 * place + number, (place, row), area=areas[number])
            for row, number in enumerate(photo.numbers.tolist())
        }
        return View(image, mask, items, photo.worn)


def _around(view: View, number: int | None, margins: Sequence[float]) -> Box:
    """A garment's box, or the person's, with margins beside, above and below it."""
    mask = np.asarray(view.mask)
    box, (beside, above, below) = (
        box_around(mask > 0 if number is None else mask == number),
        margins,
    )
    return Box(-beside, -above, 1 + beside, 1 + below).within(box).clipped()


def _cropped(view: View, box: Box) -> View:
    edges = box.whole_pixels(view.image.size)
    return replace(view, image=view.image.crop(edges), mask=view.mask.crop(edges))


def _framed(view: View, box: Box, aspect: float) -> View:
    """Cropped to the box, widened to at least `aspect` as far as the photo reaches."""
    width, height = view.image.size
    missing = max(0, aspect * box.height * height / width - box.width) / 2
    return _cropped(
        view, box._replace(left=box.left - missing, right=box.right + missing).clipped()
    )


def _is_whole(mask: np.ndarray) -> bool:
    """Whether a garment fills enough of its box to make sense without its wearer."""
    return bool(mask.mean() > 0.5 * box_around(mask).area)


def _matte(view: View, numbers: Sequence[int]) -> Image.Image:
    inside = view.mask.point([255 * (n in numbers) for n in range(256)])
    return inside.filter(ImageFilter.BoxBlur(1.5)).point(lambda alpha: max(0, 2 * alpha - 255))


def _closer(view: View, number: int, random: Random) -> View:
    """From half-length to full-length; often in a studio, as a shop's model stands."""
    reach = 1 if random.random() < 0.65 else 3
    margins = random.uniform((0.1, 0.15, 0.05), (0.5, 0.7 * reach, 0.4 * reach**2))
    view = _framed(view, _around(view, number, margins.tolist()), random.uniform(0.6, 0.85))
    if studio := random.random() < 0.45:
        wall = Image.new("RGB", view.image.size, (int(random.uniform(215, 265)),) * 3)
        view = replace(view, image=Image.composite(view.image, wall, _matte(view, range(1, 256))))
    return replace(
        _relit(view, 0.6 if studio else 1, random), kind="studio" if studio else "closer"
    )


def _alone(view: View, number: int, random: Random) -> View:
    """Cut out and laid on white, as in a product shot."""
    cut = _relit(_cropped(view, _around(view, number, (0.05, 0.05, 0.05))), 0.6, random)
    width, height = (np.array(cut.image.size) * np.exp(random.normal(0, 0.08, 2))).tolist()
    frame = (int(random.uniform(190, 290)), 256)
    scale = min(frame[0] / width, frame[1] / height) * min(1, random.uniform(0.7, 1.15))
    size = max(1, int(width * scale)), max(1, int(height * scale))
    corner = (frame[0] - size[0]) // 2, (frame[1] - size[1]) // 2
    matte = _matte(cut, [number]).resize(size, Image.Resampling.BILINEAR)
    image = Image.new("RGB", frame, (min(255, int(random.uniform(235, 290))),) * 3)
    image.paste(cut.image.resize(size, Image.Resampling.BICUBIC), corner, matte)
    mask = Image.new("L", frame)
    mask.paste(matte.point(lambda alpha: number * (alpha > 127)), corner)
    kind = "drawn" if view.kind == "drawn" else "alone"
    return View(image, mask, {number: replace(view.items[number], area=0)}, False, kind)


def _printed(view: View, number: int, random: Random) -> View:
    """With a drawn print in place of the garment's cloth, under the garment's own shading."""
    pattern = str(random.choice(list(PRINTS), p=_PRINT_SHARES / _PRINT_SHARES.sum()))
    edges = _around(view, number, (0.05, 0.05, 0.05)).whole_pixels(view.image.size)
    part, matte = view.image.crop(edges), _matte(view, [number]).crop(edges)
    span = np.array(part.size) * 0.6 * SIDE / max(part.size) * random.uniform(0.85, 1.15)
    corners = SIDE / 2 + span / 2 * np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])
    corners += random.normal(0, 6, corners.shape)
    cloth = draw_print(pattern, random).transform(
        (2 * part.width, 2 * part.height), Image.Transform.QUAD, corners.ravel().tolist(),
        Image.Resampling.BILINEAR,
    ).reduce(2)  # fmt: skip
    grey = np.asarray(part.convert("L").filter(ImageFilter.BoxBlur(1)), np.float32) + 40
    shade = np.log(grey / np.median(grey[np.asarray(matte) >= matte.getextrema()[1]]))
    # A garment's own print would show through, so the more it varies the less of it is kept.
    spread = np.average(np.abs(shade), weights=np.asarray(matte) + 1e-3)
    shade = np.exp(shade.clip(-0.6, 0.4) * min(1, 0.012 / (spread**2 + 1e-6)))
    rows = np.arange(part.height)[:, None] + (6 * (shade - 1) * part.height / 100).astype(int)
    folded = np.asarray(cloth)[rows.clip(0, part.height - 1), np.arange(part.width)]
    pixels = folded * shade[..., None] + random.normal(0, 3, (*shade.shape, 1))
    image = view.image.copy()
    image.paste(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), edges, matte)
    item = replace(view.items[number], identity=int(random.integers(2**62)), drawn=pattern)
    return replace(view, image=image, items=view.items | {number: item})


def _relit(view: View, strength: float, random: Random) -> View:
    """Under another exposure, contrast and white balance; half the time mirrored."""
    warmth, tint, exposure, gamma = strength * random.normal(0, (0.035, 0.012, 0.12, 0.15))
    gains = np.exp(exposure + np.array([warmth, tint, -warmth]))[:, None]
    curves = 255 * gains * np.linspace(0, 1, 256) ** np.exp(gamma)
    image, mask = view.image.point(curves.clip(0, 255).astype(int).ravel().tolist()), view.mask
    if random.random() < 0.5:
        image, mask = (part.transpose(Image.Transpose.FLIP_LEFT_RIGHT) for part in (image, mask))
    return replace(view, image=image, mask=mask)
