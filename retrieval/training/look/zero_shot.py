"""Soft labels from SigLIP: each crop's vector against prompts."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from retrieval.files import replacing
from retrieval.models.spaces import unit
from retrieval.models.text import embed_texts
from retrieval.training.look.prompts import ANY_NOUN, NOUNS, PROMPTS

SHARPNESS = 110  # near SigLIP's own scale from a cosine to a logit


def soft_labels(
    key: str, vectors: np.ndarray, classes: Sequence[str], possible: np.ndarray, cache: Path
) -> np.ndarray:
    """(N, values) probabilities among each crop's `possible` values; zeros if it has none."""
    nouns = np.array([NOUNS.get(name, ANY_NOUN) for name in classes])
    odds = np.zeros(possible.shape)
    for noun in set(nouns[possible.any(axis=1)]):
        texts = prototypes(key, noun, cache)
        odds[nouns == noun] = np.exp(SHARPNESS * vectors[nouns == noun] @ texts.T) * texts.any(
            axis=1
        )
    odds *= possible
    return np.asarray(odds / np.maximum(odds.sum(axis=1, keepdims=True), 1e-30), np.float32)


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
