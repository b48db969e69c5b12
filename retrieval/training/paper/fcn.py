"""The paper's own heads: the fully convolutional scorer, and its outfit encoder."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from retrieval.parsing.outfit import VECTOR_DIMS
from retrieval.training.networks.backbones import Pyramid
from retrieval.training.networks.layers import resized

FCN_STRIDES = {"fcn-32s": (32,), "fcn-16s": (32, 16), "fcn-8s": (32, 16, 8)}
_BANDS = 3


class FcnDecoder(nn.Module):
    """Scores of the coarsest map, enlarged and added to those of each finer one in turn."""

    def __init__(self, name: str, channels: dict[int, int], classes: int) -> None:
        super().__init__()
        self.widths = channels
        self.scores = nn.ModuleDict()
        for stride in FCN_STRIDES[name]:
            layer = self.scores[str(stride)] = nn.Conv2d(channels[stride], classes, 1)
            for parameter in layer.parameters():  # so that a stage begins where the last ended
                nn.init.zeros_(parameter)

    def forward(self, pyramid: Pyramid) -> tuple[Tensor, dict[int, Tensor]]:
        """Class scores at stride 4, and the backbone's map at stride 16."""
        total = None
        for stride, layer in self.scores.items():
            scores = layer(_levelled(pyramid.levels[int(stride)]))
            total = scores if total is None else scores + resized(total, scores)
        assert total is not None
        return resized(total, pyramid.levels[4]), {16: _levelled(pyramid.levels[16])}


class FcnEncoder(nn.Module):
    """The paper's first layer spans the whole map. This one takes the means of three bands."""

    centre: Tensor

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Linear(_BANDS * channels, VECTOR_DIMS), nn.ReLU(), nn.Dropout(0.5)
        )
        self.from_hidden = nn.Linear(VECTOR_DIMS, classes)
        self.register_buffer("centre", torch.zeros(_BANDS * channels))

    @torch.no_grad()
    def start_at(self, frequencies: Tensor) -> None:
        self.from_hidden.bias.copy_(frequencies.nan_to_num(0.5).logit(0.02))

    @torch.no_grad()
    def centre_on(self, pyramids: Iterable[Pyramid]) -> None:
        """Most of fc7 is alike in all photos. Left in, it switches hidden units off for good."""
        self.centre.copy_(torch.cat([_band_means(pyramid) for pyramid in pyramids]).mean(0))

    def forward(self, pyramid: Pyramid, decoded: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        # Where the tags' loss reaches the backbone, the masks get worse.
        logits = self.from_hidden(self.hidden(_band_means(pyramid).detach() - self.centre))
        return logits[:, None], logits

    def presence(self, logits: Tensor, shares: Tensor) -> Tensor:
        """Its loss favours recall, so its outputs are not probabilities."""
        return presence_logits(shares)


class NoEncoder(nn.Module):
    """Before there is an encoder, the heat maps speak for themselves."""

    def start_at(self, frequencies: Tensor) -> None:
        """There is nothing to set."""

    def forward(self, pyramid: Pyramid, decoded: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        logits = presence_logits(scores.softmax(1))
        return logits[:, None], logits

    def presence(self, logits: Tensor, shares: Tensor) -> Tensor:
        return presence_logits(shares)


def presence_logits(shares: Tensor) -> Tensor:
    """From (N, classes, h, w): a class is as likely as on the small patch where it is likeliest."""
    peaks = nn.functional.avg_pool2d(shares, 3, 1).amax((2, 3)).clamp(1e-6, 1 - 1e-6)
    return (peaks / (1 - peaks)).log()


def _band_means(pyramid: Pyramid) -> Tensor:
    top = _levelled(pyramid.levels[32])
    rows = top.shape[2]
    spans = [(n * rows // _BANDS, -(-(n + 1) * rows // _BANDS)) for n in range(_BANDS)]
    return torch.cat([top[:, :, start:end].mean((2, 3)) for start, end in spans], 1)


def _levelled(maps: Tensor) -> Tensor:
    """Maps differ a hundredfold in size between layers and backbones; one rate must suit all."""
    size = maps.square().mean((1, 2, 3), keepdim=True) * (maps.shape[1] / 512)
    return maps / (size + 1e-6).sqrt()
