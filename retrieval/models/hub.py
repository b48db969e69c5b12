"""Large pretrained networks: fetched once, checked by hash, and kept in the user's cache."""

import os
from dataclasses import dataclass
from pathlib import Path

from retrieval.errors import OutfitError
from retrieval.files import cache_folder, replacing, sha256_of, write_atomically


@dataclass(frozen=True)
class HubNetwork:
    repository: str
    sha256: str  # of model.safetensors
    folder_variable: str  # names a local copy of the repository, for machines that are offline

    def file(self, name: str) -> Path:
        if folder := os.environ.get(self.folder_variable):
            if not (Path(folder) / name).is_file():
                raise OutfitError(f"{folder} has no {name}. Copy it from {self._address}.")
            return Path(folder) / name
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        if isinstance(cached := try_to_load_from_cache(self.repository, name), str):
            return Path(cached)
        try:
            return Path(hf_hub_download(self.repository, name))
        except Exception as error:  # the hub's client and its HTTP library share no base class
            raise OutfitError(
                f"Could not download {name} from {self._address} ({type(error).__name__}). Check "
                f"the connection, or set {self.folder_variable} to a folder that holds the file."
            ) from error

    def graph(self, variant: str) -> Path:
        """The ONNX file of one of `vgg-fc7`, `siglip`, `siglip-int8` and `siglip-text`."""
        path = cache_folder("networks") / f"{variant}-{self.sha256[:12]}-1.onnx"
        if not (path.exists() and path.with_suffix(".weights").exists()):
            self._build(variant, path)
        return path

    @property
    def _address(self) -> str:
        return f"huggingface.co/{self.repository}"

    def _build(self, variant: str, path: Path) -> None:
        from retrieval.models import architectures
        from retrieval.models.graph import GraphWriter

        checkpoint = self.file("model.safetensors")
        if sha256_of(checkpoint) != self.sha256:
            raise OutfitError(
                f"{checkpoint} is not the expected {self.repository} (SHA-256 {self.sha256}). "
                f"Delete it and fetch it again from {self._address}."
            )
        weights = path.with_suffix(".weights")
        with replacing(weights) as file:
            graph = GraphWriter(checkpoint, file, weights.name)
            if variant == "vgg-fc7":
                architectures.vgg_fc7(graph)
            elif variant == "siglip-text":
                architectures.siglip_text(graph)
            else:
                architectures.siglip_vision(graph, int8=variant == "siglip-int8")
        write_atomically(path, graph.serialise())


SIGLIP = HubNetwork(
    "google/siglip-base-patch16-224",
    "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    "OUTFIT_SIGLIP_FOLDER",
)
VGG16 = HubNetwork(
    "timm/vgg16.tv_in1k",
    "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    "OUTFIT_VGG16_FOLDER",
)
