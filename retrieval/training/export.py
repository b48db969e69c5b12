"""Writing a model folder, and reading its weights back."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import safetensors.torch
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from retrieval.errors import OutfitError
from retrieval.files import write_atomically
from retrieval.models.backbones import served_backbone
from retrieval.models.config import GRAPH_FILE, WEIGHTS_FILE, ModelConfig
from retrieval.models.runtime import BATCH_AXIS
from retrieval.training.networks.parser import ParserNet, Prediction


class ServedParser(nn.Module):
    """The network as it is exported: from pixels to everything that a row needs."""

    def __init__(self, network: ParserNet) -> None:
        super().__init__()
        self.network = network
        self.outputs = (
            *("vector", "confidences", "heat", "appearances", "features", "presence"),
            *(("people", "kinds") if network.detector else ()),
            *(f"level{stride}" for stride in network.backbone.served_strides),
        )

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        network = self.network
        prediction: Prediction = network(*inputs)
        heat, logits, features = prediction.heat, prediction.logits, prediction.features
        presence = network.encoder.presence(logits, shares := heat.exp())
        vector, appearances = network.embedding(presence, shares, features)
        return (
            *(vector, logits.sigmoid(), heat.permute(0, 2, 3, 1), appearances, features),
            presence.sigmoid(),
            *(prediction.detections.served() if prediction.detections else ()),
            *(prediction.levels[stride] for stride in network.backbone.served_strides),
        )


def save_parser(network: ParserNet, folder: Path) -> None:
    served = ServedParser(network)
    save_model(network, served, served.outputs, network.config, folder)


def load_parser(folder: Path) -> ParserNet:
    network = ParserNet(ModelConfig.load(folder))
    network.load_state_dict(read_weights(folder))
    return network.eval()


def read_weights(folder: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load((folder / WEIGHTS_FILE).read_bytes())
    except (OSError, safetensors.SafetensorError) as error:
        raise OutfitError(
            f"{folder / WEIGHTS_FILE} cannot be read ({error}). Use the folder that training wrote."
        ) from error


def save_model(
    network: nn.Module,
    served: nn.Module,
    outputs: tuple[str, ...],
    config: ModelConfig,
    folder: Path,
) -> None:
    """Large tensors are rounded to float16 first, so both files hold the same network."""
    served.cpu().eval()
    weights = {
        name: (value.half() if value.ndim > 1 else value).contiguous()
        for name, value in network.state_dict().items()
    }
    network.load_state_dict(weights)
    write_atomically(folder / WEIGHTS_FILE, safetensors.torch.save(weights))
    write_atomically(folder / GRAPH_FILE, _onnx_graph(served, outputs, config))
    config.save(folder)


def _onnx_graph(served: nn.Module, outputs: tuple[str, ...], config: ModelConfig) -> bytes:
    width, height = config.input_size
    inputs = {"pixels": torch.zeros(2, height, width, 3, dtype=torch.uint8)}
    shapes = served_backbone(config.backbone).shapes
    inputs |= {name: torch.zeros(2, *shape) for name, shape in shapes.items()}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            served.to(memory_format=torch.contiguous_format),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=(tuple({0: BATCH_AXIS} for _ in inputs),),
            opset_version=18,
            optimize=False,  # folding batch norms would undo the rounding; the runtime folds them
            verbose=False,
        )
    assert program is not None
    _fold_small_constants(program.model)
    return bytes(_compacted(program.model_proto).SerializeToString())


def _fold_small_constants(model: object) -> None:
    from onnxscript import optimizer

    optimizer.inline(model)  # type: ignore[arg-type]
    optimizer.fold_constants(model)  # type: ignore[arg-type]
    optimizer.remove_unused_nodes(model)  # type: ignore[arg-type]


def _compacted(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store exactly representable weights as float16, and drop the exporter's stack traces."""
    graph = model.graph
    casts = []
    for tensor in graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        large = values.dtype == np.float32 and values.size > 512
        if large and (values.astype(np.float16) == values).all():
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            casts.append(helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *graph.node]
    del graph.node[:], graph.value_info[:]
    graph.node.extend(nodes)
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    return model
