"""The peers' pipelines: batched, in float32, decoding included but not start-up."""

import time
from collections.abc import Callable, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import torch

from retrieval.evaluation.timm_space import TimmSpace
from retrieval.models.runtime import open_session
from retrieval.parallel import map_in_order
from retrieval.photos.reader import Picture, read_picture

Embed = Callable[[list[Picture]], object]
ARCHITECTURES = {
    "CLIP B/32": "vit_base_patch32_clip_224",
    "SigLIP": "vit_base_patch16_siglip_224",
    "VGG16": "vgg16",
}
_BATCH = 8


def rate(embed: Embed, photos: Sequence[Path]) -> float:
    """Photos a second, with a stream on each core."""
    started = time.perf_counter()
    batches = batched(photos, min(_BATCH, -(-len(photos) // 2)))
    list(map_in_order(lambda batch: embed([read_picture(photo, 224) for photo in batch]), batches))
    return len(photos) / (time.perf_counter() - started)


def peer(name: str, trial: Sequence[Path], scratch: Path) -> Embed:
    """On torch or on ONNX Runtime, whichever is faster. Random weights take the same time."""
    space, graph = (
        TimmSpace(ARCHITECTURES[name], pretrained=False),
        scratch / f"{ARCHITECTURES[name]}.onnx",
    )
    if not graph.exists():
        shapes = ({0: torch.export.Dim.DYNAMIC},)
        example = (torch.zeros(2, 3, 224, 224),)
        torch.onnx.export(space.network, example, graph, dynamic_shapes=shapes, verbose=False)
    session = open_session(graph)

    def on_runtime(pictures: list[Picture]) -> object:
        pixels = np.ascontiguousarray(space.standardised(pictures).numpy())
        return session.run(None, {session.get_inputs()[0].name: pixels})

    for embed in (space.embed, on_runtime):
        rate(embed, trial[:2])  # the first call is slow
    return max((space.embed, on_runtime), key=lambda embed: rate(embed, trial))
