"""What runs before a model's own graph: nothing, or the frozen SigLIP image encoder."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from retrieval.models.config import SIGLIP_BACKBONE
from retrieval.models.hub import SIGLIP, HubNetwork, siglip_image_graph
from retrieval.models.runtime import Session, open_session

Arrays = dict[str, np.ndarray]
SIGLIP_GRID, SIGLIP_WIDTH, SIGLIP_TAPS = 14, 768, 3


class ServedBackbone:
    """A backbone that is part of the model's graph, so takes the pixels as they are."""

    hub_networks: ClassVar[tuple[HubNetwork, ...]] = ()  # downloaded, not in the model's folder
    slow: ClassVar[bool] = False  # too slow to search a photo for people
    detail: ClassVar[int] = 1  # how much finer than its input a photo is decoded for it
    shapes: ClassVar[dict[str, tuple[int, ...]]] = {}  # of what `inputs` gives beside the pixels

    def __init__(self, device: str = "cpu") -> None:
        self._device = device

    def load(self) -> None:
        """Open any session now, rather than at the first photo."""

    def inputs(self, pixels: np.ndarray) -> Arrays:
        """The graph's inputs for (1, H, W, 3) uint8."""
        return {"pixels": pixels}

    def levels(self, arrays: Arrays) -> tuple[np.ndarray, ...]:
        """From one pass's inputs and outputs: its (C, h, w) feature maps, from fine to coarse."""
        return tuple(value for name, value in arrays.items() if name.startswith("level"))


class FrozenSiglip(ServedBackbone):
    hub_networks = (SIGLIP,)
    slow = True
    detail = 2
    shapes: ClassVar[dict[str, tuple[int, ...]]] = {
        "tokens": (SIGLIP_GRID**2, SIGLIP_TAPS * SIGLIP_WIDTH),
        "summary": (SIGLIP_WIDTH,),
    }

    def load(self) -> None:
        _ = self._session

    def inputs(self, pixels: np.ndarray) -> Arrays:
        tokens, summary = self._session.run(["tokens", "vector"], {"pixels": pixels})
        return {"pixels": pixels, "tokens": tokens, "summary": summary}

    def levels(self, arrays: Arrays) -> tuple[np.ndarray, ...]:
        return (arrays["tokens"].reshape(SIGLIP_GRID, SIGLIP_GRID, -1).transpose(2, 0, 1),)

    @cached_property
    def _session(self) -> Session:
        return open_session(siglip_image_graph(self._device), self._device, singly=True)


def served_backbone(name: str, device: str = "cpu") -> ServedBackbone:
    return (FrozenSiglip if name == SIGLIP_BACKBONE else ServedBackbone)(device)
