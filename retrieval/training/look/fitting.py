"""From samples to heads: the linear projection, and with a teacher the hidden layer."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from retrieval.errors import OutfitError
from retrieval.models.spaces import unit
from retrieval.parsing.look.heads import LookConfig, LookHeads
from retrieval.parsing.look.tagging import classes_of_type
from retrieval.progress import Progress
from retrieval.tags import TYPE, UPPER_GARMENTS
from retrieval.training.look.network import fit_layers
from retrieval.training.look.prompts import PROMPTS
from retrieval.training.look.samples import Samples
from retrieval.training.look.targets import Targets
from retrieval.training.look.thresholds import threshold
from retrieval.training.look.zero_shot import SHARPNESS, prototypes
from retrieval.tuning.metric import calibrate, instance_weights, matching_pairs, whitened_projection
from retrieval.tuning.reduction import Reduction

_INSTANCE_DIMS, _SEMANTIC_DIMS, _SEMANTIC_SHARE = 192, 64, 0.35
_EMBEDDING_DIMS = 64
# How much each key counts in the semantic part, beside the distilled embedding.
_KEY_WEIGHTS = {TYPE: 0.9, "sleeve_length": 0.8, "neckline_design": 1.0}
_UPPER_TYPE_WEIGHT = 0.3  # one top is easily taken for several types
_INPUT_SCALE = 6.0
_FEWEST_GARMENTS, _CALIBRATION_PAIRS = 8, 500


class TooFewGarmentsError(OutfitError):
    """The parser finds too little to learn from."""


def fit_projection(samples: Samples) -> tuple[LookHeads, Reduction]:
    """Heads that give only the look vector's instance part."""
    large = np.array([row.share > 0.25 and row.visible > 0.6 for row in samples.rows], bool)
    pairs = matching_pairs(row.item.identity if row.visible > 0.6 else None for row in samples.rows)
    pairs = pairs[large[pairs].any(axis=1)]
    _, firsts = np.unique([samples.rows[row].item.identity for row in pairs[:, 0]], True)
    if len(firsts) < _FEWEST_GARMENTS:
        raise TooFewGarmentsError(
            f"The parser found fewer than {_FEWEST_GARMENTS} garments in two views each. "
            "Use more photos, or train it for longer."
        )
    reduction, weights = Reduction.fit(samples.blocks), instance_weights(samples.blocks)
    features = reduction.apply(samples.blocks, weights)
    differences = features[pairs[:, 0]] - features[pairs[:, 1]]
    layer = whitened_projection(features[large], differences, _INSTANCE_DIMS)
    projection, offset = reduction.folded(layer, weights)
    offset -= features[large].mean(axis=0) @ layer

    looks = unit((features - features[large].mean(axis=0)) @ layer)
    calibration = calibrate(*looks[pairs[firsts[:_CALIBRATION_PAIRS]].T])
    config = LookConfig(tuple(samples.blocks), layer.shape[1], calibration=calibration)
    return LookHeads(config, projection, offset), reduction


def with_tags(
    heads: LookHeads,
    samples: Samples,
    reduction: Reduction,
    targets: Targets,
    cache: Path,
    progress: Progress,
) -> LookHeads:
    weights = dict.fromkeys(samples.blocks, _INPUT_SCALE)
    inputs, semantic = reduction.apply(samples.blocks, weights), _semantic_targets(targets)
    layers = fit_layers(inputs, semantic, list(targets.labels.values()), progress, epochs=6)
    hidden, hidden_offset = reduction.folded(layers.hidden, weights)
    outputs = tuple((key, value) for key in targets.labels for value in PROMPTS[key])
    thresholds = tuple(threshold(*output) for output in outputs)
    heads = replace(heads, **layers._asdict()).configured(outputs=outputs, thresholds=thresholds)
    heads = replace(heads, hidden=hidden, hidden_bias=layers.hidden_bias + hidden_offset)
    if "summary" in samples.blocks:
        heads = replace(heads, prototypes=SHARPNESS * prototypes(TYPE, "", cache).T)
    return with_semantic_part(heads, samples)


def with_semantic_part(heads: LookHeads, samples: Samples) -> LookHeads:
    """The principal components of the embedding and the tags, over the larger garments."""
    rows = np.flatnonzero([row.share > 0.25 for row in samples.rows])[::2]
    meaning, _ = heads.meaning({name: block[rows] for name, block in samples.blocks.items()})
    weights = np.array(
        [1] * _EMBEDDING_DIMS + [_weight(*output) for output in heads.config.outputs]
    )
    _, axes = np.linalg.eigh(np.cov(meaning * weights, rowvar=False))
    mixing = (weights[:, None] * axes[:, -_SEMANTIC_DIMS:]).astype(np.float32)
    heads = replace(heads, mixing=mixing, mixing_offset=-meaning.mean(axis=0) @ mixing)
    return heads.configured(semantic_dims=_SEMANTIC_DIMS, semantic_share=_SEMANTIC_SHARE)


def _weight(key: str, value: str) -> float:
    upper = key == TYPE and classes_of_type(value)[0] in UPPER_GARMENTS
    return _UPPER_TYPE_WEIGHT if upper else _KEY_WEIGHTS.get(key, 0)


def _semantic_targets(targets: Targets) -> np.ndarray:
    """SigLIP's vectors, with worn and flat each centred on its own mean, and partly whitened."""
    vectors, known = targets.vectors.copy(), targets.vectors.any(axis=1)
    for kind in (known & targets.of_worn, known & ~targets.of_worn):
        vectors[kind] -= vectors[kind].sum(axis=0) / max(1, kind.sum())
    variances, axes = np.linalg.eigh(vectors.T @ vectors)
    scales = (variances[-_EMBEDDING_DIMS:].clip(min=0) + 1e-3) ** -0.2
    return unit(vectors @ (axes[:, -_EMBEDDING_DIMS:] * scales))
