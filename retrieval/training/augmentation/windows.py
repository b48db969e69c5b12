"""Random windows onto a training photo. They may reach past its edges."""

import numpy as np

from retrieval.parsing.framing import frame
from retrieval.photos.box import Box
from retrieval.training.augmentation.scene import Sample


def framed(sample: Sample, person: Box, aspect: float, random: np.random.Generator) -> Box:
    """About as the parser would frame the person."""
    window = frame(person, sample.image.size, aspect * np.exp(random.normal(0, 0.13)))
    grow = random.uniform(0.95, 1.08) if random.random() < 0.7 else random.uniform(1.08, 1.35)
    x, y = random.normal(0, 0.04), random.normal(0, 0.012)
    moved = Box(*(np.array([-1, -1, 1, 1]) * grow / 2 + 0.5 + [x, y, x, y])).within(window)
    return moved if random.random() < 0.3 else moved.clipped()


def jittered(low: float, high: float, random: np.random.Generator) -> Box:
    """The whole photo, with each edge moved inwards by between those shares."""
    left, top, right, bottom = random.uniform(low, high, 4)
    return Box(left, top, 1 - right, 1 - bottom)


def part(sample: Sample, person: Box, random: np.random.Generator) -> Box:
    """Head and shoulders, half-length, or legs only."""
    if random.random() < 0.75:
        top = random.uniform(-0.08, 0.02) if random.random() < 0.8 else random.uniform(0, 0.16)
        bottom = random.uniform(0.33, 0.8)
    else:
        top, bottom = random.uniform(0.33, 0.5), random.uniform(0.98, 1.06)
    rows = Box(0, top, 1, bottom).within(person)
    aspect = random.uniform(0.6, 1.1) if random.random() < 0.8 else random.uniform(1.1, 1.6)
    width = max(rows.height * aspect / sample.aspect, person.width * 0.8)
    middle = (person.left + person.right) / 2 + random.normal(0, 0.06) * width
    return rows._replace(left=middle - width / 2, right=middle + width / 2)


def wide(sample: Sample, person: Box, random: np.random.Generator) -> Box:
    """The person small, or off-centre."""
    height = person.height * 1.08 * np.exp(random.uniform(0, 1) ** 2 * 1.15)
    width = max(person.width, height * photo_aspect(random) / sample.aspect)
    left = person.left - random.random() * (width - person.width)
    top = person.top - random.random() * (height - person.height)
    return Box(left, top, left + width, top + height)


def landscape(sample: Sample, person: Box, random: np.random.Generator) -> Box:
    """The photo's whole width, and as much of its height as a landscape frame holds."""
    height = min(1, sample.aspect / random.uniform(1.0, 1.5))
    top = float(np.clip(person.top + height * random.uniform(-0.35, 0.05), 0, 1 - height))
    return Box(0, top, 1, top + height)


def shop_photo(sample: Sample, article: Box, random: np.random.Generator) -> Box:
    """The article in the middle, with a margin."""
    aspect, margin = random.choice([0.67, 0.75, 0.75, 1, 1, 1.33]), 1.02 + random.random() ** 2 / 2
    height = max(article.height, article.width * sample.aspect / aspect) * margin
    width = height * aspect / sample.aspect
    x, y = (article.left + article.right) / 2, (article.top + article.bottom) / 2
    return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def anywhere(random: np.random.Generator) -> Box:
    """A random crop, more often large than small."""
    width, height = 1 - 0.75 * random.random() ** 2 * random.uniform(0.6, 1, 2)
    left, top = random.random(2) * (1 - width, 1 - height)
    return Box(left, top, left + width, top + height)


def photo_aspect(random: np.random.Generator) -> float:
    return float(random.choice([0.67, 0.75, 1, 1.33, 1.33, 1.33, 1.5, 1.5, 1.78]))
