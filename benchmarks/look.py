"""The likeness, and whether a product is still found when its wearer stands in a street.

    python -m benchmarks.look data fast --split test

`outfit compare` gives the other figures of docs/look.md.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from retrieval import Parser
from retrieval.datasets.shops import read_pairs
from retrieval.parallel import map_in_order
from retrieval.photos.reader import Picture, read_picture
from retrieval.tags import UPPER_GARMENTS
from retrieval.tuning.metric import nearest_distances

SCENE = (480, 360)


def upper_look(parser: Parser, photo: Path | Picture) -> np.ndarray:
    outfit = parser.parse(photo)
    garments = sorted(outfit.garments, key=lambda garment: garment.name not in UPPER_GARMENTS)
    return garments[0].look if garments else outfit.look


def in_street(worn: Path, street: Path, seed: int) -> Picture:
    """The model, cut from the studio's wall, at half the scene's height and in other light."""
    random, image = np.random.default_rng(seed), read_picture(worn).image
    matte = Image.fromarray(CUTTER.segment(worn).mask(image.size) > 0).convert("L")
    gains = random.uniform(0.75, 1.05) * np.exp(random.normal(0, 0.04) * np.array([1, 0, -1]))
    image = Image.fromarray((np.asarray(image) * gains).clip(0, 255).astype(np.uint8))
    image.putalpha(matte.filter(ImageFilter.BoxBlur(1)))
    image.thumbnail((SCENE[0], SCENE[1] // 2))
    whole = read_picture(street).image  # its subject stands in the middle, so take the left edge
    scene = whole.resize(SCENE, box=(0, 0, whole.width // 5, whole.height // 3))
    scene.paste(image, (int(random.integers(SCENE[0] - image.width)), SCENE[1] // 2), image)
    return Picture.from_image(scene)


def report_likeness(parser: Parser, own: np.ndarray, other: np.ndarray) -> None:
    print(
        "Likeness  In stock: precision  recall   Out of stock: given a hit   Half each: precision"
    )
    first, absent = parser.likeness(np.minimum(own, other)), parser.likeness(other)
    for least in (0.3, 0.5, 0.7, 0.9):
        right, given = ((first >= least) & (own < other)).sum(), (first >= least).sum()
        wrong = (absent >= least).sum()
        print(
            f"{least:8}  {right / max(given, 1):19.2f}  {right / len(own):6.2f}   "
            f"{wrong / len(own):25.2f}   {right / max(given + wrong, 1):20.2f}"
        )


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("model")
    options.add_argument("--split", default="val")
    arguments = options.parse_args()
    parser = Parser(arguments.model)
    worn, products = read_pairs(arguments.data / "pairs", arguments.split)
    streets = sorted((arguments.data / "ccp" / "photos").iterdir())
    scenes = map(in_street, worn, streets, range(len(worn)))
    gallery, studio, street = (
        np.stack(list(map_in_order(lambda photo: upper_look(parser, photo), photos)))
        for photos in (products, worn, scenes)
    )
    for name, queries in (("studio", studio), ("street", street)):
        own, other = nearest_distances(queries, gallery)
        print(f"Own product first, from the {name}: {(own < other).mean():.3f}")
    report_likeness(parser, *nearest_distances(studio, gallery))


CUTTER = Parser("fast")

if __name__ == "__main__":
    main()
