"""People pasted together: groups for the detector, and neighbours for the parser to leave out."""

import numpy as np
from PIL import Image, ImageChops, ImageFilter, ImageOps

from retrieval.parsing.forward_pass import Kind
from retrieval.photos.box import Box
from retrieval.taxonomy import IGNORE
from retrieval.training.augmentation import backgrounds
from retrieval.training.augmentation.lumps import lump_shape
from retrieval.training.augmentation.scene import (
    BILINEAR,
    IN_BOX,
    MAIN,
    NEAREST,
    Draw,
    Sample,
    Scene,
    Size,
    foreground,
)
from retrieval.training.augmentation.transforms import recolored
from retrieval.training.augmentation.windows import photo_aspect, wide

_FIRST_PASTED = 64  # clear of the numbers of a photo's own people
_COUNTS = (1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 8)


def group(sample: Sample, size: Size, draw: Draw, random: np.random.Generator) -> Scene:
    """Side by side, overlapping, in two rows, half-length or small, in a photo of any shape."""
    assert sample.box
    width, height = canvas = (round(size[1] * photo_aspect(random)), size[1])
    ground = backgrounds.any_ground(canvas, draw, random, 0.08)
    scene = Scene.empty(ground)
    if random.random() < 0.25:  # join somebody in their own surroundings
        scene = Scene.of(sample, wide(sample, sample.box, random), ground)
    half_length = random.random() < 0.35
    tall = height * (random.uniform(0.9, 2.2) if half_length else random.uniform(0.3, 0.98))
    top = random.uniform(0, 0.45 * height if half_length else height - tall)
    step = tall * random.uniform(0.17, 0.42)
    count = int(np.clip(random.choice(_COUNTS), 1, width / step + 0.5))
    start = step / 2 + random.random() * (width - count * step)
    places = [(start + n * step, top, tall) for n in random.permutation(count)]
    if random.random() < 0.35:  # scattered, each at their own distance
        scales = np.sort(np.exp(random.normal(-0.15, 0.35, count)))
        places = [(random.random() * width, top + tall * (1 - s) / 4, tall * s) for s in scales]
    elif count > 2 and random.random() < 0.4:  # a row in front
        drop = tall * random.uniform(0.15, 0.35)
        places += [(x + step / 2, top + drop, tall) for x, _, _ in places[1:]]
    for number, (x, y, length) in enumerate(places):
        turn = random.normal(0, 30 if random.random() < 0.25 / count**0.5 else 3)
        stretch = np.exp(random.normal(0.08, 0.14))  # most people are broader than fashion's
        scale = random.normal(1, 0.05)
        if person := _cut_out(draw, length * scale, stretch, random, boxed=step > 0.3 * length):
            image, alpha, body = (part.rotate(turn, BILINEAR, expand=True) for part in person)
            at = round(x - image.width / 2), round(y + length - (length * scale + image.height) / 2)
            scene.cover(image, alpha, at)
            scene.cover(image, body, at, _FIRST_PASTED + number)
    for _ in range(random.choice([0, 0, 1, 2])):
        _occlude(scene, draw, random)
    # No one person is the subject, so the parser is told only where nobody is.
    scene.mask = scene.people.point([0] + [IGNORE] * 255)
    return scene.changed(lambda picture, resample: picture.resize(size, resample))


def add_neighbours(
    scene: Scene, person: Box, stretch: float, draw: Draw, random: np.random.Generator
) -> None:
    """Beside and partly behind or before the main person, whose box is in shares of the scene.

    They are background in the mask. `stretch` is how much the scene is widened.
    """
    left, top, right, bottom = person.pixels(scene.image.size)
    sides = random.permutation([-1, 1])[: random.integers(1, 3)]
    for number, side in enumerate(sides):
        length = (bottom - top) * np.exp(random.normal(-0.02, 0.1))
        if (other := _cut_out(draw, length, stretch, random, boxed=False)) is None:
            continue
        image, _, body = other
        apart = random.uniform(0.45, 1.05)
        x = (left + right) / 2 + side * apart * (right - left + image.width) / 2
        rise = random.uniform(-0.4, 0.2) if random.random() < 0.2 else random.normal(0, 0.03)
        at = (round(x - image.width / 2), round(bottom - length * (1 + rise)))
        if apart < 0.65 or random.random() < 0.5:
            behind = scene.people.crop((*at, at[0] + image.width, at[1] + image.height))
            body = ImageChops.darker(body, behind.point(lambda who: 255 * (who != MAIN)))
        scene.cover(image, body, at, _FIRST_PASTED + number)


