"""Backbones behind one interface: a timm model that learns, or the frozen SigLIP encoder."""

import logging
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import timm
import torch
from torch import Tensor, nn

from retrieval.errors import OutfitError
from retrieval.models.backbones import SIGLIP_GRID, SIGLIP_TAPS, SIGLIP_WIDTH
from retrieval.models.config import SIGLIP_BACKBONE
from retrieval.training.augmentation.views import ViewMix
from retrieval.training.loop import Schedule
from retrieval.training.networks.layers import PrepaddedConv, conv_block


class Pyramid(NamedTuple):
    levels: dict[int, Tensor]  # by stride: (N, channels, H / stride, W / stride)
    summary: Tensor  # (N, summary_channels), the whole picture


@dataclass(frozen=True)
class Defaults:
    """The training settings that suit a kind of backbone."""

    epochs: float = 24
    rate: float = 2e-3
    backbone_pace: float = 0.4  # its rate, as a share of the heads'
    weight_decay: float = 0.05
    frame_aspect: float = 0.62
    small_share: float = 0.6  # of a run from scratch, on small views
    photo_height: int | None = None  # as kept in memory; twice the input's if None
    calibration_photos: int = 1200
    group_share: float = 0.2  # of the views of people, when it learns to detect them
    distilled: bool = True  # whether a teacher gives it features and soft labels, beside masks
    mix: ViewMix = ViewMix(props=True)  # noqa: RUF009 (frozen)

    def schedule(self, steps: int, rate: float, seed: int) -> Schedule:
        return Schedule(steps, rate, rate * self.backbone_pace, self.weight_decay, seed)


class Backbone(nn.Module):
    """Takes the inputs that its `ServedBackbone` gives, the pixels first, and gives a `Pyramid`."""

    defaults: ClassVar[Defaults] = Defaults()
    channels: dict[int, int]  # of the levels at stride 4 and above
    summary_channels: int
    served_strides: tuple[int, ...] = ()  # the levels that the exported graph also gives
    fixed_feature_channels = 0  # if it gives `fixed_features`

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()

    @classmethod
    def input_size(cls, wanted: tuple[int, int] | None, usual: tuple[int, int]) -> tuple[int, int]:
        if wanted and any(not 32 <= side <= 2048 or side % 16 for side in wanted):
            raise OutfitError("--size takes multiples of 16 from 32 to 2048, as in 192x288.")
        return wanted or usual

    def freeze_early_layers(self, *, fine_tuning: bool = False) -> None:
        """Their large maps take most of a CPU's training time, and have the least to learn."""

    def fixed_features(self, pyramid: Pyramid) -> Tensor | None:
        """A stride-16 map that describes each place with no training, if it has one."""
        return None


def backbone_type(name: str) -> type[Backbone]:
    if name == SIGLIP_BACKBONE:
        return SiglipBackbone
    return VggBackbone if name.startswith("vgg") else TimmBackbone


def build_backbone(name: str, *, pretrained: bool) -> Backbone:
    return backbone_type(name)(name, pretrained)


class TimmBackbone(Backbone):
    mean: Tensor
    gain: Tensor
    _options: ClassVar[dict[str, Any]] = {"features_only": True}
    _frozen_stride = 4

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__(name, pretrained)
        logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the classifier left off
        try:
            self.body: Any = timm.create_model(name, pretrained=pretrained, **self._options)
        except Exception as error:  # an unknown name, or any of the hub's failures
            raise OutfitError(
                f"The backbone '{name}' could not be loaded ({str(error).splitlines()[0]}). "
                "Name a timm model, and check the connection to huggingface.co."
            ) from error
        self._levels = self._find_levels()
        self.served_strides = tuple(self._levels)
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
        for module in self.body.modules():
            if type(module) is nn.Conv2d and module.groups > 1:
                module.__class__ = PrepaddedConv

    def freeze_early_layers(self, *, fine_tuning: bool = False) -> None:
        last = self._levels[8 if fine_tuning else self._frozen_stride][0]
        names = [name for name, _ in self.body.named_modules()]
        last = last if last in names else last.replace(".", "_")
        end = max(n for n, name in enumerate(names) if f"{name}.".startswith(f"{last}."))
        self._frozen = list(self.body.modules())[1 : end + 1]
        for module in self._frozen:
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad = False

    def train(self, mode: bool = True) -> TimmBackbone:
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
    _frozen_stride = 8
    defaults = replace(Backbone.defaults, backbone_pace=0.03)  # it has no batch normalisation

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
        halves = image.is_cuda or (image.is_cpu and torch.cpu.get_capabilities().get("avx512_bf16"))
        halved = halves and not torch.compiler.is_exporting()
        with torch.autocast(image.device.type, torch.bfloat16) if halved else nullcontext():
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


class SiglipBackbone(Backbone):
    """SigLIP's tokens say what is where, 16 pixels at a time; a small stem adds the edges."""

    defaults = Defaults(
        epochs=3,
        rate=1.5e-3,
        weight_decay=1.0,
        frame_aspect=0.42,
        small_share=0,
        photo_height=832,
        calibration_photos=600,
        group_share=0.07,
        distilled=False,
        mix=ViewMix(0.13, 0.03, 0.09, 0.01, recolor=0.3, props=True),
    )
    fixed_feature_channels = 2 * SIGLIP_WIDTH

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__(name, pretrained)
        self.channels = {4: 24, 8: 40, 16: SIGLIP_TAPS * SIGLIP_WIDTH}
        self.summary_channels = SIGLIP_WIDTH
        self.quarter = nn.Sequential(conv_block(3, 24, 5, stride=4), conv_block(24, 24, 3))
        self.eighth = conv_block(24, 40, 3, stride=2)
        self.dropout = nn.Dropout2d(0.35)

    def forward(self, pixels: Tensor, tokens: Tensor, summary: Tensor) -> Pyramid:
        quarter = self.quarter(pixels.permute(0, 3, 1, 2).float() / 64 - 2)
        grid = tokens.float().unflatten(1, (SIGLIP_GRID, SIGLIP_GRID)).permute(0, 3, 1, 2)
        levels = {4: quarter, 8: self.eighth(quarter), 16: self.dropout(grid)}
        return Pyramid(levels, nn.functional.normalize(summary.float()))

    @classmethod
    def input_size(cls, wanted: tuple[int, int] | None, usual: tuple[int, int]) -> tuple[int, int]:
        if wanted not in (None, (224, 224)):
            raise OutfitError("SigLIP takes 224x224 only. Leave out --size.")
        return 224, 224

    def fixed_features(self, pyramid: Pyramid) -> Tensor:
        return pyramid.levels[16][:, SIGLIP_WIDTH:]  # the later two of the tapped layers
