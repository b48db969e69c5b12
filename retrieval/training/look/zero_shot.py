"""Soft labels from SigLIP: each crop's vector against prompts."""

import hashlib
from pathlib import Path

import numpy as np

from retrieval.files import replacing
from retrieval.models.spaces import unit
from retrieval.models.text import embed_texts
from retrieval.training.look.prompts import PROMPTS


def prototypes(key: str, noun: str, cache: Path) -> np.ndarray:
    """(values, 768): the mean of each value's prompts, or zeros where it has none."""
    groups = [[prompt.format(noun) for prompt in prompts] for prompts in PROMPTS[key].values()]
    return unit(np.array([_mean_vector(texts, cache) for texts in groups]))


def _mean_vector(texts: list[str], cache: Path) -> np.ndarray:
    if not texts:
        return np.zeros(768, np.float32)
    path = cache / f"{hashlib.sha256(repr(texts).encode()).hexdigest()[:24]}.npy"
    if not path.exists():
        with replacing(path, durable=False) as file:
            np.save(file, embed_texts(texts).mean(axis=0))
    return np.asarray(np.load(path))
