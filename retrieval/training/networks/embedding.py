"""The outfit encoder's last layer: 256 values whose distance follows outfit overlap.

The first 82 are the expected signature of the garment set, so their dot product is the
expected overlap of two outfits. The other 174, silhouette and cut, fill the vector to unit
length. They are nearly orthogonal between unrelated photos, so they order photos of one outfit
without disturbing the order between outfits.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from retrieval.parsing.outfit import APPEARANCE_DIMS, VECTOR_DIMS
from retrieval.parsing.signature import LONE_ITEMS, SIGNATURE_DIMS, possible_sets, set_signatures
from retrieval.taxonomy import MERGED_INTO, NOT_WORN, OUTFIT_CLASSES

FEATURE_DIMS = 128
_SILHOUETTE_DIMS = VECTOR_DIMS - SIGNATURE_DIMS - FEATURE_DIMS
_LAYERS = (
    ("coat", "jacket", "vest"),
    ("top", "shirt", "sweater"),
    ("dress", "skirt"),
    ("pants", "shorts"),
    ("tights", "socks", "boots", "shoes"),
    ("skin",),
)
_BANDS = 12
_SHARPNESS = 1.2  # chosen by cross-validation, like the three below
_SET_LENGTH = 0.96
_DOUBT_POWER = 0.65
_SILHOUETTE_SHARE = 0.3


class Whitening(nn.Linear):
    """A projection onto principal axes, computed from data rather than learned."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.requires_grad_(False)

    def fit(self, rows: Tensor, power: float) -> None:
        weight, bias = principal_axes(rows, self.out_features, power)
        self.weight.copy_(weight)
        self.bias.copy_(bias)


def principal_axes(rows: Tensor, dims: int, power: float) -> tuple[Tensor, Tensor]:
    """Weight and bias that centre `rows` and divide each axis by its deviation to that power."""
    mean = rows.mean(0)
    centred = rows - mean
    variances, axes = torch.linalg.eigh((centred.T @ centred / len(rows)).cpu().double())
    variances, axes = variances.flip(0)[:dims].clamp(min=0), axes.flip(1)[:, :dims]
    gains = (variances + 0.02 * variances.mean() + 1e-8) ** (-power / 2)
    gains = gains / ((gains**2 * variances).mean() + 1e-4).sqrt()
    weight = (axes * gains).T.to(rows)
    return weight, -weight @ mean


