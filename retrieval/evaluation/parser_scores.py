"""`outfit evaluate`: a parser's masks and its encoder's tags against a labelled data set."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from retrieval.datasets import Example, open_dataset
from retrieval.datasets.checks import checked
from retrieval.errors import OutfitError
from retrieval.evaluation.metrics import ParsingScores, confusion, parsing_scores
from retrieval.models.config import CONFIG_FILE, STAGES_FOLDER
from retrieval.parallel import map_in_order
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import read_picture
from retrieval.progress import Progress

_MOST_TRAINING_PHOTOS = 100
_NOTICEABLE = 0.002  # of the photo: a class with fewer pixels is a speck
_CONFUSIONS = 10

Variant = tuple[bool, bool]  # with the gate, with the CRF


@dataclass(frozen=True)
class Evaluation:
    parser: Parser
    masked: list[Example]
    scores: ParsingScores  # of the masks that `outfit parse` writes
    figures: dict[str, Any]


def evaluate(
    folder: Path, parser: Parser, split: str, progress: Progress, *, crf: bool = True
) -> Evaluation:
    """The data set's labels are mapped to the model's. Those that it lacks are not scored."""
    dataset, labels = open_dataset(folder).relabelled(parser.labels), parser.labels
    dataset.report_unmapped(progress)
    examples = checked(dataset.required_split(split), progress)
    if not (masked := [example for example in examples if example.read_mask]):
        raise OutfitError(f"{folder} has no masks in its {split} split. Choose another --split.")
    truths = np.array([example.shown(len(labels)) for example in examples])
    rows, encoders = [], []

    def score(
        model: Parser, photos: list[Example], of_split: str, variants: list[Variant]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every photo's confidences, and the first variant's (masked photos, classes, classes)."""

        def one(example: Example) -> tuple[np.ndarray, list[np.ndarray]]:
            picture = read_picture(example.photo, model.short_side)
            if example.read_mask is None:
                return model.parse(picture).confidences, []
            outfit, truth, counts = model.segment(picture), example.read_mask(), []
            for gate, refine in variants:
                heat = outfit.heat if gate else outfit.heat.regated(0)
                heat = parser.refine(heat, picture) if refine else heat  # one CRF for all stages
                counts.append(confusion(truth, heat.mask(picture.size), len(labels)))
            return outfit.confidences, counts

        name = model.config.name if model is parser else model.folder.name
        results = list(progress.track(map_in_order(one, photos), f"Parsing: {name}", len(photos)))
        counts = np.array([matrices for _, matrices in results if matrices])
        for place, (gate, refine) in enumerate(variants):
            about = {"stage": name, "split": of_split, "gate": gate, "crf": refine}
            rows.append(about | _summary(counts[:, place], labels))
        return np.array([tags for tags, _ in results]), counts[:, 0]

    for stage in sorted(parser.folder.glob(f"{STAGES_FOLDER}/*/{CONFIG_FILE}")):
        earlier = Parser(stage.parent)
        # Without its gate, a stage that trained the encoder alone is the stage before it.
        confidences, _ = score(earlier, examples, split, _variants([earlier.config.gated], crf))
        if earlier.config.gated:
            encoders.append({"stage": stage.parent.name} | _tag_scores(truths, confidences))
    variants = _variants([True, False] if parser.config.gated else [False], crf)
    confidences, served = score(parser, examples, split, variants)
    encoder = _tag_scores(truths, confidences)
    training = [example for example in dataset.split("train") if example.read_mask]
    if training and split not in ("train", "all"):
        score(
            parser,
            training[:: (len(training) - 1) // _MOST_TRAINING_PHOTOS + 1],
            "train",
            variants[:1],
        )
    scores = parsing_scores(served)
    figures = {
        "dataset": dataset.name,
        "split": split,
        "model": parser.config.name,
        "masks": rows,
        "encoder": encoder,
        "encoder_by_stage": [*encoders, {"stage": parser.config.name} | encoder],
        "class_iou": {n: float(v) for n, v in zip(labels, scores.class_iou, strict=True) if v >= 0},
        "confusions": _commonest_confusions(served.sum(axis=0), labels),
    }
    return Evaluation(parser, masked, scores, figures)


def _variants(gates: list[bool], crf: bool) -> list[Variant]:
    return [(gate, refine) for gate in gates for refine in (False, True)[: 1 + crf]]


def _summary(counts: np.ndarray, labels: tuple[str, ...]) -> dict[str, float | None]:
    scores, predicted = parsing_scores(counts), counts.sum(axis=1)
    together = None
    if {"dress", "skirt"} <= set(labels):
        pair = predicted[:, [labels.index("dress"), labels.index("skirt")]]
        together = float((pair.min(axis=1) > _NOTICEABLE * predicted.sum(axis=1)).mean())
    return {
        "photos": len(counts),
        "accuracy": scores.accuracy,
        "outfit_iou": scores.outfit_iou,
        "mean_iou": scores.mean_iou,
        "dress_with_skirt": together,
    }


def _tag_scores(truths: np.ndarray, confidences: np.ndarray) -> dict[str, Any]:
    """Accuracy is over all tags; the others are means over the classes that occur."""
    truths, predicted = truths[:, 1:], confidences[:, 1:] > 0.5  # the background is always there
    known, present = ~np.isnan(truths), truths == 1
    hits, occurs = (predicted & present).sum(axis=0), present.any(axis=0)
    claimed, actual = (predicted & known).sum(axis=0), present.sum(axis=0)

    def mean(right: np.ndarray, of: np.ndarray) -> float:
        return float((right / np.maximum(of, 1))[occurs].sum() / max(1, occurs.sum()))

    return {
        "accuracy": float((predicted == present)[known].mean()),
        "precision": mean(hits, claimed),
        "recall": mean(hits, actual),
        "f1": mean(2 * hits, claimed + actual),
    }


def _commonest_confusions(counts: np.ndarray, labels: tuple[str, ...]) -> list[dict[str, Any]]:
    """Between things on the person, by pixels. `share` is of the true class."""
    wrong = counts * (1 - np.eye(len(labels), dtype=int))
    wrong[0] = wrong[:, 0] = 0
    pairs = (
        divmod(int(place), len(labels)) for place in np.argsort(-wrong, axis=None)[:_CONFUSIONS]
    )
    return [
        {"truth": labels[t], "taken_for": labels[p], "share": float(wrong[t, p] / counts[t].sum())}
        for t, p in pairs
        if wrong[t, p]
    ]
