"""A way of training: its stages, and for each the network, the losses and the schedule."""

import math
from dataclasses import dataclass, replace
from functools import partial

from retrieval.datasets import Example
from retrieval.models.config import PYRAMID, ModelConfig
from retrieval.training.augmentation.views import ViewMix
from retrieval.training.loop import Schedule
from retrieval.training.losses import Losses, joint_losses
from retrieval.training.networks.backbones import Defaults, backbone_type
from retrieval.training.recipe import DEFAULT_BACKBONE, Recipe

_FEWEST_STEPS = 200  # unless told otherwise: a few dozen photos make too short an epoch


@dataclass(frozen=True)
class Stage:
    name: str
    config: ModelConfig
    losses: Losses
    schedule: Schedule
    encoder_alone: bool = False
    small_steps: int = 0  # the first steps see views of two thirds the size, twice as quickly


class Method:
    """The standard recipe: everything at once, in one stage."""

    backbone, size, decoder = DEFAULT_BACKBONE, (192, 288), PYRAMID
    augments_masks = True

    def check(self, recipe: Recipe) -> None:
        """Refuse settings that this way of training has no place for."""

    def defaults(self, config: ModelConfig) -> Defaults:
        return backbone_type(config.backbone).defaults

    def mix(self, recipe: Recipe, config: ModelConfig) -> ViewMix:
        defaults = self.defaults(config)
        mix = replace(defaults.mix, strong=bool(recipe.teacher) and defaults.distilled)
        return replace(mix, group=defaults.group_share, neighbours=0.2) if config.detects else mix

    def weight(self, example: Example, labels: tuple[str, ...]) -> float:
        """How often a photo is shown in an epoch. True masks are worth the most."""
        if example.lone:
            shown = {labels[n] for n, tag in enumerate(example.shown(len(labels))) if tag == 1}
            # Shoes and hats look least like their worn selves.
            return 0.7 if "shoes" in shown else 0.3 if "hat" in shown else 0.14
        if example.read_mask or example.garment_boxes:
            return 1.6
        return 0.8 if example.empty else 1.0

    def stages(self, recipe: Recipe, config: ModelConfig, epoch: float) -> list[Stage]:
        """`epoch` is how many views make one. The last stage's network is the model."""
        defaults, whole = self.defaults(config), self.schedule(recipe, config, epoch)
        small = 0 if recipe.start_from else math.ceil(defaults.small_share * whole.steps)
        losses = partial(joint_losses, distil=bool(recipe.teacher) and defaults.distilled)
        return [Stage("parser", config, losses, whole, small_steps=small)]

    def schedule(self, recipe: Recipe, config: ModelConfig, epoch: float) -> Schedule:
        defaults = self.defaults(config)
        steps = math.ceil((recipe.epochs or defaults.epochs) * epoch / recipe.batch)
        rate = recipe.rate or (1e-3 if recipe.start_from else defaults.rate)
        steps = steps if recipe.epochs else max(steps, _FEWEST_STEPS)
        return defaults.schedule(steps, rate, recipe.seed)
