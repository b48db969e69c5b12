"""`outfit evaluate`: a parser's masks and its encoder's tags against a labelled data set."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from retrieval.errors import OutfitError
from retrieval.evaluation.metrics import ParsingScores, confusion, parsing_scores
from retrieval.parallel import map_in_order
from retrieval.parsing.outfit import Outfit
from retrieval.parsing.parser import Parser
from retrieval.progress import Progress
from retrieval.training.datasets import Example, open_dataset
from retrieval.training.samples import checked

_MOST_TRAINING_PHOTOS = 300
_NOTICEABLE = 0.002  # of the photo: a class with fewer pixels is a speck
_CONFUSIONS = 10


@dataclass(frozen=True)
class Evaluation:
    parser: Parser
    masked: list[Example]
    scores: ParsingScores  # of the model as it is served
    figures: dict[str, Any]


def evaluate(folder: Path, parser: Parser, split: str, progress: Progress) -> Evaluation:
    """The data set's labels are mapped to the model's. Those that it lacks are not scored."""
    dataset, labels = open_dataset(folder).relabelled(parser.labels), parser.labels
    examples = checked(dataset.required_split(split), progress)
    if not (masked := [example for example in examples if example.read_mask]):
        raise OutfitError(f"{folder} has no masks in its {split} split. Choose another --split.")
    confidences, counts = _run(parser, examples, progress)
    gated, ungated = counts[:, 0], counts[:, 1]
    scores = parsing_scores(gated)
    masks = {
        "with the gate": _summary(gated, labels),
        "without the gate": _summary(ungated, labels),
    }
    taught = [example for example in dataset.split("train") if example.read_mask]
    if taught and split not in ("train", "all"):
        sample = taught[:: (len(taught) - 1) // _MOST_TRAINING_PHOTOS + 1]
        masks["train split, with the gate"] = _summary(
            _run(parser, sample, progress)[1][:, 0], labels
        )
    truths = np.array([example.shown(len(labels)) for example in examples])
    figures = {
        "dataset": dataset.name,
        "split": split,
        "model": parser.config.name,
        "masks": masks,
        "encoder": _tag_scores(truths[:, 1:], confidences[:, 1:] > 0.5),
        "class_iou": {n: float(v) for n, v in zip(labels, scores.class_iou, strict=True) if v >= 0},
        "confusions": _commonest_confusions(gated.sum(axis=0), labels),
    }
    return Evaluation(parser, masked, scores, figures)


def without_gate(outfit: Outfit) -> Outfit:
    heat = outfit.heat - np.log(np.maximum(outfit.confidences, 1e-12))
    return replace(outfit, heat=heat - np.logaddexp.reduce(heat, axis=-1, keepdims=True))


def _run(
    parser: Parser, examples: list[Example], progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Every photo's confidences, and (masked photos, gated or not, classes, classes) counts."""

    def one(example: Example) -> tuple[np.ndarray, list[np.ndarray]]:
        outfit = parser.parse(example.photo)
        if example.read_mask is None:
            return outfit.confidences, []
        truth = example.read_mask()
        masks = (way.mask(truth.shape[::-1]) for way in (outfit, without_gate(outfit)))
        return outfit.confidences, [confusion(truth, mask, len(parser.labels)) for mask in masks]

    results = list(progress.track(map_in_order(one, examples), "Parsing", len(examples)))
    return np.array([tags for tags, _ in results]), np.array([c for _, c in results if c])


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


def _tag_scores(truths: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Accuracy is over all tags; the others are means over the classes that occur."""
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
