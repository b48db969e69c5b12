"""Product shots, made from garments that were photographed worn, on a floor or on a hanger."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from retrieval.parsing.forward_pass import Kind
from retrieval.photos.box import WHOLE, Box
from retrieval.training.augmentation.scene import Sample, Scene, box_of, foreground, only
from retrieval.training.look.articles import ARTICLES, draw_article

# How readily each class is cut out. Bags and shoes have few other photos of their own.
_SOLD_ALONE = {
    "bag": 7, "shoes": 5, "boots": 4, "hat": 1, "pants": 0.7, "skirt": 1, "shorts": 1.5,
    "dress": 1, "coat": 0.7, "jacket": 0.7, "top": 3, "shirt": 3, "sweater": 3, "scarf": 2,
}  # fmt: skip
_FEWEST_PIXELS = 1200  # in its box; less would be a mere blob once enlarged
_UPPER = ("top", "shirt", "sweater")
_OUTER = ("coat", "jacket", "vest")


def cut_out(sample: Sample, labels: tuple[str, ...], random: np.random.Generator) -> Sample | None:
    """One thing that the person wears, as if on a ghost mannequin."""
    mask = np.asarray(sample.mask)
    areas = np.bincount(mask.ravel(), minlength=256)[: len(labels)] / mask.size
    odds = np.array([_SOLD_ALONE.get(name, 0) for name in labels], float)
    odds *= (areas > 0.005) & (sample.tags > 0.7)
    upper = np.isin(labels, _UPPER)
    if areas[upper | np.isin(labels, _OUTER)].sum() > 1.1 * areas[upper].max(initial=0):
        odds[upper] = 0  # only a strip of it shows
    if not odds.any():
        return None
    number = int(random.choice(len(odds), p=odds / odds.sum()))
    chosen = mask == number
    if labels[number] in ("shoes", "boots") and random.random() < 0.7:  # one of the pair
        columns = np.flatnonzero(chosen.any(axis=0))
        if len(gaps := np.flatnonzero(np.diff(columns) > 1)):
            chosen &= (np.arange(mask.shape[1]) > columns[gaps[0]]) == (random.random() < 0.5)
    kept = Image.fromarray(chosen * np.uint8(number))
    if (box := box_of(kept)) is None or box.area * mask.size < _FEWEST_PIXELS:
        return None
    tags = only(len(labels), number)
    return replace(sample, mask=kept, tags=tags, box=box, kind=Kind.ARTICLE, people=None)


def drawn(labels: tuple[str, ...], random: np.random.Generator) -> Sample | None:
    """A drawn accessory, since no data set here has photos of them alone."""
    kinds = [kind for kind, (name, *_) in ARTICLES.items() if name in labels]
    if not kinds:
        return None
    article = draw_article(kind := kinds[random.integers(len(kinds))], random)
    number = labels.index(ARTICLES[kind][0])
    mask = article.getchannel("A").point(lambda alpha: number * (alpha > 127))
    return Sample(article.convert("RGB"), only(len(labels), number), mask, WHOLE, Kind.ARTICLE)


def folded(sample: Sample, labels: tuple[str, ...], random: np.random.Generator) -> Sample:
    """A top with its sleeves and hem tucked away. Anything else stays as it is."""
    if not (sample.mask and sample.box) or labels[np.nanargmax(sample.tags[1:]) + 1] not in _UPPER:
        return sample
    side, hem = random.uniform(0.2, 0.3), random.uniform(0.55, 0.75)
    edges = Box(side, -0.02, 1 - side, hem).within(sample.box).pixels(sample.mask.size)
    kept = Image.new("L", sample.mask.size)
    ImageDraw.Draw(kept).rounded_rectangle(edges, (edges[2] - edges[0]) / 14, 255)
    mask = Image.composite(sample.mask, kept, kept)
    return replace(sample, mask=mask, box=box) if (box := box_of(mask)) else sample


def on_ground(
    scene: Scene, ground: Image.Image, labels: tuple[str, ...], random: np.random.Generator
) -> None:
    """Replace all but the article. Some tops are bleached to white on white, or dyed black."""
    pixels, body = np.asarray(scene.image, np.float32), foreground(scene.mask)
    name = labels[np.asarray(scene.mask).max(initial=0, where=np.asarray(body) > 0)]
    if (chance := random.random()) < 0.27 and name in (*_UPPER, *_OUTER, "dress"):
        grey = pixels.mean(axis=2, keepdims=True)
        inside = grey[np.asarray(body) > 0]
        level = random.uniform(228, 250) if chance < 0.18 else random.uniform(12, 40)
        shading = (grey - inside.mean()) / (inside.std() + 8) * random.uniform(3, 10)
        pixels = (level + shading + random.normal(0, 1.5, 3)).astype(np.float32)
    # Shrunk a little, since a teacher's mask takes in some of the floor.
    shrink = int(random.choice([110, 150, 190]))
    alpha = body.filter(ImageFilter.BoxBlur(1.5)).point(lambda level: (level - shrink) * 5)
    scene.image = Image.composite(Image.fromarray(np.uint8(pixels.clip(0, 255))), ground, alpha)
