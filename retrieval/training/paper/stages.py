"""The paper's recipe: FCN-32s, 16s and 8s, then the outfit encoder alone, then all together."""

import math
from dataclasses import replace

from retrieval.datasets import Example
from retrieval.errors import OutfitError
from retrieval.models.config import SIGLIP_BACKBONE, ModelConfig
from retrieval.training.augmentation.views import ViewMix
from retrieval.training.networks.backbones import Defaults
from retrieval.training.paper.losses import encoder_losses, fine_tuning_losses, pixel_losses
from retrieval.training.recipe import Recipe
from retrieval.training.stages import Method, Stage


class PaperMethod(Method):
    backbone, size, decoder = "vgg16.tv_in1k", (400, 608), "fcn-8s"
    augments_masks = False

    def check(self, recipe: Recipe) -> None:
        uses_others = recipe.start_from or recipe.teacher or recipe.detector or recipe.nothing
        if uses_others or recipe.distil_siglip or recipe.backbone == SIGLIP_BACKBONE:
            raise OutfitError(
                "The paper's recipe starts from a timm backbone, with no teacher. "
                "Leave out --from, --teacher, --distil-siglip, --detector, --nothing "
                "and --backbone siglip."
            )

    def defaults(self, config: ModelConfig) -> Defaults:
        mix = ViewMix(0.04, 0.06, 0, 0.01, recolor=0.5)
        return replace(super().defaults(config), epochs=60, calibration_photos=150, mix=mix)

    def weight(self, example: Example, labels: tuple[str, ...]) -> float:
        return 1

    def stages(self, recipe: Recipe, config: ModelConfig, epoch: float) -> list[Stage]:
        whole = self.schedule(recipe, config, epoch)

        def stage(name: str, decoder: str | None, share: float, pace: float) -> Stage:
            """With a `decoder`, it is a stage before the encoder is added."""
            schedule = replace(
                whole, steps=math.ceil(share * whole.steps), checks=2, rate=pace * whole.rate,
                backbone_rate=pace * whole.backbone_rate,
            )  # fmt: skip
            network = replace(config, decoder=decoder, gated=False) if decoder else config
            return Stage(name, network, pixel_losses, schedule)

        return [
            stage("1-fcn-32s", "fcn-32s", 0.3, 1),
            stage("2-fcn-16s", "fcn-16s", 0.25, 1),
            stage("3-fcn-8s", "fcn-8s", 0.2, 0.7),
            replace(stage("4-encoder", None, 0.4, 1), losses=encoder_losses, encoder_alone=True),
            replace(stage("5-joint", None, 0.15, 0.3), losses=fine_tuning_losses),
        ]
