"""The person detector's losses: quality focal loss and GIoU, as in GFL (Li et al., 2020)."""

import torch
from torch import Tensor
from torch.nn import functional

from retrieval.taxonomy import IGNORE
from retrieval.training.augmentation.scene import IN_BOX
from retrieval.training.networks.detector import Detections, cell_centres

_USUAL_CELLS = 40  # of one person
_FEWEST_PIXELS = 12  # in the half-size map; less is a sliver that nobody would label


def detection_losses(detections: Detections, people: Tensor, kinds: Tensor) -> dict[str, Tensor]:
    """`people` is the (N, H / 2, W / 2) map of who is where, and `kinds` is (N, 1)."""
    wanted, on_body, in_box, cells = _cell_targets(people.long(), detections.logits)
    iou, giou = _overlaps(detections.boxes, wanted)
    # A small person counts for more, cell by cell, so that large ones do not drown them out.
    emphasis = (_USUAL_CELLS / cells.clamp(min=1)).sqrt().clamp(0.4, 3)
    weights = (on_body + 0.15 * in_box) * emphasis**2
    box_loss = ((1 - giou) * weights).sum() / weights.sum().clamp(min=1)
    logits, quality = detections.logits[:, 0], iou.detach() * on_body
    entropy = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    focal = entropy * (logits.sigmoid() - quality).square()
    scored = on_body * emphasis + (cells == 0)
    return {
        "boxes": 3 * box_loss,
        "people": 5 * (focal * scored).sum() / (_USUAL_CELLS * len(logits)),
        "kind": 0.7 * functional.cross_entropy(detections.kinds, kinds[:, 0], label_smoothing=0.01),
    }


def _cell_targets(people: Tensor, like: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For each cell: its person's box, (N, 4, h, w); whether it is on their body; whether only in
    their box; and how many cells their body has, which is 0 for nobody and -1 if ignored."""
    count, height, width = people.shape
    owners = (people % IN_BOX).flatten(1)
    centres = cell_centres(people[:, None]).flatten(1)[:, None].expand(-1, count, -1)
    table = centres.new_zeros(count, IN_BOX)
    margins = (0.5 / width, 0.5 / height)
    edges = [
        table.scatter_reduce(1, owners, values, extreme, include_self=False) + side * margin
        for extreme, side in (("amin", -1), ("amax", 1))
        for values, margin in zip(centres, margins, strict=True)
    ]
    pixels = table.scatter_add(1, owners, torch.ones_like(centres[0]))
    step = height // like.shape[2]
    seen = people[:, step // 2 :: step, step // 2 :: step].flatten(1)
    who = seen % IN_BOX
    counted = (who > 0) & (seen != IGNORE) & (pixels.gather(1, who) >= _FEWEST_PIXELS)
    on_body, in_box = counted & (seen < IN_BOX), counted & (seen > IN_BOX)
    cells = table.scatter_add(1, who, on_body.float()).gather(1, who).clamp(min=1)
    cells = torch.where(counted, cells, -(seen > 0).float())
    boxes = torch.stack([edge.gather(1, who) for edge in edges], 1)
    shape = like.shape[2:]
    return (
        boxes.unflatten(2, shape), on_body.unflatten(1, shape), in_box.unflatten(1, shape),
        cells.unflatten(1, shape),
    )  # fmt: skip


def _overlaps(ours: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
    """The IoU and the generalised IoU of boxes along the second axis."""
    inner, outer = torch.minimum(ours, theirs), torch.maximum(ours, theirs)
    shared = (inner[:, 2:] - outer[:, :2]).clamp(min=0).prod(1)
    hull = (outer[:, 2:] - inner[:, :2]).prod(1) + 1e-6
    union = sum((boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (ours, theirs)) - shared + 1e-6
    return shared / union, shared / union - (hull - union) / hull
