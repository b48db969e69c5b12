"""Each tag's precision and recall where people's labels exist, and sheets to look over the rest.

python -m benchmarks.tags data fast --split test
python -m benchmarks.tags data fast --sheets sheets
"""

import argparse
import random
from collections import defaultdict
from itertools import batched
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from retrieval import Parser
from retrieval.datasets import open_dataset
from retrieval.datasets.shops import read_pairs, read_split
from retrieval.parallel import map_in_order
from retrieval.photos.box import Box
from retrieval.photos.reader import read_picture
from retrieval.tags import UPPER_GARMENTS, tag_word

ARTICLE_TYPES = {
    "t-shirt": "Tshirts", "tank top": "Innerwear Vests", "button-up": "Shirts",
    "pullover": "Sweaters", "jeans": "Jeans", "heels": "Heels",
    "sneakers": "Sports Shoes", "sandals": "Sandals", "flip flops": "Flip Flops",
    "dress shoes": "Formal Shoes", "backpack": "Backpacks", "handbag": "Handbags",
    "wallet": "Wallets", "cap": "Caps", "sunglasses": "Sunglasses", "watch": "Watches",
    "tie": "Ties",
}  # fmt: skip
PATTERN_COLUMNS = {
    **{w: (w, "yes") for w in ("solid", "striped", "plaid", "floral", "spotted", "graphic")},
    "sleeveless": ("sleeves", "none"), "short-sleeved": ("sleeves", "short"),
    "long-sleeved": ("sleeves", "long"), "round-neck": ("neckline", "round"),
}  # fmt: skip
ROW, ROWS, CELL = 8, 12, 96  # crops a tag, and tags in each of a sheet's two columns

Found = list[tuple[str, Box, set[str]]]  # each garment's class, box and words, the largest first


def tagged(parser: Parser, photos: list[Path]) -> dict[Path, Found]:
    def garments(photo: Path) -> Found:
        outfit = parser.parse(photo)
        found = [(g.name, g.box, g.tags) for g in outfit.garments] or [("", Box(), outfit.tags)]
        return [(name, box, {tag_word(t.key, t.value) for t in tags}) for name, box, tags in found]

    return dict(zip(photos, map_in_order(garments, photos), strict=True))


def labelled(folder: Path, split: str) -> dict[Path, dict[str, str]]:
    rows = read_split(folder / "labels.csv", split)
    return {folder / "images" / f"{row['id']}.jpg": row for row in rows}


def report(word: str, trials: list[tuple[bool, bool]]) -> None:
    given, true = (sum(column) for column in zip(*trials, strict=True))
    right = trials.count((True, True))
    print(f"{word:15} precision {right / max(given, 1):.2f}  recall {right / true:.2f}  of {true}")


def measure(parser: Parser, data: Path, split: str) -> dict[Path, Found]:
    articles, patterns = (labelled(data / name, split) for name in ("articles", "patterns"))
    found = tagged(parser, [*articles, *patterns])
    for word, kind in ARTICLE_TYPES.items():
        report(
            word, [(word in found[p][0][2], r["articleType"] == kind) for p, r in articles.items()]
        )
    upper = {
        photo: next((words for name, _, words in found[photo] if name in UPPER_GARMENTS), set())
        for photo in patterns
    }
    for word, (column, value) in PATTERN_COLUMNS.items():
        report(
            word, [(word in upper[p], r[column] == value) for p, r in patterns.items() if r[column]]
        )
    return found


def draw_sheets(found: dict[Path, Found], folder: Path) -> None:
    """For each tag, garments drawn at random from those that were given it."""
    given = defaultdict(list)
    for photo, garments in found.items():
        for _, box, words in garments:
            for word in words:
                given[word].append((photo, box))
    folder.mkdir(parents=True, exist_ok=True)
    for number, words in enumerate(batched(sorted(given), 2 * ROWS)):
        sheet = Image.new("RGB", (2 * ROW * CELL + 20, ROWS * (CELL + 14)), "white")
        for place, word in enumerate(words):
            left, top = place // ROWS * (ROW * CELL + 20), place % ROWS * (CELL + 14)
            ImageDraw.Draw(sheet).text(
                (left, top), f"{word} ({len(given[word])})", "red", font_size=12
            )
            chosen = random.Random(0).sample(given[word], min(ROW, len(given[word])))
            for column, (photo, box) in enumerate(chosen):
                image = read_picture(photo).image
                crop = image.crop(
                    Box(-0.1, -0.15, 1.1, 1.1).within(box).clipped().whole_pixels(image.size)
                )
                sheet.paste(
                    ImageOps.contain(crop, (CELL - 2, CELL)), (left + column * CELL, top + 14)
                )
        sheet.save(folder / f"{number}.png")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("model")
    options.add_argument("--split", default="val")
    options.add_argument("--sheets", type=Path)
    arguments = options.parse_args()
    parser = Parser(arguments.model)
    found = measure(parser, arguments.data, arguments.split)
    if arguments.sheets:  # no shipped model learns from these
        street = open_dataset(arguments.data / "fashionista").split("train")
        worn, _ = read_pairs(arguments.data / "pairs", "val")
        shop = sorted((arguments.data / "catalogue" / "images").iterdir())
        others = [*(example.photo for example in street), *worn, *shop]
        draw_sheets(found | tagged(parser, others), arguments.sheets)


if __name__ == "__main__":
    main()
