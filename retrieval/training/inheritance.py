"""Starting from another model's weights."""

from pathlib import Path

import torch

from retrieval.models.config import ModelConfig
from retrieval.taxonomy import map_labels
from retrieval.training.export import read_weights
from retrieval.training.networks.parser import CLASS_LAYERS, ParserNet


def inherit(network: ParserNet, folder: Path) -> None:
    """Take over a model's weights, matching classes by name. What is new starts afresh."""
    weights, earlier = read_weights(folder), ModelConfig.load(folder).labels
    matches = map_labels(network.config.labels, earlier)
    pairs = [(number, match) for number, match in enumerate(matches) if match is not None]
    new, old = (torch.tensor(side) for side in zip(*pairs, strict=True))
    for name, fresh in network.state_dict().items():
        if name not in weights:
            continue
        if name == "encoder.from_heat.weight":  # its columns are classes too, twice over
            blocks = weights[name].float().view(len(earlier), 2, -1)[old][..., old]
            by_class = fresh.view(len(fresh), 2, -1).transpose(1, 2)
            by_class[new[:, None], new] = blocks.transpose(1, 2)
        elif name.startswith(CLASS_LAYERS):
            fresh[new] = weights[name][old].float()
        else:
            fresh.copy_(weights[name])