class OutfitEmbedding(nn.Module):
    outfit_members: Tensor
    lone_members: Tensor
    layer_members: Tensor
    worn: Tensor
    sets: Tensor
    signatures: Tensor
    class_means: Tensor

    def __init__(self, labels: tuple[str, ...]) -> None:
        super().__init__()
        merged = [MERGED_INTO.get(name, name) for name in labels]
        slots = _outfit_slots(merged)
        tables = {
            "outfit_members": [[slot == name for slot in slots] for name in OUTFIT_CLASSES],
            "lone_members": [[name == item for name in merged] for item in LONE_ITEMS],
            "layer_members": [np.isin(slots, layer) for layer in _LAYERS],
            "worn": [n > 0 and name not in NOT_WORN for n, name in enumerate(merged)],
            "sets": possible_sets(),
            "signatures": set_signatures(possible_sets()),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(np.array(table)).half().float(), False)
        self.register_buffer("class_means", torch.zeros(len(labels), FEATURE_DIMS))
        self.silhouette = Whitening(len(_LAYERS) * _BANDS, _SILHOUETTE_DIMS)
        self.cut = Whitening(FEATURE_DIMS, FEATURE_DIMS)
        self.appearance = Whitening(FEATURE_DIMS, APPEARANCE_DIMS)

    def forward(self, logits: Tensor, shares: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """From (N, classes), (N, classes, h, w) probabilities and (N, 128, h / 4, w / 4).

        Returns the vectors, (N, 256), and each class's appearance, (N, classes, 32).
        """
        signature = self._signature(logits.sigmoid())
        certainty = signature.norm(dim=1, keepdim=True).clamp(1e-4, 1.0)
        length = _SET_LENGTH * certainty**_DOUBT_POWER
        pooled, areas = pool_by_class(shares, features)
        silhouette = functional.normalize(self.silhouette(self._profile(shares)))
        cut = functional.normalize(self.cut(self._overall(pooled, areas)))
        look = torch.cat(
            [silhouette * _SILHOUETTE_SHARE**0.5, cut * (1 - _SILHOUETTE_SHARE) ** 0.5], 1
        )
        vector = torch.cat([signature / certainty * length, look * (1 - length**2).sqrt()], 1)
        appearances = functional.normalize(self.appearance(pooled - self.class_means), dim=2)
        return functional.normalize(vector), appearances

    def measure(self, shares: Tensor, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What `calibrate` needs from a batch."""
        return self._profile(shares), *pool_by_class(shares, features)

    def calibrate(self, profiles: Tensor, pooled: Tensor, areas: Tensor) -> None:
        """Centre and whiten the look on photos of people."""
        self.silhouette.fit(profiles, 0.6)
        self.cut.fit(self._overall(pooled, areas), 0.9)
        seen = areas > 0.5
        self.class_means.copy_(
            (pooled * seen[..., None]).sum(0) / seen.sum(0).clamp(min=1)[:, None]
        )
        if (garments := seen & (self.worn > 0)).sum() > 1:
            self.appearance.fit((pooled - self.class_means)[garments], 0.5)

    def _signature(self, chances: Tensor) -> Tensor:
        garments = (chances[:, None] * self.outfit_members).amax(2).clamp(1e-4, 1 - 1e-4)
        log_odds = (garments / (1 - garments)).log()
        outfits = (_SHARPNESS * log_odds @ self.sets.T).softmax(1)
        items = (chances[:, None] * self.lone_members).amax(2)
        items = functional.normalize(functional.pad(items, (0, 1), value=0.3) ** 2)
        # A person whose garments are all in doubt is not a photo of shoes.
        return torch.cat([outfits @ self.signatures, outfits[:, :1] ** 2 * items], 1)

    def _profile(self, shares: Tensor) -> Tensor:
        """How wide each layer of clothing is at each height of the body, wherever it stands."""
        rows = shares.sum(3)
        body = rows[:, 1:].sum(1, keepdim=True) + 1e-3
        weight = body / body.sum(2, keepdim=True)
        y = torch.arange(rows.shape[2], dtype=rows.dtype, device=rows.device)
        offset = y - (weight * y).sum(2, keepdim=True)
        height = offset / ((weight * offset**2).sum(2, keepdim=True) + 1).sqrt()
        centres = torch.linspace(-1.7, 2.2, _BANDS, device=rows.device)
        bands = (-(((height.transpose(1, 2) - centres) / 0.25) ** 2)).exp()
        widths = self.layer_members @ rows @ bands / body.sum(2, keepdim=True)
        return (widths.flatten(1) + 0.002).sqrt()

    def _overall(self, pooled: Tensor, areas: Tensor) -> Tensor:
        weights = areas * self.worn
        return (pooled * weights[..., None]).sum(1) / (weights.sum(1, keepdim=True) + 1e-3)


def pool_by_class(shares: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
    """The mean feature under each class, (N, classes, D), and its area in feature cells."""
    weights = functional.avg_pool2d(shares, shares.shape[2] // features.shape[2]).flatten(2)
    sure = weights**2
    pooled = sure @ features.flatten(2).transpose(1, 2) / (sure.sum(2, keepdim=True) + 1e-4)
    return pooled, weights.sum(2)


def _outfit_slots(merged: list[str]) -> list[str]:
    """A data set's own garment classes take the places of those of the twelve that it lacks."""
    free = [name for name in OUTFIT_CLASSES if name not in merged]
    return [
        free.pop(0) if number and free and name not in MERGED_INTO else name
        for number, name in enumerate(merged)
    ]
