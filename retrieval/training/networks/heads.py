"""The standard parser's decoder and outfit encoder."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from retrieval.parsing.outfit import VECTOR_DIMS
from retrieval.training.networks.backbones import Pyramid
from retrieval.training.networks.layers import conv_block, log_softmax, resized, separable_block

_WIDTHS = {32: 160, 16: 160, 8: 64, 4: 32}
_HEAD_WEIGHTS = (0.2, 0.15, 0.65)  # on held-out photos, the head on the heat maps does best


class PyramidDecoder(nn.Module):
    """From coarse to fine, with the stride-16 scores skipping straight to the output."""

    def __init__(self, channels: dict[int, int], summary_channels: int, classes: int) -> None:
        super().__init__()
        self._strides = sorted(channels, reverse=True)
        widths = [_WIDTHS[stride] for stride in self._strides]
        self.context = nn.Linear(summary_channels, widths[0])
        self.lateral = nn.ModuleList(conv_block(channels[s], _WIDTHS[s]) for s in self._strides)
        self.narrow = nn.ModuleList(map(nn.Conv2d, widths, widths[1:], [1] * len(widths)))
        self.mix = nn.ModuleList(separable_block(width, 3) for width in widths)
        self.coarse_scores = nn.Conv2d(_WIDTHS[16], classes, 1)
        self.fine_scores = nn.Conv2d(_WIDTHS[4], classes, 1)
        self.widths = _WIDTHS

    def forward(self, pyramid: Pyramid) -> tuple[Tensor, dict[int, Tensor]]:
        """Class scores at stride 4, and the decoded maps by stride."""
        above, decoded = self.context(pyramid.summary)[..., None, None], {}
        for place, stride in enumerate(self._strides):
            x = self.lateral[place](pyramid.levels[stride])
            x = x + (resized(self.narrow[place - 1](above), x) if place else above)
            above = decoded[stride] = x + self.mix[place](x)
        fine = self.fine_scores(decoded[4])
        return fine + resized(self.coarse_scores(decoded[16]), fine), decoded


class OutfitEncoder(nn.Module):
    """Which classes the photo shows: three heads, trained separately and then averaged.

    One is the paper's 256-wide layer, one is linear in the backbone's summary, and one reads
    the heat maps. They err differently, which counts for much with so few labelled photos.
    """

    def __init__(self, summary_channels: int, classes: int) -> None:
        super().__init__()
        self.standardise = nn.BatchNorm1d(summary_channels, affine=False)
        self.dropout = nn.Dropout(0.3)
        self.hidden = nn.Sequential(
            nn.Linear(summary_channels + 2 * _WIDTHS[16], VECTOR_DIMS), nn.ReLU(), nn.Dropout(0.5)
        )
        self.from_hidden = nn.Linear(VECTOR_DIMS, classes)
        self.from_summary = nn.Linear(summary_channels, classes)
        self.from_heat = nn.Linear(2 * classes, classes)
        nn.init.zeros_(self.from_summary.weight)
        with torch.no_grad():
            self.from_heat.weight.copy_(torch.eye(classes).repeat(1, 2))

    @torch.no_grad()
    def start_at(self, frequencies: Tensor) -> None:
        """Begin from how common each class is, which a short run would not have time to learn."""
        for layer in (self.from_hidden, self.from_summary):
            layer.bias.copy_(frequencies.nan_to_num(0.5).logit(0.02))

    def forward(self, pyramid: Pyramid, decoded: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Each head's logits, and their weighted mean."""
        shares = log_softmax(functional.avg_pool2d(scores, 2)).exp()
        body = functional.avg_pool2d(1 - shares[:, :1], 2).detach()
        worn = (decoded * body).sum((2, 3)) / (body.sum((2, 3)) + 1)
        peaks = (decoded * body).amax((2, 3)) / 3
        summary = self.dropout(self.standardise(pyramid.summary))
        areas = shares.sum((2, 3)) / ((1 - shares[:, :1]).sum((2, 3)) + 4)
        evidence = torch.cat([(areas + 0.002).log() / 2 + 2, shares.amax((2, 3)) * 3 - 1.5], 1)
        heads = (
            self.from_hidden(self.hidden(torch.cat([summary / 3, worn, peaks], 1))),
            self.from_summary(summary / 6),
            self.from_heat(evidence),
        )
        mean = sum(w * head for w, head in zip(_HEAD_WEIGHTS, heads, strict=True))
        return torch.stack(heads, 1), cast(Tensor, mean)

    def presence(self, logits: Tensor, shares: Tensor) -> Tensor:
        """The logits of how likely each class is."""
        return logits
