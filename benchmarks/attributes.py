"""Sleeve, skirt and trouser lengths on real photos, with labels derived from Fashionista.

    python -m benchmarks.attributes FASHIONISTA OUT [--split val]

The labels are computed here from Yamaguchi et al.'s masks and joints; no person gave them.
OUT gets train/, val/ and test/ in FashionAI's layout, a sheet of samples, and a model.
"""

import argparse
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from retrieval.attributes.files import Row, photo_of, read_labels, write_rows
from retrieval.attributes.keys import FILE_SUFFIX, VALUES
from retrieval.attributes.model import answer_questions, open_attribute_model
from retrieval.attributes.scoring import Score, score, score_files
from retrieval.cli.console import TerminalProgress
from retrieval.datasets import open_dataset
from retrieval.models.spaces import HubSpace
from retrieval.models.text import embed_texts
from retrieval.parallel import map_in_order
from retrieval.photos.reader import read_picture
from retrieval.tags import UPPER_GARMENTS
from retrieval.taxonomy import CLASSES
from retrieval.training.attributes import AttributeRecipe, train_attributes

# Along a limb: 0 at the shoulder or hip, 1 at the elbow or knee, 2 at the hand or ankle.
BORDERS = {
    "sleeve_length": (0.12, 0.35, 0.75, 1.12, 1.42, 1.65, 9),
    "skirt_length": (0.78, 1.2, 1.7, 2.05),
    "pant_length": (0.72, 1.2, 1.55, 1.85),
}
MAYBE = 0.05  # this near a border, the value on its other side is an `m`
PROMPTS = {
    "sleeve_length": "a sleeveless top|cap sleeves|short sleeves|elbow-length sleeves|"
    "three-quarter sleeves|bracelet-length sleeves|long sleeves|extra long sleeves over the hands",
    "skirt_length": "a mini skirt|a knee-length skirt|a midi skirt|an ankle-length skirt|"
    "a floor-length maxi skirt",
    "pant_length": "short shorts|knee-length bermuda shorts|capri pants|cropped pants|long pants",
}
STEPS = np.linspace(0, 2.2, 111)


def limb(pose: dict[str, float], side: str, joints: tuple[str, ...]) -> np.ndarray:
    """(111, 2) points along it, going on a little past its end."""
    points = np.array([[pose[f"{side}_{joint}_{axis}"] for axis in "xy"] for joint in joints])
    points = np.vstack([points, 2 * points[2] - points[1]])
    return np.stack([np.interp(STEPS, range(4), points[:, axis]) for axis in (0, 1)], axis=1)


