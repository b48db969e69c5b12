"""The parser and its outfit encoder."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from retrieval.parsing.config import ModelConfig
from retrieval.parsing.outfit import VECTOR_DIMS
from retrieval.training.backbones import TOWER_WIDTH, Pyramid, build_backbone, conv_block
from retrieval.training.embedding import FEATURE_DIMS, OutfitEmbedding

_WIDTHS = {32: 160, 16: 160, 8: 64, 4: 32}
_OPINION_WEIGHTS = (0.2, 0.15, 0.65)  # on held-out photos, the heat maps know best


class Prediction(NamedTuple):
    scores: Tensor  # (N, classes, H / 4, W / 4), before the gate
    opinions: Tensor  # (N, 3, classes): logits whose weighted mean is the encoder's output
    source: Tensor  # (N, channels, H / 16, W / 16), what `features` is projected from
    features: Tensor  # (N, 128, H / 16, W / 16), how each place looks

    @property
    def logits(self) -> Tensor:
        # Not a matrix product: ONNX Runtime fuses a transpose times a vector wrongly.
        return (self.opinions * self.opinions.new_tensor(_OPINION_WEIGHTS)[:, None]).sum(1)

    @property
    def heat(self) -> Tensor:
        """Gated log probabilities. Adding log g suppresses a class whatever its score's sign."""
        return (self.scores + functional.logsigmoid(self.logits)[..., None, None]).log_softmax(1)


def resized(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[2:], mode="bilinear")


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

    def forward(self, summary: Tensor, decoded: Tensor, scores: Tensor) -> Tensor:
        shares = functional.avg_pool2d(scores, 2).softmax(1)
        body = functional.avg_pool2d(1 - shares[:, :1], 2).detach()
        worn = (decoded * body).sum((2, 3)) / (body.sum((2, 3)) + 1)
        peaks = (decoded * body).amax((2, 3)) / 3
        summary = self.dropout(self.standardise(summary))
        areas = shares.sum((2, 3)) / ((1 - shares[:, :1]).sum((2, 3)) + 4)
        evidence = torch.cat([(areas + 0.002).log() / 2 + 2, shares.amax((2, 3)) * 3 - 1.5], 1)
        opinions = (
            self.from_hidden(self.hidden(torch.cat([summary / 3, worn, peaks], 1))),
            self.from_summary(summary / 6),
            self.from_heat(evidence),
        )
        return torch.stack(opinions, 1)


class ParserNet(nn.Module):
    def __init__(self, config: ModelConfig, *, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        classes = len(config.labels)
        self.backbone = build_backbone(config.backbone, pretrained=pretrained)
        summary_channels = self.backbone.summary_channels
        self.decoder = PyramidDecoder(self.backbone.channels, summary_channels, classes)
        self.encoder = OutfitEncoder(summary_channels, classes)
        source_channels = 2 * TOWER_WIDTH if config.on_tower else 2 * _WIDTHS[16]
        self.describer = nn.Identity() if config.on_tower else conv_block(_WIDTHS[16], 320)
        self.projection = nn.Conv2d(source_channels, FEATURE_DIMS, 1)
        self.embedding = OutfitEmbedding(config.labels)

    def forward(self, *inputs: Tensor) -> Prediction:
        pyramid = self.backbone(*inputs)
        scores, decoded = self.decoder(pyramid)
        opinions = self.encoder(pyramid.summary, decoded, scores)
        if not self.config.on_tower:
            source = self.describer(decoded)
            return Prediction(scores, opinions, source, self.projection(source))
        source = pyramid.levels[16][:, TOWER_WIDTH:]  # the later two of the tapped layers
        # The tower's projection is computed after training, not learned.
        features = source[:, :FEATURE_DIMS] if self.training else self.projection(source)
        return Prediction(scores, opinions, source, features)

    def class_layers(self) -> list[str]:
        """The layers with one output a class."""
        decoder = ["decoder.coarse_scores", "decoder.fine_scores"]
        return [*decoder, *(f"encoder.from_{part}" for part in ("hidden", "summary", "heat"))]
