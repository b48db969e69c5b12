"""A correction to a linear projection, by the InfoNCE loss on pairs."""

import numpy as np

_BATCH = 1024  # pairs
_SHARPNESS = 14
_DROPOUT = 0.3
_RATE, _MOMENTUM = 2e-4, 0.8


def contrastive_correction(
    features: np.ndarray,
    projected: np.ndarray,
    fixed: np.ndarray,
    groups: np.ndarray,
    steps: int,
) -> np.ndarray:
    """The matrix C for which `projected + features @ C` best tells each pair from the others.

    All three are (2, pairs, values). A look vector is that sum, rescaled, beside its `fixed`
    part. Pairs of one of the (pairs,) `groups` do not compete.
    """
    random, scale = np.random.default_rng(0), np.linalg.norm(projected, axis=-1).mean()
    share = 1 - float(np.square(fixed[0, 0]).sum())
    correction = np.zeros((features.shape[-1], projected.shape[-1]), np.float32)
    velocity = np.zeros_like(correction)
    for _ in range(steps):
        rows = random.permutation(len(groups))[:_BATCH]
        inputs = features[:, rows]
        inputs = inputs * (random.random(inputs.shape, np.float32) > _DROPOUT) / (1 - _DROPOUT)
        vectors = projected[:, rows] / scale + inputs @ correction
        lengths = np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9
        first, second = units = vectors / lengths
        cosines = share * first @ second.T + fixed[0, rows] @ fixed[1, rows].T
        own = np.eye(len(rows), dtype=np.float32)
        odds = np.exp(_SHARPNESS * (cosines - 1)) * (own + (groups[rows, None] != groups[rows]))
        errors = odds / odds.sum(axis=0) + odds / odds.sum(axis=1, keepdims=True) - 2 * own
        slopes = np.stack([errors @ second, errors.T @ first])
        slopes = (slopes - units * (slopes * units).sum(axis=-1, keepdims=True)) / lengths
        gradient = np.tensordot(inputs, slopes, ((0, 1), (0, 1)))
        velocity = _MOMENTUM * velocity + gradient / (gradient.std() + 1e-12)
        correction -= _RATE * velocity
    return np.asarray(correction * scale)
