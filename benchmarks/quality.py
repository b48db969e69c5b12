"""Quality figures for the model cards.

    python -m benchmarks.quality DATA MODEL [--split val] [--only ranking,copies,...]

DATA holds ccp/, fashionista/, everyday/, catalogue/, pairs/, things/ and people/. Choose on `val`;
`test` is for reporting.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from PIL import ImageOps

from benchmarks.inputs import encoded, off_centre
from retrieval import Outfit, Parser
from retrieval.datasets import Example, open_dataset
from retrieval.datasets.everyday import read_nothing_worn
from retrieval.evaluation.metrics import confusion, parsing_scores, rank
from retrieval.parallel import map_in_order
from retrieval.parsing.detection import overlap
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import PhotoSource, read_picture
from retrieval.tables import read_columns
from retrieval.taxonomy import CLASSES, OUTFIT_CLASSES

# The shop's article types, and the classes that count as right for each.
ARTICLES = {
    "Handbags Clutches Backpacks": {"bag"},
    "Casual-Shoes Sports-Shoes Formal-Shoes Heels Flats": {"shoes", "boots"},
    "Tshirts Tops": {"top", "shirt"},
    "Shirts": {"shirt"},
    "Trousers Jeans Track-Pants": {"pants"},
    "Dresses": {"dress"},
    "Shorts": {"shorts"},
    "Skirts": {"skirt"},
    "Sweaters Sweatshirts": {"sweater"},
    "Jackets": {"jacket", "coat"},
}
# Close shades merged: the shop's names, and ours.
SHADES = {
    "black": "Black", "grey": "Grey Charcoal Silver Steel Grey-Melange", "white": "White Off-White",
    "beige brown": "Beige Cream Khaki Nude Brown Tan Coffee-Brown Taupe "
    "Mushroom-Brown Bronze Copper",
    "red burgundy": "Red Maroon Burgundy", "pink": "Pink Magenta Peach Rose",
    "orange": "Orange Rust",
    "yellow": "Yellow Mustard Gold", "green olive teal": "Green Olive Teal Sea-Green Lime-Green",
    "blue navy": "Blue Navy-Blue Turquoise-Blue", "purple": "Purple Lavender Mauve",
}  # fmt: skip
UPPER_GARMENTS = {"top", "shirt", "sweater", "jacket", "coat", "vest", "dress"}
CHECKS = "ranking,fashionista,everyday,people,nothing,products,off_centre,catalogue,copies"


class Quality:
    def __init__(self, data: Path, parser: Parser, split: str) -> None:
        self.data, self.parser, self.split = data, parser, split
        self.ccp = open_dataset(data / "ccp")
        self.examples = self.ccp.split(split)
        self.outfits = np.array([self.ccp.outfit(example) for example in self.examples])

    def parse(self, photos: Iterable[PhotoSource]) -> list[Outfit]:
        return list(map_in_order(self.parser.parse, photos))

    @cached_property
    def parsed(self) -> list[Outfit]:
        return self.segment(self.examples)

    def segment(self, examples: Sequence[Example]) -> list[Outfit]:
        """The same vectors as `parse` gives, and the masks of `outfit parse` where they count."""
        parser = self.parser
        return list(
            map_in_order(
                lambda e: (parser.segment if e.read_mask else parser.parse)(e.photo), examples
            )
        )

    def ranking(self) -> str:
        return scores(self.examples, self.outfits, self.parsed)

    def fashionista(self) -> str:
        dataset = open_dataset(self.data / "fashionista").relabelled(CLASSES)
        examples = dataset.split(self.split)
        outfits = np.array([dataset.outfit(example) for example in examples])
        return scores(examples, outfits, self.segment(examples))

    def copies(self) -> str:
        def copy(example: Example) -> bytes:
            image = ImageOps.mirror(read_picture(example.photo).image)
            return encoded(image.crop(Box(0.05, 0.05, 0.95, 0.95).whole_pixels(image.size)))

        stored = vectors(self.parse(example.photo for example in self.ccp.examples))
        first = (vectors(self.parse(map(copy, self.examples))) @ stored.T).argmax(axis=1)
        found = [self.ccp.examples[n] is e for n, e in zip(first, self.examples, strict=True)]
        return f"copy recall {np.mean(found):.3f}"

    def off_centre(self) -> str:
        def widened(number: int) -> bytes:
            image = read_picture(self.examples[number].photo).image
            return encoded(off_centre(image, 4 / 3, on_left=number % 2 == 1))

        dressed = self.outfits.any(axis=1)
        moved = vectors(self.parse(map(widened, range(len(self.examples)))))
        before, after = (
            np.nanmean(rank(rows[dressed], self.outfits[dressed]).ndcg)
            for rows in (vectors(self.parsed), moved)
        )
        return f"nDCG@10 {after:.3f}, {after / before:.1%} of the centred photos'"

    def everyday(self) -> str:
        dataset = open_dataset(self.data / "everyday")
        examples = [e for e in dataset.split(self.split) if dataset.outfit(e).any()]
        outfits = np.array([dataset.outfit(example) for example in examples])
        ranking = rank(vectors(self.parse(example.photo for example in examples)), outfits)
        return f"nDCG@10 {np.nanmean(ranking.ndcg):.3f}"

    @cached_property
    def people_found(self) -> list[tuple[list[Box], tuple[Outfit, ...]]]:
        """For each photo of people/, the true boxes and what was parsed."""
        boxes = defaultdict(list)
        for name, *edges in read_columns(self.data / "people" / "boxes.csv", "id", *Box._fields):
            boxes[name].append(Box(*map(float, edges)))
        photos = sorted((self.data / "people" / "images").iterdir())
        parsed = map_in_order(self.parser.parse_people, photos)
        return [(boxes[photo.stem], people) for photo, people in zip(photos, parsed, strict=True)]

    def people(self) -> str:
        if self.split != "test":
            return "there is only a test split"
        recall, precision = detection_scores(self.people_found)
        return f"recall {recall:.2f} at precision {precision:.2f}"

    def nothing(self) -> str:
        if self.split == "test":
            parsed = [people[0] for truth, people in self.people_found if not truth]
        else:
            parsed = self.parse(
                e.photo for e in read_nothing_worn(self.data / "things").split("val")
            )
        dressed, lost = (
            sum(bool(o.garments) for o in parsed),
            sum(not o.garments for o in self.parsed),
        )
        return (
            f"{dressed} of {len(parsed)} photos without a person get a garment; "
            f"{lost} CCP photos get none"
        )

    def products(self) -> str:
        rows = read_columns(self.data / "pairs" / "splits.csv", "id", "split")
        names = [f"{name}.jpg" for name, split in rows if split == self.split]
        parsed = self.parse(self.data / "pairs" / "product" / name for name in names)
        upper = np.mean([bool(UPPER_GARMENTS & set(outfit.colors)) for outfit in parsed])
        alone = np.mean([bool(outfit.garments) and not outfit.worn for outfit in parsed])
        return f"{upper:.1%} get an upper garment; {alone:.1%} are known for product shots"

    def catalogue(self) -> str:
        """`val` is the odd ids, on which the colour names' borders were set; `test` the even."""
        folder, right, named = self.data / "catalogue", {}, []
        kinds = {w.replace("-", " "): c for words, c in ARTICLES.items() for w in words.split()}
        shades = {
            w.replace("-", " "): c.split() for c, words in SHADES.items() for w in words.split()
        }
        rows = [
            (photo, kind, color)
            for name, kind, color in read_columns(
                folder / "styles.csv", "id", "articleType", "baseColour"
            )
            if kind in kinds and (photo := folder / "images" / f"{name}.jpg").exists()
            if int(name) % 2 == (self.split == "val")
        ]
        for (_, kind, color), outfit in zip(rows, self.parse(row[0] for row in rows), strict=True):
            main = next((g for g in outfit.garments if g.name in kinds[kind]), None)
            right.setdefault(min(kinds[kind]), []).append(bool(main and main is outfit.garments[0]))
            if color in shades:
                garment = main or next(iter(outfit.garments), None)
                named.append(bool(garment and garment.colors[0].name in shades[color]))
        by_kind = ", ".join(f"{kind} {sum(hits)}/{len(hits)}" for kind, hits in right.items())
        recognised = sum(map(sum, right.values())) / len(rows)
        colors = f"colour {np.mean(named):.1%} of {len(named)}"
        return f"largest garment right {recognised:.1%} ({by_kind}); {colors}"


