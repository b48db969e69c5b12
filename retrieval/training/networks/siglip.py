"""SigLIP's image encoder in torch, for a GPU that can run it on every training view."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from retrieval.models.architectures import TAPPED_LAYERS
from retrieval.models.hub import SIGLIP


class SiglipEncoder:
    """Gives what the served graph gives. It is no module, so it stays out of checkpoints."""

    def __init__(self, device: torch.device) -> None:
        from transformers import SiglipVisionConfig, SiglipVisionModel

        self._dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
        folder = SIGLIP.file("model.safetensors").parent
        model: Any = SiglipVisionModel.from_pretrained(folder, config=SiglipVisionConfig())
        self._model = model.eval().to(device, self._dtype)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """From (N, 3, 224, 224) values of 0 to 255: `tokens` and `summary`."""
        values = (images / 127.5 - 1).to(self._dtype)
        outputs = self._model(pixel_values=values, output_hidden_states=True)
        taps = (outputs.hidden_states[layer] for layer in TAPPED_LAYERS)
        tokens = torch.cat([functional.layer_norm(tap, tap.shape[-1:]) for tap in taps], -1)
        return tokens, outputs.pooler_output.float()
