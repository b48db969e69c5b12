"""The parser's losses."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from retrieval.taxonomy import IGNORE
from retrieval.training.detection_losses import detection_losses
from retrieval.training.networks.parser import Prediction

_TEMPERATURE = 2


class Targets(NamedTuple):
    masks: Tensor  # (N, H / 2, W / 2) uint8
    tags: Tensor  # (N, classes), NaN where unknown
    people: Tensor  # (N, H / 2, W / 2) uint8: who is where
    kinds: Tensor  # (N, 1)
    placing: Tensor  # (N, 2, 3): affine, from the view to a teacher's maps; both span -1 to 1
    features: Tensor | None = None  # (N, 128, h, w): the teacher's, zero where it gave none
    scores: Tensor | None = None  # (N, classes, 2h, 2w): its heat maps before the gate


Losses = Callable[[Prediction, Targets], dict[str, Tensor]]


def tag_losses(prediction: Prediction, targets: Targets) -> dict[str, Tensor]:
    return {"tags": 8 * tag_loss(prediction, targets.tags)}


def joint_losses(prediction: Prediction, targets: Targets, *, distil: bool) -> dict[str, Tensor]:
    masks = under_cells(targets.masks)
    # The gate learns from the tags alone: the pixel loss would make it overconfident.
    heat = prediction._replace(logits=prediction.logits.detach()).heat
    losses = {"mask": _mask_loss(heat, masks)} | tag_losses(prediction, targets)
    if (unmasked := (masks == IGNORE).flatten(1).all(1)).any():
        stray = _stray_class_loss(prediction.scores[unmasked], targets.tags[unmasked])
        losses["mask"] = losses["mask"] + stray * unmasked.float().mean()
    if prediction.detections:
        losses |= detection_losses(prediction.detections, targets.people, targets.kinds)
    if distil:
        losses["features"] = 3 * _feature_loss(prediction.features, targets, masks)
        losses["soft labels"] = 6 * _soft_label_loss(prediction.scores, targets, masks)
    return losses


def tag_loss(prediction: Prediction, tags: Tensor) -> Tensor:
    logits, known = prediction.head_logits, ~tags.isnan()[:, None]
    wanted = tags.nan_to_num()[:, None].expand_as(logits)
    errors = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    return (errors * known).mean()


def under_cells(masks: Tensor) -> Tensor:
    """Each heat cell answers for the four mask pixels under it."""
    return functional.pixel_unshuffle(masks[:, None], 2).long()


def _mask_loss(heat: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy, plus a soft outfit IoU."""
    scored = masks != IGNORE
    worn = scored & (masks > 0)
    right = heat.gather(1, masks * scored)
    weights = scored * 0.6 + worn * 0.9
    entropy = -(right * weights).sum() / weights.sum().clamp(min=1)
    shared = (right.exp() * worn).sum((1, 2, 3))
    union = (((1 - heat[:, :1].exp()) + worn) * scored).sum((1, 2, 3)) - shared
    present = worn.flatten(1).any(1)
    return entropy + ((1 - shared / (union + 1)) * present).sum() / present.sum().clamp(min=1)


def _stray_class_loss(scores: Tensor, tags: Tensor) -> Tensor:
    """Without a mask, all that is known is that no pixel has a class the tags rule out."""
    allowed = scores.softmax(1) * (tags != 0)[..., None, None]
    return -(allowed.sum(1) + 1e-4).log().mean()


def _feature_loss(features: Tensor, targets: Targets, masks: Tensor) -> Tensor:
    """The distance to the teacher's features, place by place and pooled."""
    wanted, weights = _in_view(targets.features, features, targets.placing, masks)
    errors = features - wanted
    by_place = (errors.square().mean(1, keepdim=True) * weights).sum()
    pooled = (errors * weights).sum((2, 3)).square().mean(1).sum()
    return (by_place + 2 * pooled) / len(features)


def _soft_label_loss(scores: Tensor, targets: Targets, masks: Tensor) -> Tensor:
    """What else the teacher thinks a place on the person could be, which no mask says."""
    scores = functional.avg_pool2d(scores, 2)
    wanted, weights = _in_view(targets.scores, scores, targets.placing, masks)
    ours, theirs = ((maps[:, 1:] / _TEMPERATURE).log_softmax(1) for maps in (scores, wanted))
    divergence = functional.kl_div(ours, theirs, reduction="none", log_target=True)
    return (divergence * weights).sum() / len(scores)


def _in_view(
    maps: Tensor | None, like: Tensor, placing: Tensor, masks: Tensor
) -> tuple[Tensor, Tensor]:
    """A teacher's maps, moved to where the view shows them, and weights for the person alone."""
    maps = torch.zeros_like(like) if maps is None else maps.float()
    grid = functional.affine_grid(placing, list(like.shape), False)
    wanted = functional.grid_sample(maps, grid, "bilinear", "border", False).expand_as(like)
    body = ((masks > 0) & (masks != IGNORE)).float().mean(1, keepdim=True)
    step = body.shape[2] // like.shape[2]
    known = maps.flatten(1).any(1).view(-1, 1, 1, 1) * (grid.abs().amax(-1) < 1)[:, None]
    weights = functional.avg_pool2d(body, step) * known
    # Each photo counts alike, however much of the view its person fills.
    return wanted, weights / (weights.sum((2, 3), keepdim=True) + 64 / step**2)
