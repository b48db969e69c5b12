"""Each block of features standardised and reduced to its principal components."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from retrieval.parsing.look.features import Blocks

_MOST_COMPONENTS = 320
_MOST_ROWS = 12_000
_ONE_SCALE = ("colors", "layout", "class", "summary")  # a rare value there must stay small


@dataclass(frozen=True, eq=False)
class Reduction:
    """Training on a few components is quick, and they fold into a layer afterwards."""

    means: Blocks
    bases: Blocks  # (values, components), scaled so that each block has unit variance in all

    @classmethod
    def fit(cls, blocks: Blocks) -> Self:
        means, bases = {}, {}
        for name, block in blocks.items():
            rows = block[:: len(block) // _MOST_ROWS + 1].astype(np.float32)
            means[name], spread = rows.mean(axis=0), rows.std(axis=0)
            spread = 0.2 * spread.mean() + 1e-6 + spread * (name not in _ONE_SCALE)
            rows = (rows - means[name]) / spread
            variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
            variances, axes = (
                variances[::-1][:_MOST_COMPONENTS],
                axes[:, ::-1][:, :_MOST_COMPONENTS],
            )
            bases[name] = axes / spread[:, None] / np.sqrt(variances.sum() + 1e-6)
        return cls(means, bases)

    def apply(self, blocks: Blocks, weights: dict[str, float]) -> np.ndarray:
        """The components of the blocks that have a weight, side by side."""
        return np.hstack(
            [
                (blocks[n] - self.means[n]) @ (weight * self.bases[n])
                for n, weight in weights.items()
            ]
        )

    def folded(self, layer: np.ndarray, weights: dict[str, float]) -> tuple[np.ndarray, np.ndarray]:
        """The matrix and offset on all the blocks that equal `apply` and then `layer`."""
        ends = np.cumsum([self.bases[name].shape[1] for name in weights])
        parts = dict(zip(weights, np.split(layer, ends[:-1]), strict=True))
        matrix = np.vstack([
            weights[name] * basis @ parts[name] if name in weights
            else np.zeros((len(basis), layer.shape[1]), np.float32)
            for name, basis in self.bases.items()
        ])  # fmt: skip
        return matrix, -np.concatenate(list(self.means.values())) @ matrix
