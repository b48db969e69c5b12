"""The losses of the paper's stages. docs/paper.md says why the last two differ from the paper's."""

from torch import Tensor
from torch.nn import functional

from retrieval.taxonomy import IGNORE
from retrieval.training.losses import Targets, under_cells
from retrieval.training.networks.parser import Prediction

_TAG_WEIGHT = 8  # against the pixel loss
_PRESENT_WEIGHT = 6  # most classes are rare, and would otherwise never reach a confidence of 0.5


def pixel_losses(prediction: Prediction, targets: Targets) -> dict[str, Tensor]:
    """Cross-entropy, which also reaches the encoder through the gate."""
    masks = under_cells(targets.masks)
    scored = masks != IGNORE
    right = prediction.heat.gather(1, masks * scored)
    return {"mask": -(right * scored).sum() / scored.sum().clamp(min=1)}


def encoder_losses(prediction: Prediction, targets: Targets) -> dict[str, Tensor]:
    """Sigmoid cross-entropy against the set of labels in the mask."""
    logits, known = prediction.logits, ~targets.tags.isnan()
    errors = functional.binary_cross_entropy_with_logits(
        logits,
        targets.tags.nan_to_num(),
        pos_weight=logits.new_tensor(_PRESENT_WEIGHT),
        reduction="none",
    )
    return {"tags": _TAG_WEIGHT * (errors * known).mean()}


def fine_tuning_losses(prediction: Prediction, targets: Targets) -> dict[str, Tensor]:
    """The softmax sees only the ratios of our gates, so the tags must hold up their level."""
    return pixel_losses(prediction, targets) | encoder_losses(prediction, targets)
