"""Teaching a small backbone what SigLIP sees in each view and in each garment.

Masks and tags alone would let it forget prints, cuts and materials, which look vectors need.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from retrieval.models.backbones import SIGLIP_GRID, SIGLIP_WIDTH
from retrieval.models.spaces import PEER_SIDE
from retrieval.taxonomy import IGNORE, NOT_WORN
from retrieval.training.networks.layers import resized
from retrieval.training.networks.siglip import SiglipEncoder

_POOLED_STRIDES, _DENSE_STRIDES = (8, 16, 32), (16, 32)
_FEWEST_PIXELS = 60  # of a garment, in the half-size mask
_WEIGHTS = {"siglip garment": 5, "siglip view": 1.5, "siglip tokens": 2.5}


class SiglipDistillation(nn.Module):
    """Its layers serve only the losses, and are not saved with the model."""

    worn: Tensor

    def __init__(
        self, encoder: SiglipEncoder, channels: dict[int, int], labels: tuple[str, ...]
    ) -> None:
        super().__init__()
        self._encoder = encoder
        width = sum(channels[stride] for stride in _POOLED_STRIDES)
        self.garment, self.view = _vector_head(width), _vector_head(width)
        self.tokens = nn.ModuleList(nn.Conv2d(channels[s], SIGLIP_WIDTH, 1) for s in _DENSE_STRIDES)
        worn = [number > 0 and name not in NOT_WORN for number, name in enumerate(labels)]
        self.register_buffer("worn", torch.tensor(worn + [False] * (IGNORE + 1 - len(worn))), False)

    def forward(
        self, pixels: Tensor, levels: dict[int, Tensor], masks: Tensor
    ) -> dict[str, Tensor]:
        images, garments = pixels.permute(0, 3, 1, 2).float(), one_garment_each(masks, self.worn)
        everything = torch.ones_like(garments)
        crops = torch.cat([crops_around(images, mask) for mask in (everything, garments)])
        tokens, vectors = self._encoder(crops)
        of_view, of_garment = functional.normalize(vectors).chunk(2)
        middle = tokens[: len(images), :, SIGLIP_WIDTH : 2 * SIGLIP_WIDTH].float()
        grid = middle.unflatten(1, (SIGLIP_GRID, SIGLIP_GRID)).permute(0, 3, 1, 2)
        fine, coarse = (f(levels[s]) for f, s in zip(self.tokens, _DENSE_STRIDES, strict=True))
        losses = {
            "siglip garment": _distance(self.garment(_pooled(levels, garments)), of_garment),
            "siglip view": _distance(self.view(_pooled(levels, everything)), of_view),
            "siglip tokens": _distance(fine + resized(coarse, fine), resized(grid, fine)),
        }
        return {name: _WEIGHTS[name] * loss for name, loss in losses.items()}


def one_garment_each(masks: Tensor, worn: Tensor) -> Tensor:
    """(N, 1, h, w): a random garment's mask, larger ones more often; all of a view without any."""
    numbers = masks.flatten(1).long()
    areas = torch.zeros(len(masks), len(worn), device=masks.device)
    areas.scatter_add_(1, numbers, torch.ones_like(numbers, dtype=areas.dtype))
    chances = areas.sqrt() * worn * (areas >= _FEWEST_PIXELS)
    chosen = (chances + 1e-12).multinomial(1)
    picked = (numbers == chosen) | ~chances.any(1, keepdim=True)
    return picked.view_as(masks)[:, None].float()


def crops_around(images: Tensor, masks: Tensor) -> Tensor:
    """Each mask's box with some context, and not far out of shape, at SigLIP's size."""
    (left, right), (top, bottom) = _extent(masks.amax(2)[:, 0]), _extent(masks.amax(3)[:, 0])
    aspect = images.shape[3] / images.shape[2]
    across = 0.575 * torch.maximum(right - left, 0.75 * (bottom - top) / aspect)
    down = 0.575 * torch.maximum(bottom - top, 0.75 * (right - left) * aspect)
    placing = images.new_zeros(len(images), 2, 3)
    for axis, (middle, reach) in enumerate(
        (((left + right) / 2, across), ((top + bottom) / 2, down))
    ):
        start, end = (middle - reach).clamp(min=0), (middle + reach).clamp(max=1)
        placing[:, axis, axis], placing[:, axis, 2] = end - start, start + end - 1
    grid = functional.affine_grid(placing, [len(images), 3, PEER_SIDE, PEER_SIDE], False)
    return functional.grid_sample(images, grid, "bilinear", "border", False)


def _extent(profiles: Tensor) -> tuple[Tensor, Tensor]:
    """Where each row's ones begin and end, as shares of its length."""
    length = profiles.shape[1]
    return profiles.argmax(1) / length, 1 - profiles.flip(1).argmax(1) / length


def _vector_head(inputs: int) -> nn.Module:
    """Shallow, so that the backbone does the work."""
    return nn.Sequential(
        nn.BatchNorm1d(inputs), nn.Linear(inputs, 768), nn.GELU(), nn.Linear(768, SIGLIP_WIDTH)
    )


def _pooled(levels: dict[int, Tensor], masks: Tensor) -> Tensor:
    means = []
    for level in (levels[stride] for stride in _POOLED_STRIDES):
        weights = functional.interpolate(masks, level.shape[2:], mode="area") ** 2 + 1e-9
        means.append((level * weights).sum((2, 3)) / weights.sum((2, 3)))
    return torch.cat(means, 1)


def _distance(ours: Tensor, theirs: Tensor) -> Tensor:
    """By the cosine, with the batch's mean taken off theirs: it is most of every SigLIP vector."""
    return 1 - functional.cosine_similarity(ours, theirs - theirs.mean(0)).mean()
