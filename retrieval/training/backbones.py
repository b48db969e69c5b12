"""What a network stands on: a timm model that learns, or the frozen SigLIP tower."""

import logging
from typing import Any, NamedTuple

import timm
import torch
from torch import Tensor, nn

from retrieval.errors import OutfitError
from retrieval.parsing.config import SIGLIP_BACKBONE

TOWER_GRID, TOWER_WIDTH, TOWER_TAPS = 14, 768, 3


class Pyramid(NamedTuple):
    levels: dict[int, Tensor]  # by stride: (N, channels, H / stride, W / stride)
    summary: Tensor  # (N, summary_channels), the whole picture


class Backbone(nn.Module):
    """Takes `pixels`, (N, H, W, 3) uint8, and on the tower its `tokens` and `summary` too."""

    channels: dict[int, int]
    summary_channels: int


def build_backbone(name: str, *, pretrained: bool) -> Backbone:
    return TowerBackbone() if name == SIGLIP_BACKBONE else TimmBackbone(name, pretrained)


def input_size(
    name: str, wanted: tuple[int, int] | None, usual: tuple[int, int]
) -> tuple[int, int]:
    if name == SIGLIP_BACKBONE:
        if wanted not in (None, (224, 224)):
            raise OutfitError("The SigLIP tower takes 224x224 only. Leave out --size.")
        return 224, 224
    if wanted and any(not 32 <= side <= 2048 or side % 16 for side in wanted):
        raise OutfitError("--size takes multiples of 16 from 32 to 2048, as in 192x288.")
    return wanted or usual


def conv_block(inputs: int, outputs: int, kernel: int = 1, **options: Any) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False, **options)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class TimmBackbone(Backbone):
    mean: Tensor
    gain: Tensor

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the classifier left off
        try:
            self.body: Any = timm.create_model(name, pretrained=pretrained, features_only=True)
        except Exception as error:  # an unknown name, or any of the hub's failures
            raise OutfitError(
                f"The backbone '{name}' could not be loaded ({str(error).splitlines()[0]}). "
                "Name a timm model, and check the connection to huggingface.co."
            ) from error
        info: Any = self.body.feature_info
        self._strides = info.reduction()
        self.channels = {
            s: c for s, c in zip(self._strides, info.channels(), strict=True) if s >= 4
        }
        if not {4, 8, 16, 32} <= set(self.channels):
            raise OutfitError(
                f"The backbone '{name}' has no feature maps at strides 4 to 32. "
                "Choose a convolutional one, such as resnet18."
            )
        self.summary_channels = self.channels[32]
        settings: Any = self.body.pretrained_cfg
        mean, deviation = (torch.tensor(settings[key]) for key in ("mean", "std"))
        self.register_buffer("mean", (255 * mean).view(3, 1, 1), persistent=False)
        self.register_buffer("gain", (1 / (255 * deviation)).view(3, 1, 1), persistent=False)
        self._frozen: list[nn.Module] = []

    def freeze_up_to(self, stride: int) -> None:
        """The early, large maps take most of a CPU's training time and have the least to learn."""
        last = dict(zip(self._strides, self.body.feature_info.module_name(), strict=True))[stride]
        names = [name for name, _ in self.body.named_modules()]
        last = last if last in names else last.replace(".", "_")
        end = max(n for n, name in enumerate(names) if f"{name}.".startswith(f"{last}."))
        self._frozen = list(self.body.modules())[1 : end + 1]
        for module in self._frozen:
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad = False

    def train(self, mode: bool = True) -> "TimmBackbone":
        super().train(mode)
        for module in self._frozen:
            module.training = False
        return self

    def forward(self, pixels: Tensor) -> Pyramid:
        maps = self.body((pixels.permute(0, 3, 1, 2).float() - self.mean) * self.gain)
        levels = {s: level for s, level in zip(self._strides, maps, strict=True) if s >= 4}
        return Pyramid(levels, levels[32].mean((2, 3)))


class TowerBackbone(Backbone):
    """SigLIP's tokens say what is where, 16 pixels at a time; a small stem adds the edges."""

    def __init__(self) -> None:
        super().__init__()
        self.channels = {4: 24, 8: 40, 16: TOWER_TAPS * TOWER_WIDTH}
        self.summary_channels = TOWER_WIDTH
        self.quarter = nn.Sequential(conv_block(3, 24, 5, stride=4), conv_block(24, 24, 3))
        self.eighth = conv_block(24, 40, 3, stride=2)
        self.dropout = nn.Dropout2d(0.35)

    def forward(self, pixels: Tensor, tokens: Tensor, summary: Tensor) -> Pyramid:
        quarter = self.quarter(pixels.permute(0, 3, 1, 2).float() / 64 - 2)
        grid = tokens.float().unflatten(1, (TOWER_GRID, TOWER_GRID)).permute(0, 3, 1, 2)
        levels = {4: quarter, 8: self.eighth(quarter), 16: self.dropout(grid)}
        return Pyramid(levels, nn.functional.normalize(summary.float()))
