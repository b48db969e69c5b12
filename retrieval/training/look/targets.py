"""What the heads learn for each sample: SigLIP's soft labels, or what was drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retrieval.models.spaces import unit
from retrieval.parsing.look.heads import COLOR
from retrieval.parsing.look.tagging import classes_of_type
from retrieval.tags import MATERIAL, PATTERN, TAGS, TYPE
from retrieval.taxonomy import MERGED_INTO
from retrieval.training.look.color_labels import color_labels
from retrieval.training.look.photos import MaskedPhoto
from retrieval.training.look.prompts import OTHER, PROMPTS
from retrieval.training.look.samples import Sample
from retrieval.training.look.zero_shot import soft_labels

_HEMS = ("skirt_length", "pant_length")
_WHOLE_ENOUGH = 0.9  # of a garment in view, for its hem to be seen


@dataclass(frozen=True, eq=False)
class Targets:
    labels: dict[str, np.ndarray]  # by key: (samples, values); all zero where nothing is known
    vectors: np.ndarray  # (samples, 768) SigLIP's, at unit length; zero for what is drawn
    of_worn: np.ndarray  # (samples,) whether SigLIP saw the garment on a person


def make_targets(
    samples: Sequence[Sample], photos: Sequence[MaskedPhoto], labels: Sequence[str], cache: Path
) -> Targets:
    vectors = unit(np.vstack([photo.vectors for photo in photos], dtype=np.float32))
    names = [MERGED_INTO.get(labels[n], "") if n else OTHER for p in photos for n in p.numbers]
    cut_off = np.array([p.worn and n in p.mask[-3] for p in photos for n in p.numbers])
    first_rows = np.cumsum([0, *(len(photo.numbers) for photo in photos)])
    sources = [sample.item.source or (0, 0) for sample in samples]
    rows = np.array([first_rows[place] + row for place, row in sources])
    real = np.array([sample.item.source is not None for sample in samples])
    drawn = np.array([sample.item.drawn for sample in samples])
    hidden = cut_off[rows] | (np.array([sample.visible for sample in samples]) < _WHOLE_ENOUGH)
    worn = np.array([photo.worn for photo in photos for _ in photo.numbers])[rows]

    targets = {}
    for key, prompts in PROMPTS.items():
        values = np.array(list(prompts))
        possible = {name: [_possible(key, value, name) for value in prompts] for name in set(names)}
        chances = soft_labels(key, vectors, names, np.array([possible[n] for n in names]), cache)
        chances = chances[rows] * real[:, None]
        if key in _HEMS:
            chances[hidden] = (values == OTHER) * chances[hidden].sum(axis=1, keepdims=True)
        if key in (TYPE, PATTERN, MATERIAL):
            chances[drawn != ""] = drawn[drawn != ""][:, None] == values
        targets[key] = color_labels(chances, samples, worn) if key == COLOR else chances
    return Targets(targets, vectors[rows] * (drawn == "")[:, None], worn)


def _possible(key: str, value: str, name: str) -> bool:
    if key == TYPE:
        return name in classes_of_type(value)
    if key == COLOR:
        return name != OTHER
    return any(name in tag.classes for tag in _TAGS_BY_KEY[key] if value in (tag.value, OTHER))


_TAGS_BY_KEY = {key: [tag for tag in TAGS.values() if tag.key == key] for key in PROMPTS}
