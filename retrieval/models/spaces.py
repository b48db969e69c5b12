"""Spaces: embeddings of whole photos, behind one interface for the index and for comparisons."""

from functools import cached_property
from typing import Protocol

import numpy as np
from PIL import Image

from retrieval.errors import OutfitError
from retrieval.models.hub import SIGLIP, VGG16, HubNetwork
from retrieval.models.runtime import Session, open_session
from retrieval.photos.reader import Picture

OUTFIT_SPACE = "outfit"
HUB_SPACES: dict[str, tuple[HubNetwork, int]] = {"vgg-fc7": (VGG16, 4096), "siglip": (SIGLIP, 768)}
PEER_SIDE = 224


class Space(Protocol):
    @property
    def short_side(self) -> int:
        """How small a photo may be decoded."""

    def embed(self, pictures: list[Picture]) -> np.ndarray:
        """(N, D) float32 at unit length."""


def unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)


def squares(pictures: list[Picture], side: int = PEER_SIDE) -> np.ndarray:
    """Whole photos, stretched with no crop: (N, side, side, 3) uint8."""
    resized = (p.image.resize((side, side), Image.Resampling.BICUBIC) for p in pictures)
    return np.stack([np.asarray(image) for image in resized])


def checked_space(name: str) -> str:
    if name.lower() not in (OUTFIT_SPACE, *HUB_SPACES):
        raise OutfitError(f"There is no space '{name}'. Use outfit, {' or '.join(HUB_SPACES)}.")
    return name.lower()


class HubSpace:
    """`vgg-fc7` or `siglip`, in float32 on ONNX Runtime."""

    short_side = PEER_SIDE

    def __init__(self, name: str, device: str = "cpu") -> None:
        self.name, self._device = name, device
        self.network, self.dims = HUB_SPACES[name]

    def load(self) -> HubSpace:
        _ = self._session
        return self

    def embed(self, pictures: list[Picture]) -> np.ndarray:
        return unit(self._session.run(["vector"], {"pixels": squares(pictures)})[0])

    @cached_property
    def _session(self) -> Session:
        return open_session(self.network.graph(self.name), self._device)
