"""Large pretrained networks: fetched once at a fixed revision, and checked by hash."""

import os
from dataclasses import dataclass
from pathlib import Path

from retrieval.errors import OutfitError
from retrieval.files import cache_folder, replacing, sha256_of, write_atomically

_CHECKPOINT = "model.safetensors"


@dataclass(frozen=True, eq=False)
class HubNetwork:
    repository: str
    revision: str  # a commit, so that a change upstream changes nothing here
    hashes: dict[str, str]  # each file's SHA-256
    folder_variable: str  # names a local copy of the repository, for machines that are offline

    @property
    def sha256(self) -> str:
        return self.hashes[_CHECKPOINT]

    def file(self, name: str) -> Path:
        """One of the repository's files, checked against its hash."""
        path = self._fetch(name)
        if sha256_of(path) != self.hashes[name]:
            raise OutfitError(
                f"{path} is not the expected {name} of {self.repository} (SHA-256 "
                f"{self.hashes[name]}). Delete it and fetch it again from {self._address}."
            )
        return path

    def graph(self, variant: str) -> Path:
        """The ONNX file of one of `vgg-fc7`, `siglip`, `siglip-int8` and `siglip-text`."""
        path = cache_folder("networks") / f"{variant}-{self.sha256[:12]}-1.onnx"
        if not (path.exists() and path.with_suffix(".weights").exists()):
            self._build(variant, path)
        return path

    @property
    def _address(self) -> str:
        return f"huggingface.co/{self.repository}/tree/{self.revision}"

    def _fetch(self, name: str) -> Path:
        if folder := os.environ.get(self.folder_variable):
            if not (Path(folder) / name).is_file():
                raise OutfitError(f"{folder} has no {name}. Copy it from {self._address}.")
            return Path(folder) / name
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = try_to_load_from_cache(self.repository, name, revision=self.revision)
        if isinstance(cached, str):
            return Path(cached)
        try:
            return Path(hf_hub_download(self.repository, name, revision=self.revision))
        except Exception as error:  # the hub's client and its HTTP library share no base class
            raise OutfitError(
                f"Could not download {name} from {self._address} ({type(error).__name__}). Check "
                f"the connection, or set {self.folder_variable} to a folder that holds the file."
            ) from error

    def _build(self, variant: str, path: Path) -> None:
        from retrieval.models import architectures
        from retrieval.models.graph import GraphWriter

        checkpoint = self.file(_CHECKPOINT)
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
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    {
        _CHECKPOINT: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        "tokenizer.json": "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
    },
    "OUTFIT_SIGLIP_FOLDER",
)
VGG16 = HubNetwork(
    "timm/vgg16.tv_in1k",
    "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    {_CHECKPOINT: "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8"},
    "OUTFIT_VGG16_FOLDER",
)


def siglip_image_graph(device: str) -> Path:
    """In int8 for a CPU. CUDA has no kernels for those operators, and is quick in float32."""
    return SIGLIP.graph("siglip-int8" if device == "cpu" else "siglip")
