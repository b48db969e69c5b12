"""`look.safetensors`: the layers from pooled features to look vectors and tag scores."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import safetensors.numpy

from retrieval.errors import OutfitError
from retrieval.files import write_atomically
from retrieval.models.spaces import unit

LOOK_FILE = "look.safetensors"
COLOR = "color"  # the key of the outputs that name a garment's main colour


class Calibration(msgspec.Struct, frozen=True):
    """A logistic curve from a distance to the chance that both show the same item."""

    midpoint: float = 0.8
    slope: float = 10.0

    def likeness(self, distances: np.ndarray) -> np.ndarray:
        return np.asarray(0.5 + 0.5 * np.tanh(self.slope * (self.midpoint - distances) / 2))


class LookConfig(msgspec.Struct, frozen=True):
    """What the file's header says, so that it can be asked without loading a weight."""

    blocks: tuple[str, ...]  # of features, in the order of the first layer's rows
    instance_dims: int  # the look vector's first part: which garment this is
    semantic_dims: int = 0  # its second: what kind of thing, distilled from SigLIP
    semantic_share: float = 0.0  # of the vector's squared length
    outputs: tuple[tuple[str, str], ...] = ()  # the key and value of each score, a key's together
    thresholds: tuple[float, ...] = ()  # the probability from which each holds; above 1, never
    calibration: Calibration = Calibration()
    fingerprint: str = ""

    @property
    def dims(self) -> int:
        return self.instance_dims + self.semantic_dims

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with safetensors.safe_open(path, "np") as file:
                return msgspec.json.decode((file.metadata() or {}).get("look", ""), type=cls)
        except (OSError, safetensors.SafetensorError, msgspec.DecodeError) as error:
            raise OutfitError(f"{path} is damaged ({error}). Copy the model again.") from error


@dataclass(frozen=True, eq=False)
class LookHeads:
    """The instance part is linear in the features; all else comes from one hidden layer."""

    config: LookConfig
    projection: np.ndarray  # (features, instance_dims)
    offset: np.ndarray  # (instance_dims,)
    hidden: np.ndarray  # (features, width)
    hidden_bias: np.ndarray
    output: np.ndarray  # (width, semantic_dims + outputs)
    output_bias: np.ndarray
    zero_shot: np.ndarray  # (768, types) text prototypes, or (0, types) without SigLIP under it
    zero_shot_bias: np.ndarray

    def joined(self, blocks: dict[str, np.ndarray]) -> np.ndarray:
        return np.hstack([blocks[name] for name in self.config.blocks], dtype=np.float32)

    def apply(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, dims) look vectors at unit length, and (N, outputs) logits."""
        hidden = np.maximum(features @ self.hidden + self.hidden_bias, 0)
        semantic, logits = np.hsplit(
            hidden @ self.output + self.output_bias, [self.config.semantic_dims]
        )
        share = self.config.semantic_share
        instance = unit(features @ self.projection + self.offset)
        return np.hstack([(1 - share) ** 0.5 * instance, share**0.5 * unit(semantic)]), logits

    def save(self, path: Path) -> None:
        tensors = {
            name: np.ascontiguousarray(value, np.float16 if value.ndim > 1 else np.float32)
            for name, value in vars(self).items()
            if name != "config"
        }
        digest = hashlib.sha256(repr((self.config.blocks, self.config.semantic_share)).encode())
        for tensor in tensors.values():
            digest.update(tensor.tobytes())
        config = msgspec.structs.replace(self.config, fingerprint=digest.hexdigest()[:16])
        header = {"look": msgspec.json.encode(config).decode()}
        write_atomically(path, safetensors.numpy.save(tensors, header))

    @classmethod
    def load(cls, path: Path) -> Self:
        config, tensors = LookConfig.load(path), safetensors.numpy.load_file(path)
        return cls(config, **{name: value.astype(np.float32) for name, value in tensors.items()})
