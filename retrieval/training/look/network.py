"""The hidden layer that gives tags, colour names and the look vector's semantic part."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from retrieval.progress import Progress

_BATCH = 256


class Layers(NamedTuple):
    hidden: np.ndarray  # (inputs, width)
    hidden_bias: np.ndarray
    output: np.ndarray  # (width, semantic values, then every key's scores)
    output_bias: np.ndarray


def fit_layers(
    inputs: np.ndarray,
    semantic: np.ndarray,
    labels: list[np.ndarray],
    progress: Progress,
    *,
    width: int = 384,
    epochs: float = 20,
    dropout: float = 0.2,
    rate: float = 4e-3,
    decay: float = 0.5,
) -> Layers:
    """A row of zeros, in `semantic` or in a key's soft `labels`, teaches nothing."""
    torch.manual_seed(0)
    x, targets = torch.from_numpy(inputs), torch.from_numpy(np.hstack([semantic, *labels]))
    sizes = [semantic.shape[1], *(part.shape[1] for part in labels)]
    first, second = nn.Linear(x.shape[1], width), nn.Linear(width, sum(sizes))
    network = nn.Sequential(first, nn.ReLU(), nn.Dropout(dropout), second)
    steps = max(20, round(epochs * len(x) / _BATCH))
    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, steps, pct_start=0.1)
    for _ in progress.track(range(steps), "Fitting tags", steps, "steps"):
        rows = torch.randint(len(x), (_BATCH,))
        batch = x[rows] * (torch.rand(x.shape[1]) > dropout) / (1 - dropout)
        vectors, *scores = network(batch).split(sizes, dim=1)
        wanted, *chances = targets[rows].split(sizes, dim=1)
        loss = sum(map(functional.cross_entropy, scores, chances))
        loss = loss - 4 * (functional.normalize(vectors) * wanted).sum(dim=1).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    parts = (first.weight.T, first.bias, second.weight.T, second.bias)
    return Layers(*(part.detach().numpy() for part in parts))
