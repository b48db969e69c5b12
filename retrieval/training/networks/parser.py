"""The parser and its outfit encoder."""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from retrieval.models.config import ModelConfig
from retrieval.parsing.outfit import VECTOR_DIMS
from retrieval.training.networks.backbones import (
    TOWER_WIDTH,
    Pyramid,
    build_backbone,
    conv_block,
    resized,
)
from retrieval.training.networks.embedding import FEATURE_DIMS, OutfitEmbedding
from retrieval.training.paper.fcn import FcnDecoder, FcnEncoder, NoEncoder

_WIDTHS = {32: 160, 16: 160, 8: 64, 4: 32}
_OPINION_WEIGHTS = (0.2, 0.15, 0.65)  # on held-out photos, the heat maps know best


class Prediction(NamedTuple):
    scores: Tensor  # (N, classes, H / 4, W / 4), before the gate
    opinions: Tensor  # (N, opinions, classes): logits, each taught on its own
    logits: Tensor  # (N, classes): the encoder's output
    source: Tensor  # (N, channels, H / 16, W / 16), what `features` is projected from
    features: Tensor  # (N, 128, H / 16, W / 16), how each place looks
    gated: bool = True
    levels: tuple[Tensor, ...] = ()

    @property
    def heat(self) -> Tensor:
        """Gated log probabilities. Adding log g suppresses a class whatever its score's sign."""
        gate = functional.logsigmoid(self.logits)[..., None, None] if self.gated else 0
        return _log_shares(self.scores + gate)


def _log_shares(scores: Tensor) -> Tensor:
    """A log softmax over the classes, spelt out: ONNX Runtime's own is slow along that axis."""
    shifted = scores - scores.amax(1, keepdim=True).detach()
    return shifted - shifted.exp().sum(1, keepdim=True).log()


class PyramidDecoder(nn.Module):
    """From coarse to fine, with the stride-16 scores skipping straight to the output."""

    def __init__(self, channels: dict[int, int], summary_channels: int, classes: int) -> None:
        super().__init__()
        self._strides = sorted(channels, reverse=True)
        widths = [_WIDTHS[stride] for stride in self._strides]
        self.context = nn.Linear(summary_channels, widths[0])
        self.lateral = nn.ModuleList(conv_block(channels[s], _WIDTHS[s]) for s in self._strides)
        self.narrow = nn.ModuleList(map(nn.Conv2d, widths, widths[1:], [1] * len(widths)))
        self.mix = nn.ModuleList(
            nn.Sequential(conv_block(width, width, 3, groups=width), conv_block(width, width))
            for width in widths
        )
        self.coarse_scores = nn.Conv2d(_WIDTHS[16], classes, 1)
        self.fine_scores = nn.Conv2d(_WIDTHS[4], classes, 1)
        self.width = _WIDTHS[16]

    def forward(self, pyramid: Pyramid) -> tuple[Tensor, Tensor]:
        """Class scores at stride 4, and the decoded map at stride 16."""
        above, decoded = self.context(pyramid.summary)[..., None, None], {}
        for place, stride in enumerate(self._strides):
            x = self.lateral[place](pyramid.levels[stride])
            x = x + (resized(self.narrow[place - 1](above), x) if place else above)
            above = decoded[stride] = x + self.mix[place](x)
        fine = self.fine_scores(decoded[4])
        return fine + resized(self.coarse_scores(decoded[16]), fine), decoded[16]


class OutfitEncoder(nn.Module):
    """Which classes the photo shows: three opinions, taught separately and then averaged.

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
        """The opinions, and their weighted mean."""
        shares = _log_shares(functional.avg_pool2d(scores, 2)).exp()
        body = functional.avg_pool2d(1 - shares[:, :1], 2).detach()
        worn = (decoded * body).sum((2, 3)) / (body.sum((2, 3)) + 1)
        peaks = (decoded * body).amax((2, 3)) / 3
        summary = self.dropout(self.standardise(pyramid.summary))
        areas = shares.sum((2, 3)) / ((1 - shares[:, :1]).sum((2, 3)) + 4)
        evidence = torch.cat([(areas + 0.002).log() / 2 + 2, shares.amax((2, 3)) * 3 - 1.5], 1)
        opinions = (
            self.from_hidden(self.hidden(torch.cat([summary / 3, worn, peaks], 1))),
            self.from_summary(summary / 6),
            self.from_heat(evidence),
        )
        mean = sum(w * opinion for w, opinion in zip(_OPINION_WEIGHTS, opinions, strict=True))
        return torch.stack(opinions, 1), cast(Tensor, mean)


class ParserNet(nn.Module):
    def __init__(self, config: ModelConfig, *, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        classes = len(config.labels)
        self.backbone = build_backbone(config.backbone, pretrained=pretrained)
        channels, summary_channels = self.backbone.channels, self.backbone.summary_channels
        self.decoder: PyramidDecoder | FcnDecoder
        self.encoder: OutfitEncoder | FcnEncoder | NoEncoder
        if not config.as_in_paper:
            self.decoder = PyramidDecoder(channels, summary_channels, classes)
            self.encoder = OutfitEncoder(summary_channels, classes)
        else:
            self.decoder = FcnDecoder(config.decoder, channels, classes)
            self.encoder = FcnEncoder(channels[32], classes) if config.gated else NoEncoder()
        source_channels = 2 * TOWER_WIDTH if config.on_tower else 320
        self.describer = (
            nn.Identity() if config.on_tower else conv_block(self.decoder.width, source_channels)
        )
        self.projection = nn.Conv2d(source_channels, FEATURE_DIMS, 1)
        self.embedding = OutfitEmbedding(config.labels)

    def forward(self, *inputs: Tensor) -> Prediction:
        pyramid = self.backbone(*inputs)
        scores, decoded = self.decoder(pyramid)
        opinions, logits = self.encoder(pyramid, decoded, scores)
        # The later two of the tower's tapped layers.
        source = self.describer(
            pyramid.levels[16][:, TOWER_WIDTH:] if self.config.on_tower else decoded
        )
        # The tower's projection is computed after training, not learned.
        unused = self.config.on_tower and self.training
        features = source[:, :FEATURE_DIMS] if unused else self.projection(source)
        return Prediction(
            scores,
            opinions,
            logits,
            source,
            features,
            self.config.gated,
            tuple(pyramid.levels.values()),
        )


# The layers with one output a class.
CLASS_LAYERS = (
    "decoder.coarse_scores", "decoder.fine_scores", "decoder.scores", "encoder.from_",
    "embedding.class_means",
)  # fmt: skip
