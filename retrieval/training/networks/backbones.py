"""What a network stands on: a timm model that learns, or the frozen SigLIP tower."""

import logging
from contextlib import nullcontext
from typing import Any, ClassVar, NamedTuple

import timm
import torch
from torch import Tensor, nn

from retrieval.errors import OutfitError
from retrieval.models.config import SIGLIP_BACKBONE

TOWER_GRID, TOWER_WIDTH, TOWER_TAPS = 14, 768, 3


class Pyramid(NamedTuple):
    levels: dict[int, Tensor]  # by stride: (N, channels, H / stride, W / stride)
    summary: Tensor  # (N, summary_channels), the whole picture


class Backbone(nn.Module):
    """Takes `pixels`, (N, H, W, 3) uint8, and on the tower its `tokens` and `summary` too."""

    channels: dict[int, int]
    summary_channels: int


def build_backbone(name: str, *, pretrained: bool) -> Backbone:
    if name == SIGLIP_BACKBONE:
        return TowerBackbone()
    return (VggBackbone if name.startswith("vgg") else TimmBackbone)(name, pretrained)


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


def resized(maps: Tensor, like: Tensor) -> Tensor:
    return nn.functional.interpolate(maps, like.shape[2:], mode="bilinear")


def conv_block(inputs: int, outputs: int, kernel: int = 1, **options: Any) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False, **options)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class TimmBackbone(Backbone):
    mean: Tensor
    gain: Tensor
    _options: ClassVar[dict[str, Any]] = {"features_only": True}

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the classifier left off
        try:
            self.body: Any = timm.create_model(name, pretrained=pretrained, **self._options)
        except Exception as error:  # an unknown name, or any of the hub's failures
            raise OutfitError(
                f"The backbone '{name}' could not be loaded ({str(error).splitlines()[0]}). "
                "Name a timm model, and check the connection to huggingface.co."
            ) from error
        self._levels = self._find_levels()
        self.channels = {s: width for s, (_, width) in self._levels.items() if s >= 4}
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
        last = self._levels[stride][0]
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
        maps = self._maps((pixels.permute(0, 3, 1, 2).float() - self.mean) * self.gain)
        levels = dict(zip(self._levels, maps, strict=True))
        return Pyramid(levels, levels[32].mean((2, 3)))

    def _find_levels(self) -> dict[int, tuple[str, int]]:
        """By stride, the module that gives the map, and its channels."""
        levels = self.body.feature_info.get_dicts()
        return {level["reduction"]: (level["module"], level["num_chs"]) for level in levels}

    def _maps(self, image: Tensor) -> list[Tensor]:
        return list(self.body(image))


class VggBackbone(TimmBackbone):
    """Fully convolutional, as in the paper: the pooled maps, and fc7 in place of the last."""

    _options: ClassVar[dict[str, Any]] = {"num_classes": 0}

    def _find_levels(self) -> dict[int, tuple[str, int]]:
        levels: dict[int, tuple[str, int]] = {}
        for name, layer in self.body.features.named_children():
            if isinstance(layer, nn.Conv2d):
                width = layer.out_channels
            elif isinstance(layer, nn.MaxPool2d):
                layer.ceil_mode = True
                levels[2 ** (len(levels) + 1)] = (f"features.{name}", width)
        self.body.pre_logits.fc1.padding = (3, 3)
        return levels | {32: ("pre_logits", self.body.pre_logits.fc2.out_channels)}

    def _maps(self, image: Tensor) -> list[Tensor]:
        # Where a CPU has bfloat16, it halves a step. Depthwise backbones only get slower by it.
        halved = self.training and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        with torch.autocast("cpu", torch.bfloat16) if halved else nullcontext():
            return [level.float() for level in self._pooled_and_fc7(image)]

    def _pooled_and_fc7(self, image: Tensor) -> list[Tensor]:
        maps, dense = [], self.body.pre_logits
        for layer in self.body.features:
            image = layer(image)
            if isinstance(layer, nn.MaxPool2d):
                maps.append(image)
        fc6 = _as_product(dense.fc1, image) if self.training else dense.fc1(image)
        return [*maps[:-1], dense.fc2(nn.functional.dropout(fc6.relu(), 0.5, self.training)).relu()]


def _as_product(conv: nn.Conv2d, maps: Tensor) -> Tensor:
    """fc6 as a matrix product, whose gradient a CPU finds many times as quickly."""
    patches = nn.functional.pad(maps, (3, 3, 3, 3)).unfold(2, 7, 1).unfold(3, 7, 1)
    rows, weight = patches.permute(0, 2, 3, 4, 5, 1), conv.weight.permute(0, 2, 3, 1)
    return nn.functional.linear(rows.flatten(3), weight.flatten(1), conv.bias).permute(0, 3, 1, 2)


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
