"""Everyone's box in a training photo, from a pretrained object detector such as DETR."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image

from retrieval.datasets import Example
from retrieval.errors import OutfitError, needs_extra
from retrieval.parsing.detection import overlaps, prominence
from retrieval.photos.box import Box

_LONG_SIDE = 416
_LEAST_SCORE = 0.3
_LEAST_MAIN_SCORE = 0.8
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class PersonLabeller:
    """`name` is a DETR model on the Hugging Face hub, or a folder that holds one."""

    def __init__(self, name: str) -> None:
        self._name = name
        # Where a CPU has bfloat16, it is four times as quick.
        halved = torch.cpu.get_capabilities().get("avx512_bf16")
        self._dtype = torch.bfloat16 if halved else torch.float32

    @torch.inference_mode()
    def boxes(self, image: Image.Image) -> np.ndarray:
        """(N, 5): left, top, right and bottom in shares of the photo, and a score."""
        scale = _LONG_SIDE / max(image.size)
        width, height = (max(32, round(side * scale / 32) * 32) for side in image.size)
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
        values = torch.tensor((pixels[None] / 255 - _MEAN) / _DEVIATION, dtype=self._dtype)
        found = self._model(pixel_values=values.permute(0, 3, 1, 2))
        scores = found.logits[0].float().softmax(-1)[:, self._model.config.label2id["person"]]
        centres, sizes = found.pred_boxes[0].float().chunk(2, 1)
        rows = torch.cat([centres - sizes / 2, centres + sizes / 2, scores[:, None]], 1)
        return rows[scores > _LEAST_SCORE].numpy()

    @cached_property
    def _model(self) -> Any:
        with needs_extra("train"):
            from transformers import DetrForObjectDetection

        try:
            model: Any = DetrForObjectDetection.from_pretrained(self._name, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise OutfitError(
                f"The detector '{self._name}' could not be loaded ({str(error).splitlines()[0]}). "
                "Name a DETR model, and check the connection to huggingface.co."
            ) from error
        return model.eval().to(self._dtype).to(memory_format=torch.channels_last)


def main_and_others(
    found: np.ndarray, example: Example, labelled: Box | None
) -> tuple[Box | None, np.ndarray]:
    """The box of the labelled person, or else of the most prominent; and the rest."""
    sure = found[found[:, 4] >= _LEAST_MAIN_SCORE, :4].clip(0, 1)
    if not len(sure):
        return None, found[:0]
    if labelled is None and example.garment_boxes:
        edges = np.array([box for _, box in example.garment_boxes])
        labelled = Box(*edges[:, :2].min(axis=0), *edges[:, 2:].max(axis=0))
    main = sure[(overlaps(sure, np.array(labelled)) if labelled else prominence(sure)).argmax()]
    return Box(*main.tolist()), found[overlaps(found[:, :4], main) < 0.6]
