"""The stages of each recipe: which network, what it is taught, and for how long."""

import math
from dataclasses import dataclass, replace
from functools import partial

from retrieval.models.config import ModelConfig
from retrieval.training.loop import Schedule
from retrieval.training.losses import Lessons, joint_losses, pixel_losses, tag_losses
from retrieval.training.recipe import PAPER, Recipe

_FEWEST_STEPS = 200  # unless told otherwise: a few dozen photos make too short an epoch


@dataclass(frozen=True)
class Stage:
    name: str
    config: ModelConfig
    lessons: Lessons
    schedule: Schedule
    encoder_alone: bool = False
    small_steps: int = 0  # the first steps see views of two thirds the size, twice as quickly


def plan_stages(recipe: Recipe, config: ModelConfig, epoch: float) -> list[Stage]:
    """`epoch` is how many views make one. The last stage's network is the model."""
    paper = recipe.method == PAPER
    epochs = recipe.epochs or (60 if paper else 3 if config.on_tower else 24)
    steps = math.ceil(epochs * epoch / recipe.batch)
    rate = recipe.rate or (1e-3 if recipe.start_from else 1.5e-3 if config.on_tower else 2e-3)
    whole = Schedule(
        steps=steps if recipe.epochs else max(steps, _FEWEST_STEPS),
        rate=rate,
        # Without batch normalisation, VGG16 bears only small steps.
        backbone_rate=rate * (0.03 if config.backbone.startswith("vgg") else 0.4),
        weight_decay=1.0 if config.on_tower else 0.05,
        seed=recipe.seed,
    )
    if not paper:
        small = 0 if config.on_tower or recipe.start_from else math.ceil(0.6 * whole.steps)
        lessons = partial(joint_losses, distil=recipe.teacher is not None)
        return [Stage("parser", config, lessons, whole, small_steps=small)]

    def part(share: float, pace: float) -> Schedule:
        rates = {"rate": pace * whole.rate, "backbone_rate": pace * whole.backbone_rate}
        return replace(whole, steps=math.ceil(share * whole.steps), checks=2, **rates)  # type: ignore[arg-type]

    def fcn(decoder: str) -> ModelConfig:
        return replace(config, decoder=decoder, gated=False)

    return [
        Stage("1-fcn-32s", fcn("fcn-32s"), pixel_losses, part(0.3, 1)),
        Stage("2-fcn-16s", fcn("fcn-16s"), pixel_losses, part(0.25, 1)),
        Stage("3-fcn-8s", fcn("fcn-8s"), pixel_losses, part(0.2, 0.7)),
        Stage("4-encoder", config, tag_losses, part(0.1, 0.5), encoder_alone=True),
        Stage("5-joint", config, pixel_losses, part(0.15, 0.3)),
    ]
