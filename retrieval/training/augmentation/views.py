"""Augmentation: the ways a labelled photo is shown to the network."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageOps

from retrieval.parsing.forward_pass import Kind
from retrieval.parsing.framing import frame
from retrieval.photos.box import WHOLE, Box
from retrieval.taxonomy import NOT_WORN
from retrieval.training.augmentation import articles, backgrounds, groups, windows
from retrieval.training.augmentation.scene import NEAREST, Draw, Sample, Scene, Size, only
from retrieval.training.augmentation.transforms import dyed, patched, recolored, tilted

Random = np.random.Generator
View = dict[str, np.ndarray]  # `pixels`, and the fields of `Targets` that are known


@dataclass(frozen=True)
class ViewMix:
    """The shares of views that are not the person, well framed. They need a mask."""

    part: float = 0.14  # half-length, or legs only
    wide: float = 0.06  # small or off-centre
    alone: float = 0.13  # one garment, cut out
    empty: float = 0.03  # background only
    recolor: float = 1.0  # strength of the colour changes
    props: bool = False  # whether some lone accessories, and lumps in empty views, are drawn
    crop: bool = True  # whether a photo without a known person may lose its edges
    strong: bool = False  # whether some views are dyed, tilted or partly hidden
    group: float = 0.0  # several people, pasted together
    neighbours: float = 0.0  # the share of framed and part views with others pasted beside


class Viewer:
    def __init__(self, labels: tuple[str, ...], size: Size, aspect: float, mix: ViewMix) -> None:
        self._labels, self._size, self._aspect, self._mix = labels, size, aspect, mix

    def view(self, sample: Sample, draw: Draw, random: Random) -> View:
        """One random view. `draw` gives other photos, to borrow backgrounds and people from."""
        compose = {
            Kind.PERSON: self._person,
            Kind.ARTICLE: self._article,
            Kind.NOTHING: self._thing,
        }
        sample, window, scene = compose[sample.kind](sample, draw, random)
        left, top, right, bottom = window.relative_to(
            sample.teacher.window if sample.teacher else WHOLE
        )
        placing = np.array(
            [[right - left, 0, left + right - 1], [0, bottom - top, top + bottom - 1]], np.float32
        )
        strong = self._mix.strong
        if strong and sample.mask and sample.kind == Kind.PERSON and random.random() < 0.25:
            scene.image = dyed(scene.image, scene.mask, self._labels, random)
        if strong and random.random() < 0.35:
            scene, tilt = tilted(scene, random)
            placing[:, :2] = placing[:, :2] @ tilt
        gentle = sample.kind == Kind.ARTICLE and random.random() < 0.5  # a shop's white stays white
        scene.image = recolored(scene.image, self._mix.recolor * (0.1 if gentle else 1), random)
        if strong and not gentle and random.random() < 0.15:
            scene.image = patched(scene.image, random)
        if random.random() < 0.5:
            scene = scene.changed(lambda picture, _: ImageOps.mirror(picture))
            placing[:, 0] *= -1
        return self._as_arrays(sample, scene, placing)

    def plain(self, sample: Sample) -> View:
        """The sample as the parser would frame it."""
        person = sample.box if sample.kind == Kind.PERSON else None
        window = frame(person, sample.image.size, self._aspect) if person else WHOLE
        scene = Scene.of(sample, window, Image.new("RGB", self._size))
        return self._as_arrays(replace(sample, teacher=None), scene, np.eye(2, 3, dtype=np.float32))

    def _as_arrays(self, sample: Sample, scene: Scene, placing: np.ndarray) -> View:
        half = (self._size[0] // 2, self._size[1] // 2)
        view = {
            "pixels": np.array(scene.image),
            "masks": np.array(scene.mask.resize(half, NEAREST)),
            "people": np.array(scene.people.resize(half, NEAREST)),
            "tags": sample.tags.astype(np.float32),
            "kinds": np.array([sample.kind], np.int64),
            "placing": placing,
        }
        if sample.teacher:
            view |= {"features": sample.teacher.features, "scores": sample.teacher.scores}
        return view

    def _person(self, sample: Sample, draw: Draw, random: Random) -> tuple[Sample, Box, Scene]:
        """What the view shows, through which window of the sample, and the view."""
        mix, person = self._mix, sample.box
        shares = {way: getattr(mix, way) for way in ("part", "wide", "alone", "empty", "group")}
        chances = [*shares.values(), 1 - sum(shares.values())]
        way = str(random.choice([*shares, "framed"], p=chances))
        if not (person and sample.mask) and way != "wide":
            way = "framed"
        if way == "empty":
            image = backgrounds.nothing_worn(self._size, draw, random, mix.props)
            return (
                Sample(image, only(len(self._labels)), kind=Kind.NOTHING),
                WHOLE,
                Scene.empty(image),
            )
        if way == "alone":
            if mix.props and random.random() < 0.42:
                article = articles.drawn(self._labels, random)
            else:
                article = articles.cut_out(sample, self._labels, random)
            if article and article.box:
                return self._product_shot(article, draw, random)
        if way == "group" and random.random() < 0.8:
            scene = groups.group(sample, self._size, draw, random)
            return Sample(scene.image, np.full(len(self._labels), np.nan)), WHOLE, scene
        if not person:
            window = windows.jittered(*((-0.02, 0.04) if mix.crop else (-0.08, 0.0)), random)
        elif way in ("part", "group"):
            window = (windows.part if way == "part" else windows.landscape)(sample, person, random)
            sample = replace(sample, tags=self._tags_left(sample, window))
        elif way == "wide":
            window = windows.wide(sample, person, random)
        else:
            window = windows.framed(sample, person, self._aspect, random)
        scene = Scene.of(sample, window, backgrounds.any_ground(self._size, draw, random, 0.6))
        if not (person and sample.mask):
            return sample, window, scene
        if random.random() < (0.35 if way == "part" else 0.1):
            ground = backgrounds.any_ground(self._size, draw, random, 0.75)
            scene.cover(ground, scene.mask.point([255] + [0] * 255))
        if way in ("framed", "part") and random.random() < mix.neighbours:
            stretch = self._size[0] / self._size[1] * window.height / window.width / sample.aspect
            groups.add_neighbours(scene, person.relative_to(window), stretch, draw, random)
            if random.random() < 0.5:
                groups.paint_over_sides(scene, person.relative_to(window), random)
        return sample, window, scene

    def _article(self, sample: Sample, draw: Draw, random: Random) -> tuple[Sample, Box, Scene]:
        if sample.box and random.random() < 0.7:
            if random.random() < 0.12:
                sample = articles.folded(sample, self._labels, random)
            sample, window, scene = self._product_shot(sample, draw, random)
        else:
            window = windows.jittered(-0.15, 0.12, random)
            scene = Scene.of(sample, window, backgrounds.any_ground(self._size, draw, random, 0.6))
        if random.random() < 0.3:
            # Cut-outs are blurred by enlarging, so sharpness must not tell the classes apart.
            scene.image = scene.image.reduce(int(random.integers(2, 5))).resize(self._size)
        return sample, window, scene

    def _product_shot(self, item: Sample, draw: Draw, random: Random) -> tuple[Sample, Box, Scene]:
        assert item.box
        window = windows.shop_photo(item, item.box, random)
        if random.random() < 0.7:
            ground = backgrounds.studio(self._size, random)
        else:
            ground = backgrounds.any_ground(self._size, draw, random, 0.6)
        scene = Scene.of(item, window, ground.copy())
        articles.on_ground(scene, ground, self._labels, random)
        return item, window, scene

    def _thing(self, sample: Sample, draw: Draw, random: Random) -> tuple[Sample, Box, Scene]:
        window = windows.anywhere(random)
        image = window.cut(sample.image, self._size)
        if random.random() < 0.2:
            image = ImageOps.flip(image)
        return sample, window, Scene.empty(image)

    def _tags_left(self, sample: Sample, window: Box) -> np.ndarray:
        """A garment that the crop removes is absent; one that it leaves a sliver of is unknown."""
        assert sample.mask
        part = sample.mask.crop(window.clipped().whole_pixels(sample.mask.size))
        before, after = (np.array(m.histogram()[: len(self._labels)]) for m in (sample.mask, part))
        share = after / np.maximum(before, 1)
        unsure = np.where(before > 0, share > 0.03, True) & (sample.tags > 0.15)
        kept = (share > 0.2) | (np.isin(self._labels, NOT_WORN) & (after > 0))
        return np.where(kept, sample.tags, np.where(unsure, np.nan, 0)).astype(np.float32)