def paint_over_sides(scene: Scene, person: Box, random: np.random.Generator) -> None:
    """In grey, as the parser hides a person's neighbours."""
    width, height = scene.image.size
    before, after = random.uniform(-0.02, 0.15, 2) * person.width
    strips = [(0, (person.left - before) * width), ((person.right + after) * width, width)]
    for start, end in strips:
        if end - start >= 1 and random.random() < 0.75:
            size = (round(end - start), height)
            grey, alpha = Image.new("RGB", size, "grey"), Image.new("L", size, 255)
            scene.cover(grey, alpha, (round(start), 0))


def people_map(main: Image.Image, main_box: Box | None, others: np.ndarray) -> Image.Image:
    """From the main person's mask, a detector's box for them, and its (N, 5) boxes for the rest.

    A box's last value is its score; those that are doubtful or tiny are ignored.
    """
    people, size = Image.new("L", main.size), main.size
    boxes = [(Box(*row[:4]).clipped(), row[4]) for row in others.tolist()]
    sure = [box for box, score in boxes if score > 0.85 and box.height > 0.12]
    for box, _ in boxes:
        people.paste(IGNORE, box.whole_pixels(size))
    sure = sorted(sure, key=lambda box: -box.area)[: _FIRST_PASTED - MAIN - 1]
    if main_box:
        people.paste(MAIN + IN_BOX, main_box.whole_pixels(size))
    for number, box in enumerate(sure, MAIN + 1):
        people.paste(number + IN_BOX, box.whole_pixels(size))
    for number, box in enumerate(sure, MAIN + 1):  # the middle of a box is most likely the body
        people.paste(number, Box(0.25, 0.1, 0.75, 0.8).within(box).whole_pixels(size))
    people.paste(MAIN, foreground(main))
    return people


def _cut_out(
    draw: Draw, height: float, stretch: float, random: np.random.Generator, *, boxed: bool
) -> tuple[Image.Image, Image.Image, Image.Image] | None:
    """A person at that height: the picture, how much of it to paste, and the body.

    If they may be `boxed`, some keep the background inside their box, and so their true outline.
    """
    sample = draw(Kind.PERSON)
    if not (sample and sample.box and sample.people):
        return None
    box = sample.box
    shape = box.width * sample.aspect / box.height
    height *= min(1, 0.45 / shape) ** 0.7  # who is broad for their height is seated, or cropped
    size = (max(2, round(height * shape * stretch)), max(2, round(height)))
    image = recolored(box.cut(sample.image, size), 0.7, random)
    people = box.cut(sample.people, size, NEAREST)
    body = people.point(lambda who: 255 * (who == MAIN)).filter(ImageFilter.BoxBlur(0.6))
    alone = not any(people.histogram()[MAIN + 1 : IN_BOX])
    keep = boxed and alone and random.random() < 0.5
    parts = (image, Image.new("L", size, 255) if keep else body, body)
    if random.random() < 0.5:
        return ImageOps.mirror(parts[0]), ImageOps.mirror(parts[1]), ImageOps.mirror(parts[2])
    return parts


def _occlude(scene: Scene, draw: Draw, random: np.random.Generator) -> None:
    """With a lump of some other picture, low in the frame as tables and animals are."""
    width, height = scene.image.size
    size = (round(width * random.uniform(0.2, 0.8)), round(height * random.uniform(0.2, 0.55)))
    at = (round(random.random() * width - size[0] / 2), round(random.uniform(0.4, 0.8) * height))
    scene.cover(backgrounds.scenery(size, draw, random), lump_shape(size, random), at)