def lengths(mask: np.ndarray, pose: dict[str, float]) -> dict[str, float]:
    def showing(*names: str) -> np.ndarray:
        return np.isin(mask, [CLASSES.index(name) for name in names])

    def along(points: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        around = (
            pixels[max(0, y - 4) : y + 5, max(0, x - 4) : x + 5] for x, y in points.astype(int)
        )
        return np.array([patch.sum() / 81 for patch in around])

    found, sleeves = {}, []
    cloth, skin = showing(*UPPER_GARMENTS), showing("skin", "bracelet")
    for side in ("left", "right"):
        arm = limb(pose, side, ("shoulder", "elbow", "hand"))[:101]
        covered, bare = along(arm, cloth), along(arm, skin)
        if (covered + bare).mean() > 0.7:  # not hidden by hair, a bag or the body
            agreement = np.append(0, np.cumsum(covered - 1.5 * bare))
            sleeves.append(float(STEPS[agreement.argmax()]))
    if sleeves and max(sleeves) - min(sleeves) < 0.6:
        found["sleeve_length"] = float(np.mean(sleeves))
    legs = np.mean(
        [limb(pose, side, ("hip", "knee", "ankle")) for side in ("left", "right")], axis=0
    )
    for key, names in (("skirt_length", ("skirt", "dress")), ("pant_length", ("pants", "shorts"))):
        widths = showing(*names).sum(axis=1)
        if widths.sum() > 1200 and (np.diff(legs[:, 1]) > 0.8).all():  # standing
            hem = np.flatnonzero(widths > 0.25 * widths.max())[-1]
            tucked_in = key == "pant_length" and showing("boots")[hem : hem + 8].sum() > 80
            if not tucked_in:
                found[key] = float(np.interp(hem, legs[:, 1], STEPS))
    return found


def letters(key: str, length: float) -> str:
    marks = ["n"] * len(VALUES[key])
    for shift, letter in ((-MAYBE, "m"), (MAYBE, "m"), (0, "y")):
        marks[1 + int(np.searchsorted(BORDERS[key], length + shift))] = letter
    return "".join(marks)


def derive(source: Path, out: Path) -> None:
    dataset = open_dataset(source).relabelled(CLASSES)
    poses = json.loads((source / "poses.json").read_bytes())
    for split in ("train", "val", "test"):
        rows = []
        (out / split / "Images").mkdir(parents=True, exist_ok=True)
        for example in dataset.split(split):
            name = f"Images/{example.id}.jpg"
            shutil.copyfile(example.photo, out / split / name)
            measured = lengths(example.read_mask(), poses[example.id])
            rows += [(name, key, letters(key, length)) for key, length in measured.items()]
        write_rows(out / split / "Annotations" / "label.csv", rows)
        write_rows(out / split / "Tests" / "question.csv", [(*row[:2], "?") for row in rows])


def draw_samples(table: Path, target: Path) -> None:
    """Three photos of each value."""
    rows, sheet, place = read_labels(table), Image.new("RGB", (12 * 140, 5 * 210), "white"), 0
    for key in BORDERS:
        for number, value in enumerate(VALUES[key]):
            for row in [row for row in rows if row.key == key and row.third[number] == "y"][:3]:
                tile = read_picture(photo_of(row, table)).image.resize((140, 210))
                ImageDraw.Draw(tile).text(
                    (2, 2), f"{key[:-7]}: {value}", stroke_width=2, stroke_fill=0
                )
                sheet.paste(tile, (place % 12 * 140, place // 12 * 210))
                place += 1
    sheet.save(target)


def majority(taught: list[Row[str]], asked: list[Row[str]]) -> Score:
    counts = Counter((row.key, row.third.index("y")) for row in taught)
    return score((r.key, [counts[r.key, n] for n in range(len(r.third))], r.third) for r in asked)


def zero_shot(table: Path) -> Score:
    space, rows = HubSpace("siglip").load(), read_labels(table)
    photos = list(dict.fromkeys(photo_of(row, table) for row in rows))
    embedded = map_in_order(lambda photo: space.embed([read_picture(photo)])[0], photos)
    vectors = dict(zip(photos, embedded, strict=True))
    texts = {
        key: embed_texts([f"a photo of a person wearing {words}." for words in prompts.split("|")])
        for key, prompts in PROMPTS.items()
    }
    odds = (
        np.exp(117 * texts[row.key] @ vectors[photo_of(row, table)]) for row in rows
    )  # its scale
    return score(
        (r.key, np.append(0, o / o.sum()), r.third) for r, o in zip(rows, odds, strict=True)
    )


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("source", type=Path)
    command.add_argument("out", type=Path)
    command.add_argument("--split", default="val")
    command.add_argument("--only", default="majority,lengths,zero-shot,trained")
    arguments = command.parse_args()
    out, progress = arguments.out.resolve(), TerminalProgress()
    derive(arguments.source, out)
    lessons, answers = (out / s / "Annotations" / "label.csv" for s in ("train", arguments.split))
    draw_samples(lessons, out / "samples.png")

    def predicted(model: str) -> Score:
        questions = out / arguments.split / "Tests" / "question.csv"
        answer_questions(open_attribute_model(model), questions, out / "answer.csv", None, progress)
        return score_files(out / "answer.csv", answers)

    def trained() -> Score:
        if not (out / "model" / "model.json").exists():
            recipe = AttributeRecipe((out / "train",), out / "val", backbone="siglip")
            train_attributes(recipe, out / "model", progress=progress)
        return predicted(str(out / "model"))

    methods = {
        "majority": lambda: majority(read_labels(lessons), read_labels(answers)),
        "lengths": lambda: predicted("lengths"),
        "zero-shot": lambda: zero_shot(answers),
        "trained": trained,
    }
    for name in arguments.only.split(","):
        result = methods[name]()
        keys = [
            f"{k.removesuffix(FILE_SUFFIX)} {s.basic_precision:.3f} of {s.rows}"
            for k, s in result.keys.items()
        ]
        print(f"{name}: basic precision {result.basic_precision:.3f}, mAP {result.map:.3f}", keys)


if __name__ == "__main__":
    main()
