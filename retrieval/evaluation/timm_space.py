"""Any timm model's pooled features as a space."""

import numpy as np
import timm
import torch

from retrieval.errors import OutfitError
from retrieval.models.spaces import squares, unit
from retrieval.photos.reader import Picture


class TimmSpace:
    def __init__(self, name: str, *, pretrained: bool = True) -> None:
        try:
            network = timm.create_model(name.removeprefix("timm/"), pretrained, num_classes=0)
        except Exception as error:  # an unknown name, or any of the hub's failures
            raise OutfitError(
                f"'{name}' is no known embedding, model folder or timm model that could be loaded "
                f"({str(error).splitlines()[0]}). See: outfit compare --help"
            ) from error
        self.network = network.eval()
        settings = timm.data.resolve_model_data_config(network)  # type: ignore[attr-defined]
        self.short_side: int = settings["input_size"][-1]
        self._mean, self._deviation = (255 * torch.tensor(settings[key]) for key in ("mean", "std"))

    def standardised(self, pictures: list[Picture]) -> torch.Tensor:
        pixels = torch.from_numpy(squares(pictures, self.short_side))
        return ((pixels - self._mean) / self._deviation).permute(0, 3, 1, 2)

    @torch.inference_mode()
    def embed(self, pictures: list[Picture]) -> np.ndarray:
        torch.set_num_threads(1)  # each core has a stream of its own
        return unit(self.network(self.standardised(pictures)).numpy())
