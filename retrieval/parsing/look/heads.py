"""`look.safetensors`: the layers from pooled features to look vectors and tag scores."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import safetensors.numpy

from retrieval.errors import OutfitError
from retrieval.files import write_atomically
from retrieval.models.spaces import unit
from retrieval.parsing.look.features import Blocks

LOOK_FILE = "look.safetensors"
COLOR = "color"  # the key of the outputs that name a garment's main colour
_ZERO_SHOT_WEIGHT = 0.75  # against the hidden layer, which has seen few real product shots


def _absent() -> np.ndarray:
    return np.zeros(0, np.float32)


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
    semantic_dims: int = 0  # its second: what kind of thing, by SigLIP and the tags
    semantic_share: float = 0.0  # of the vector's squared length
    outputs: tuple[
        tuple[str, str], ...
    ] = ()  # the key and value of each score; the types come first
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
    hidden: np.ndarray = field(default_factory=_absent)  # (features, width)
    hidden_bias: np.ndarray = field(default_factory=_absent)
    output: np.ndarray = field(default_factory=_absent)  # (width, embedding + outputs)
    output_bias: np.ndarray = field(default_factory=_absent)
    mixing: np.ndarray = field(default_factory=_absent)  # (embedding + outputs, semantic_dims)
    mixing_offset: np.ndarray = field(default_factory=_absent)
    prototypes: np.ndarray = field(default_factory=_absent)  # (768, types), if it runs SigLIP

    def configured(self, **changes: Any) -> Self:
        return replace(self, config=msgspec.structs.replace(self.config, **changes))

    def projected(self, blocks: Blocks) -> np.ndarray:
        """The instance part, before it is scaled to its length."""
        return np.asarray(self._joined(blocks) @ self.projection + self.offset)

    def apply(self, blocks: Blocks) -> tuple[np.ndarray, np.ndarray]:
        """(N, dims) look vectors at unit length, and (N, outputs) probabilities."""
        instance, share = unit(self.projected(blocks)), self.config.semantic_share
        if not self.config.outputs:
            return instance, instance[:, :0]
        meaning, probabilities = self.meaning(blocks)
        semantic = unit(meaning @ self.mixing + self.mixing_offset)
        return np.hstack([(1 - share) ** 0.5 * instance, share**0.5 * semantic]), probabilities

    def meaning(self, blocks: Blocks) -> tuple[np.ndarray, np.ndarray]:
        """What `mixing` takes: the distilled embedding beside the tags. And their probabilities."""
        hidden = np.maximum(self._joined(blocks) @ self.hidden + self.hidden_bias, 0)
        scores, split = hidden @ self.output + self.output_bias, -len(self.config.outputs)
        embedding, logits = scores[:, :split], scores[:, split:]
        if self.prototypes.size:  # the summary of a photo of one article is that article's vector
            types = logits[:, : self.prototypes.shape[1]]
            zero_shot = blocks["summary"] @ self.prototypes
            types += _ZERO_SHOT_WEIGHT * (1 - blocks["worn"]) * (zero_shot - types)
        odds = np.exp(logits - self.per_key(np.maximum, logits))
        probabilities = odds / self.per_key(np.add, odds)
        return np.hstack([unit(embedding), np.sqrt(probabilities)]), probabilities

    def per_key(self, reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        """For each of (N, outputs) values, the reduction over those of its key."""
        starts, sizes = self._keys
        return reduction.reduceat(values, starts, axis=1).repeat(sizes, axis=1)

    @cached_property
    def _keys(self) -> tuple[np.ndarray, np.ndarray]:
        keys = [key for key, _ in self.config.outputs]
        return np.unique([keys.index(key) for key in keys], return_counts=True)

    def _joined(self, blocks: Blocks) -> np.ndarray:
        return np.hstack([blocks[name] for name in self.config.blocks], dtype=np.float32)

    def save(self, path: Path) -> None:
        tensors = {
            name: np.ascontiguousarray(value, np.float16 if value.ndim > 1 else np.float32)
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray)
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
