"""Changes that leave a view's garments what they are, but keep it from being learned by heart."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter

from retrieval.taxonomy import NOT_WORN
from retrieval.training.augmentation.scene import Scene

_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
_FEWEST_DYED = 160  # pixels


def recolored(image: Image.Image, strength: float, random: np.random.Generator) -> Image.Image:
    """As by another camera, in another light."""
    turn = random.normal(0, 0.08) + random.uniform(-3, 3) * (random.random() < 0.12 * strength)
    saturation = np.exp(random.normal(0, 0.25 * strength)) * (random.random() > 0.04 * strength)
    gain = np.exp(strength * (random.normal(0, 0.15) + random.normal(0, 0.03, (3, 1))))
    image = _tinted(image, turn, saturation, gain, np.full((3, 1), random.normal(0, 9 * strength)))
    if random.random() < 0.08 * strength:
        image = image.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.6)))
    return image


def dyed(
    image: Image.Image, mask: Image.Image, labels: Sequence[str], random: np.random.Generator
) -> Image.Image:
    """Most garments, and the background, each in a new colour. Skin and hair keep theirs."""
    areas = mask.histogram()[: len(labels)]
    for number in np.flatnonzero(areas).tolist():
        spared = number and (labels[number] in NOT_WORN or areas[number] < _FEWEST_DYED)
        if spared or random.random() < 0.4:
            continue
        turn, saturation = random.uniform(-3, 3), np.exp(random.normal(0, 0.5))
        gain, lift = np.exp(random.normal(0, 0.25)), random.normal(0, 15, (3, 1))
        where = mask.point([255 * (n == number) for n in range(256)])
        where = where.filter(ImageFilter.BoxBlur(1))
        image = Image.composite(_tinted(image, turn, saturation, gain, lift), image, where)
    return image


def tilted(scene: Scene, random: np.random.Generator) -> tuple[Scene, np.ndarray]:
    """Turned and sheared about the middle. The 2x2 matrix takes a new place to its old one,
    with both running from -1 to 1."""
    turn, shear = random.normal(0, 0.1), random.normal(0, 0.06)
    matrix = np.array([[np.cos(turn), shear - np.sin(turn)], [np.sin(turn), np.cos(turn)]])

    def moved(picture: Image.Image, resample: Image.Resampling) -> Image.Image:
        middle, corner = np.array(picture.size) / 2, picture.getpixel((0, 0))
        terms = np.column_stack([matrix, middle - matrix @ middle]).ravel().tolist()
        return picture.transform(
            picture.size, Image.Transform.AFFINE, terms, resample, fillcolor=corner
        )

    size = np.array(scene.image.size)
    return scene.changed(moved), matrix * size / size[:, None]


def patched(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """With a few flat patches over the middle, where the person is."""
    pixels, (width, height) = np.array(image), image.size
    for _ in range(random.integers(2, 7)):
        rows, columns = (random.uniform(0.06, 0.2, 2) * [0.7 * height, width]).astype(int)
        top = random.integers(height - rows)
        left = random.integers(width // 6, width - columns - width // 6)
        pixels[top : top + rows, left : left + columns] = random.integers(256, size=3)
    return Image.fromarray(pixels)


def _tinted(
    image: Image.Image, turn: float, saturation: float, gain: np.ndarray | float, lift: np.ndarray
) -> Image.Image:
    cosine, sine = saturation * np.cos(turn), saturation * np.sin(turn)
    in_yiq = np.array([[1, 0, 0], [0, cosine, -sine], [0, sine, cosine]])
    matrix = gain * (np.linalg.inv(_TO_YIQ) @ in_yiq @ _TO_YIQ)
    return image.convert("RGB", tuple(np.hstack([matrix, lift]).ravel()))