def detection_scores(photos: Iterable[tuple[list[Box], Sequence[Outfit]]]) -> tuple[float, float]:
    """At IoU 0.5: recall of those at least a third of the photo high, and precision on all."""
    wanted, found, right, claimed = 0, 0, 0, 0
    for truth, people in photos:
        unmatched = list(truth)
        for box in (person.box for person in people if person.garments or person.box != WHOLE):
            claimed += 1
            match = max(unmatched, key=partial(overlap, box), default=None)
            if match and overlap(box, match) >= 0.5:
                unmatched.remove(match)
                right, found = right + 1, found + (match.height >= 1 / 3)
        wanted += sum(box.height >= 1 / 3 for box in truth)
    return found / wanted, right / max(claimed, 1)


def vectors(parsed: Sequence[Outfit]) -> np.ndarray:
    return np.stack([outfit.vector for outfit in parsed])


def scores(examples: Sequence[Example], outfits: np.ndarray, parsed: Sequence[Outfit]) -> str:
    dressed = outfits.any(axis=1)
    ranking = rank(vectors(parsed)[dressed], outfits[dressed])
    truths = (
        (e.read_mask(), outfit) for e, outfit in zip(examples, parsed, strict=True) if e.read_mask
    )
    counts = [
        confusion(truth, outfit.mask(truth.shape[::-1]), len(CLASSES)) for truth, outfit in truths
    ]
    masks = parsing_scores(np.array(counts))
    listed = np.array([np.isin(OUTFIT_CLASSES, list(outfit.colors)) for outfit in parsed])
    both = (listed & outfits).sum()
    return (
        f"nDCG@10 {np.nanmean(ranking.ndcg):.3f}, exact@5 {np.nanmean(ranking.exact):.3f}, "
        f"accuracy {masks.accuracy:.3f}, outfit IoU {masks.outfit_iou:.3f}, "
        f"mIoU {masks.mean_iou:.3f}, "
        f"garment precision {both / listed.sum():.2f} and recall {both / outfits.sum():.2f}"
    )


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("data", type=Path)
    command.add_argument("model")
    command.add_argument("--split", default="val")
    command.add_argument("--only", default=CHECKS)
    arguments = command.parse_args()
    quality = Quality(arguments.data, Parser(arguments.model), arguments.split)
    for name in arguments.only.split(","):
        print(f"{name}: {getattr(quality, name)()}", flush=True)


if __name__ == "__main__":
    main()
