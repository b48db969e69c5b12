"""From samples to heads: the linear projection, and with a teacher the hidden layer."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import structs

from retrieval.models.spaces import unit
from retrieval.parsing.look.heads import LookConfig, LookHeads
from retrieval.progress import Progress
from retrieval.tags import TYPE
from retrieval.training.look.metric import calibrate, matching_pairs, whitened_projection
from retrieval.training.look.network import fit_layers
from retrieval.training.look.prompts import PROMPTS
from retrieval.training.look.reduction import Reduction
from retrieval.training.look.samples import Samples
from retrieval.training.look.targets import Targets
from retrieval.training.look.thresholds import threshold
from retrieval.training.look.zero_shot import SHARPNESS, prototypes

_INSTANCE_DIMS, _SEMANTIC_DIMS, _SEMANTIC_SHARE = 192, 64, 0.3
# These say how a garment was photographed more than which it is.
_NOT_OF_INSTANCE = ("light", "layout", "place", "class")
_INPUT_SCALE = 6.0
_CALIBRATION_PAIRS = 500


def fit_projection(samples: Samples, reduction: Reduction) -> LookHeads:
    """Heads that give only the look vector's instance part."""
    weights = {name: 1.0 for name in samples.blocks if name not in _NOT_OF_INSTANCE}
    features = reduction.apply(samples.blocks, weights)
    large = np.array([row.share > 0.25 and row.visible > 0.6 for row in samples.rows])
    pairs = matching_pairs(row.item.identity if row.visible > 0.6 else None for row in samples.rows)
    pairs = pairs[large[pairs].any(axis=1)]
    differences = features[pairs[:, 0]] - features[pairs[:, 1]]
    layer = whitened_projection(features[large], differences, _INSTANCE_DIMS)
    projection, offset = reduction.folded(layer, weights)
    offset -= features[large].mean(axis=0) @ layer

    looks = unit((features - features[large].mean(axis=0)) @ layer)
    _, firsts = np.unique([samples.rows[row].item.identity for row in pairs[:, 0]], True)
    calibration = calibrate(*looks[pairs[firsts[:_CALIBRATION_PAIRS]].T])
    config = LookConfig(tuple(samples.blocks), layer.shape[1], calibration=calibration)
    none, no_layer = np.zeros(0), np.zeros((0, 0))
    hidden = np.zeros((len(projection), 0))
    return LookHeads(config, projection, offset, hidden, none, no_layer, none, no_layer, none)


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
    layers = fit_layers(inputs, semantic, list(targets.labels.values()), progress, epochs=10)
    hidden, hidden_offset = reduction.folded(layers.hidden, weights)
    outputs = tuple((key, value) for key in targets.labels for value in PROMPTS[key])
    config = structs.replace(
        heads.config,
        semantic_dims=semantic.shape[1],
        semantic_share=_SEMANTIC_SHARE,
        outputs=outputs,
        thresholds=tuple(threshold(*output) for output in outputs),
    )
    heads = replace(heads, config=config, **layers._asdict())
    heads = replace(heads, hidden=hidden, hidden_bias=layers.hidden_bias + hidden_offset)
    if "summary" in samples.blocks:
        texts = SHARPNESS * prototypes(TYPE, "", cache)
        heads = replace(heads, zero_shot=texts.T, zero_shot_bias=np.zeros(len(texts)))
    return heads


def _semantic_targets(targets: Targets) -> np.ndarray:
    """SigLIP's vectors, with worn and flat each centred on its own mean, and partly whitened."""
    vectors, known = targets.vectors.copy(), targets.vectors.any(axis=1)
    for kind in (known & targets.of_worn, known & ~targets.of_worn):
        vectors[kind] -= vectors[kind].sum(axis=0) / max(1, kind.sum())
    variances, axes = np.linalg.eigh(vectors.T @ vectors)
    scales = (variances[-_SEMANTIC_DIMS:].clip(min=0) + 1e-3) ** -0.2
    return unit(vectors @ (axes[:, -_SEMANTIC_DIMS:] * scales))
