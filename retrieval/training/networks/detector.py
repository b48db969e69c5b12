"""The heads that find people, and tell a person from an article alone and from neither."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from retrieval.parsing.forward_pass import Kind
from retrieval.training.networks.layers import conv_block, resized, separable_block

DETECTOR_STRIDE = 8
_WIDTH = 96


class Detections(NamedTuple):
    """As in FCOS (Tian et al., 2019), each cell on a person gives that person's box."""

    logits: Tensor  # (N, 1, H / 8, W / 8): of the box's IoU with a person's
    boxes: Tensor  # (N, 4, H / 8, W / 8): left, top, right and bottom, in shares of the view
    kinds: Tensor  # (N, 3) logits, in the order of `Kind`

    def served(self) -> tuple[Tensor, Tensor]:
        """(N, H / 8, W / 8, 5), each box and then its score; and the kinds' probabilities."""
        people = torch.cat([self.boxes, self.logits.sigmoid()], 1).permute(0, 2, 3, 1)
        return people, self.kinds.softmax(1)


class Detector(nn.Module):
    def __init__(self, widths: dict[int, int], summary_channels: int) -> None:
        super().__init__()
        fine = widths[DETECTOR_STRIDE]
        self.narrow = conv_block(widths[16], _WIDTH)
        # Wide kernels, since a cell on the head must find the feet.
        self.context = nn.ModuleList(separable_block(_WIDTH, 7) for _ in range(2))
        self.from_coarse = nn.Conv2d(_WIDTH, fine, 1)
        self.lateral = conv_block(fine, fine)
        self.mix = separable_block(fine, 3)
        self.cells = nn.Conv2d(fine, 5, 1)
        nn.init.normal_(self.cells.weight, std=0.02)
        self.cells.get_parameter("bias").data = torch.tensor([-2.0, -1.7, -1.0, -1.7, -1.0])
        channels = summary_channels + 2 * _WIDTH
        self.kind = nn.Sequential(
            nn.BatchNorm1d(channels, affine=False),
            nn.Dropout(0.3),
            nn.Linear(channels, 64),
            nn.ReLU(),
            nn.Linear(64, len(Kind)),
        )

    def forward(self, decoded: dict[int, Tensor], summary: Tensor) -> Detections:
        coarse = self.narrow(decoded[16])
        for block in self.context:
            coarse = coarse + block(coarse)
        x = self.lateral(decoded[DETECTOR_STRIDE])
        x = x + resized(self.from_coarse(coarse), x)
        cells = self.cells(x + self.mix(x))
        centres, reach = cell_centres(cells), cells[:, 1:].sigmoid()
        boxes = torch.cat([centres - reach[:, :2], centres + reach[:, 2:]], 1)
        pooled = torch.cat([summary, coarse.mean((2, 3)), coarse.amax((2, 3))], 1)
        return Detections(cells[:, :1], boxes, self.kind(pooled))


def cell_centres(maps: Tensor) -> Tensor:
    """(2, h, w): x and y of each cell, in shares of the map."""
    down, across = ((torch.arange(n, device=maps.device) + 0.5) / n for n in maps.shape[2:])
    return torch.stack(torch.meshgrid(across, down, indexing="xy"))
