"""Retrieval and parsing scores."""

from dataclasses import dataclass

import numpy as np

from retrieval.taxonomy import IGNORE


@dataclass(frozen=True)
class Ranking:
    """Each photo as a query against the others. `exact` is NaN where no exact match exists."""

    nearest: np.ndarray  # (N, up to 10) photo numbers
    ndcg: np.ndarray  # (N,) nDCG@10
    exact: np.ndarray  # (N,) exact@5


def rank(vectors: np.ndarray, outfits: np.ndarray, queries: np.ndarray | None = None) -> Ranking:
    """Score (N, D) vectors against (N, 12) true outfits, none of them empty.

    `queries` holds other vectors of the same photos to search with, such as reframed ones.
    """
    queries = vectors if queries is None else queries
    sets = outfits.astype(np.float32)
    sizes, lengths = sets.sum(axis=1), (vectors**2).sum(axis=1)
    depth = min(10, len(vectors) - 1)
    discount = 1 / np.log2(np.arange(depth) + 2)
    nearest, ndcg, exact = [], [], []
    for number, query in enumerate(queries):
        shared = sets @ sets[number]
        gain = shared / (sizes + sizes[number] - shared)
        distance = lengths - 2 * vectors @ query
        gain[number], distance[number] = 0, np.inf
        hits = np.argsort(distance, kind="stable")[:depth]
        ideal = np.sort(gain)[::-1][:depth] @ discount
        nearest.append(hits)
        ndcg.append(gain[hits] @ discount / ideal if ideal else np.nan)
        exact.append((gain[hits[:5]] == 1).mean() if gain.max() == 1 else np.nan)
    return Ranking(np.array(nearest), np.array(ndcg), np.array(exact))


@dataclass(frozen=True)
class Estimate:
    """A mean over photos with its 95% bootstrap interval."""

    mean: float
    low: float
    high: float
    queries: int  # how many scores it rests on

    def __str__(self) -> str:
        return f"{self.mean:.3f} ({self.low:.3f} to {self.high:.3f})"


def estimate(scores: np.ndarray) -> Estimate | None:
    """NaN scores are left out; with no others there is no estimate."""
    known = scores[~np.isnan(scores)]
    if not len(known):
        return None
    random = np.random.default_rng(0)
    means = [random.choice(known, len(known)).mean() for _ in range(2000)]
    low, high = np.percentile(means, [2.5, 97.5])
    return Estimate(float(known.mean()), float(low), float(high), len(known))


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """(classes, classes) pixel counts, with the truth along the rows."""
    scored = truth != IGNORE
    pairs = truth[scored].astype(np.int64) * classes + predicted[scored]
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


@dataclass(frozen=True)
class ParsingScores:
    accuracy: float
    outfit_iou: float
    mean_iou: float
    class_iou: np.ndarray  # NaN for a class that is neither present nor predicted
    photo_iou: np.ndarray


def parsing_scores(confusions: np.ndarray) -> ParsingScores:
    """From (photos, classes, classes). Class 0 is the background, which outfit IoU leaves out."""
    right = np.diagonal(confusions, axis1=1, axis2=2)
    union = confusions.sum(axis=1) + confusions.sum(axis=2) - right
    with np.errstate(invalid="ignore"):
        photo_iou = right[:, 1:].sum(axis=1) / union[:, 1:].sum(axis=1)
        class_iou = right.sum(axis=0) / union.sum(axis=0)
    return ParsingScores(
        accuracy=float(right.sum() / confusions.sum()),
        outfit_iou=float(np.nanmean(photo_iou)),
        mean_iou=float(np.nanmean(class_iou)),
        class_iou=class_iou,
        photo_iou=photo_iou,
    )
