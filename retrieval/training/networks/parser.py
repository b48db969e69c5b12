"""The parser: a backbone, a decoder, the outfit encoder and the person detector."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from retrieval.models.config import PYRAMID, ModelConfig
from retrieval.training.networks.backbones import Backbone, build_backbone
from retrieval.training.networks.detector import Detections, Detector
from retrieval.training.networks.embedding import FEATURE_DIMS, OutfitEmbedding
from retrieval.training.networks.heads import OutfitEncoder, PyramidDecoder
from retrieval.training.networks.layers import conv_block, log_softmax
from retrieval.training.paper.fcn import FcnDecoder, FcnEncoder, NoEncoder

# The layers with one output a class.
CLASS_LAYERS = (
    "decoder.coarse_scores", "decoder.fine_scores", "decoder.scores", "encoder.from_",
    "embedding.class_means",
)  # fmt: skip
_DESCRIBER_WIDTH = 320


class Prediction(NamedTuple):
    scores: Tensor  # (N, classes, H / 4, W / 4), before the gate
    head_logits: Tensor  # (N, heads, classes): those of the encoder's heads, each trained alone
    logits: Tensor  # (N, classes): the encoder's output
    source: Tensor  # (N, channels, H / 16, W / 16), what `features` is projected from
    features: Tensor  # (N, 128, H / 16, W / 16), how each place looks
    gated: bool = True
    levels: dict[int, Tensor] = {}  # noqa: RUF012 (never changed); the backbone's, by stride
    detections: Detections | None = None

    @property
    def heat(self) -> Tensor:
        """Gated log probabilities. Adding log g suppresses a class whatever its score's sign."""
        gate = functional.logsigmoid(self.logits)[..., None, None] if self.gated else 0
        return log_softmax(self.scores + gate)


class ParserNet(nn.Module):
    def __init__(self, config: ModelConfig, *, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        self.backbone = backbone = build_backbone(config.backbone, pretrained=pretrained)
        self.decoder, self.encoder = _decoder_and_encoder(config, backbone)
        widths, fixed = self.decoder.widths, backbone.fixed_feature_channels
        self.describer = nn.Identity() if fixed else conv_block(widths[16], _DESCRIBER_WIDTH)
        self.projection = nn.Conv2d(fixed or _DESCRIBER_WIDTH, FEATURE_DIMS, 1)
        self.embedding = OutfitEmbedding(config.labels)
        self.detector = Detector(widths, backbone.summary_channels) if config.detects else None

    def forward(self, *inputs: Tensor) -> Prediction:
        pyramid = self.backbone(*inputs)
        scores, decoded = self.decoder(pyramid)
        head_logits, logits = self.encoder(pyramid, decoded[16], scores)
        fixed = self.backbone.fixed_features(pyramid)
        source = self.describer(decoded[16]) if fixed is None else fixed
        # The projection of fixed features is computed after training, not learned.
        unused = fixed is not None and self.training
        features = source[:, :FEATURE_DIMS] if unused else self.projection(source)
        detections = self.detector(decoded, pyramid.summary) if self.detector else None
        gated, levels = self.config.gated, pyramid.levels
        return Prediction(scores, head_logits, logits, source, features, gated, levels, detections)


def _decoder_and_encoder(
    config: ModelConfig, backbone: Backbone
) -> tuple[PyramidDecoder | FcnDecoder, OutfitEncoder | FcnEncoder | NoEncoder]:
    channels, summary, classes = backbone.channels, backbone.summary_channels, len(config.labels)
    if config.decoder == PYRAMID:
        return PyramidDecoder(channels, summary, classes), OutfitEncoder(summary, classes)
    decoder = FcnDecoder(config.decoder, channels, classes)
    return decoder, FcnEncoder(channels[32], classes) if config.gated else NoEncoder()
