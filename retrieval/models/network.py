"""A model folder on ONNX Runtime, behind its backbone."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from retrieval.errors import OutfitError
from retrieval.models.backbones import Arrays, served_backbone
from retrieval.models.config import CONFIG_FILE, GRAPH_FILE, ModelChoice, ModelConfig, model_folder
from retrieval.models.runtime import Session, open_session
from retrieval.photos.box import Box
from retrieval.photos.reader import Picture


class Network:
    """One instance serves any number of threads."""

    task: str

    def __init__(self, model: ModelChoice, device: str = "cpu") -> None:
        self.folder = model_folder(model)
        self.config = ModelConfig.load(self.folder)
        self.backbone = served_backbone(self.config.backbone, device)
        self._device = device
        if self.config.task != self.task:
            raise OutfitError(
                f"{model} is a model for the task '{self.config.task}', but this needs "
                f"'{self.task}'. Parsers go with --model, attribute models with --attributes."
            )

    def files(self) -> dict[str, Path]:
        """Our own files that decide the results, by their place in a copy of the model."""
        return {name: self.folder / name for name in (CONFIG_FILE, GRAPH_FILE)}

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint_of(*(path.read_bytes() for path in self.files().values()))

    def load(self) -> Self:
        """Load the networks now, rather than at the first photo."""
        _ = self._session
        self.backbone.load()
        return self

    def cut(self, picture: Picture, window: Box) -> Image.Image:
        """The window at the input size, from a finer decoding of the photo where it is small."""
        size, (width, height) = self.config.input_size, picture.size
        scale = max(size[0] / (window.width * width), size[1] / (window.height * height))
        return window.cut(picture.with_detail(0.75 * scale * min(width, height)), size)

    def run(self, pixels: np.ndarray, outputs: list[str]) -> list[np.ndarray]:
        """One picture at a time, since int8 results would depend on the rest of a batch."""
        inputs = self.backbone.inputs(pixels[None])
        return [output[0] for output in self._session.run(outputs, inputs)]

    def run_all(self, pixels: np.ndarray) -> Arrays:
        """As `run`: all the graph's inputs and outputs, by name."""
        inputs = self.backbone.inputs(pixels[None])
        outputs = zip(self._outputs, self._session.run(self._outputs, inputs), strict=True)
        return {name: value[0] for name, value in (*inputs.items(), *outputs)}

    @cached_property
    def _outputs(self) -> list[str]:
        return [output.name for output in self._session.get_outputs()]

    @cached_property
    def _session(self) -> Session:
        path = self.folder / GRAPH_FILE
        try:
            return open_session(path.read_bytes(), self._device, singly=True)
        except OutfitError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise OutfitError(f"{path} is missing or damaged. Copy the model again.") from error


def fingerprint_of(*parts: bytes | str) -> str:
    content = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return hashlib.sha256(content).hexdigest()[:16]
