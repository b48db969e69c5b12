"""FashionAI's mAP and basic precision."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retrieval.attributes.files import read_labels, read_submission
from retrieval.attributes.keys import FILE_SUFFIX
from retrieval.errors import OutfitError


@dataclass(frozen=True)
class KeyScore:
    ap: float
    basic_precision: float
    rows: int


@dataclass(frozen=True)
class Score:
    map: float
    basic_precision: float
    keys: dict[str, KeyScore]
    without_answer: int = 0  # submitted rows that were left out


def score_files(submission: Path, answers: Path) -> Score:
    submitted = {row.question: row.third for row in read_submission(submission)}
    labels = read_labels(answers)
    if missing := [row for row in labels if row.question not in submitted]:
        raise OutfitError(
            f"{submission} lacks {len(missing):,} of the rows of {answers}. The first is its line "
            f"{missing[0].line}: {missing[0].image}, {missing[0].key}{FILE_SUFFIX}. Predict each."
        )
    result = score((row.key, submitted[row.question], row.third) for row in labels)
    return Score(result.map, result.basic_precision, result.keys, len(submitted) - len(labels))


def score(rows: Iterable[tuple[str, Sequence[float] | np.ndarray, str]]) -> Score:
    """From each row's key, probabilities and letters. Both figures are means over the keys."""
    by_key = defaultdict(list)
    for key, probabilities, letters in rows:
        best = int(np.argmax(probabilities))
        by_key[key].append((probabilities[best], letters[best] == "y", letters[best] != "m"))
    keys = {key + FILE_SUFFIX: _key_score(np.array(by_key[key])) for key in sorted(by_key)}
    return Score(
        float(np.mean([key.ap for key in keys.values()])),
        float(np.mean([key.basic_precision for key in keys.values()])),
        keys,
    )


def _key_score(rows: np.ndarray) -> KeyScore:
    confidence, right, counted = rows[np.argsort(-rows[:, 0])].T
    passing = np.searchsorted(-confidence, -confidence, "right") - 1  # tied rows pass together
    right, counted = right.cumsum()[passing], counted.cumsum()[passing]
    precision = right[counted > 0] / counted[counted > 0]
    if not len(precision):  # every choice was an `m`
        return KeyScore(0.0, 0.0, len(rows))
    return KeyScore(float(precision.mean()), float(precision[-1]), len(rows))
