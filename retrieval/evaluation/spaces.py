"""What `outfit compare` can embed a whole photo with, by name."""

import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx

from retrieval.errors import OutfitError
from retrieval.models.config import GRAPH_FILE, SHIPPED_MODELS
from retrieval.models.hub import HubNetwork
from retrieval.models.runtime import open_session
from retrieval.models.spaces import HUB_SPACES, HubSpace, Space
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import Picture

HIDDEN_LAYER = ":encoder"  # after a model's name
_SIGLIP2 = HubNetwork(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    {"model.safetensors": "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b"},
    "OUTFIT_SIGLIP2_FOLDER",
)


class LazySpace(NamedTuple):
    key: str  # differs whenever the vectors would
    open: Callable[[], Space]


def model_named(name: str) -> str | None:
    """The parser that this name stands for, if it is one's."""
    name = "fast" if name == "outfit" else name
    is_peer = name in (*HUB_SPACES, "siglip2")  # also where a folder has that name
    return name if name in SHIPPED_MODELS or (os.path.isdir(name) and not is_peer) else None


def space_named(name: str) -> LazySpace:
    if name.endswith(HIDDEN_LAYER):
        model = name.removesuffix(HIDDEN_LAYER)
        parser = Parser(model_named(model) or model)
        return LazySpace(parser.fingerprint + HIDDEN_LAYER, lambda: HiddenLayerSpace(parser))
    if named := model_named(name):
        parser = Parser(named)
        return LazySpace(parser.fingerprint, lambda: OutfitSpace(parser))
    if name in HUB_SPACES:
        return LazySpace(name, lambda: HubSpace(name).load())
    if name == "siglip2":
        return LazySpace(name, lambda: Siglip2Space().load())
    from retrieval.evaluation.timm_space import TimmSpace

    return LazySpace(name, lambda: TimmSpace(name))


class OutfitSpace:
    """The vector that an index stores, of the most prominent person."""

    def __init__(self, parser: Parser) -> None:
        self._parser, self.short_side = parser.load(), parser.short_side

    def embed(self, pictures: list[Picture]) -> np.ndarray:
        return np.stack([self._parser.parse(picture).vector for picture in pictures])


class HiddenLayerSpace:
    """The paper's embedding: the outfit encoder's 256 hidden values, not scaled to unit length.

    No model gives them out, so they are taken from its graph, where they enter the last layer.
    """

    def __init__(self, parser: Parser) -> None:
        self._parser, self.short_side = parser.load(), parser.short_side
        model = onnx.load(parser.folder / GRAPH_FILE)
        hidden = [
            node.input[0]
            for node in model.graph.node
            if node.op_type == "Gemm" and node.input[1].endswith("encoder.from_hidden.weight")
        ]
        if not hidden:
            raise OutfitError(
                f"{parser.folder} has no outfit encoder. Name a model that has one, such as a "
                "stage of the paper's recipe from the fourth on."
            )
        self._output = hidden[:1]
        model.graph.output.append(onnx.ValueInfoProto(name=hidden[0]))
        self._session = open_session(model.SerializeToString(), singly=True)

    def embed(self, pictures: list[Picture]) -> np.ndarray:
        framed = (self._parser.find_people(picture, most=1)[0].pixels for picture in pictures)
        inputs = (self._parser.backbone.inputs(pixels[None]) for pixels in framed)
        return np.concatenate([self._session.run(self._output, one)[0] for one in inputs])


class Siglip2Space(HubSpace):
    """Its image side has SigLIP's architecture."""

    def __init__(self) -> None:
        super().__init__("siglip")
        self.network = _SIGLIP2
