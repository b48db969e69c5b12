"""Writes an ONNX graph whose weights stream from a safetensors file to a file beside it."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors import safe_open

from retrieval.models.runtime import BATCH_AXIS

_PAGE = 4096  # aligned weights are memory-mapped, and so shared between processes
_OPSET = 20


class GraphWriter:
    def __init__(self, checkpoint: Path, weights_file: BinaryIO, weights_name: str) -> None:
        self._checkpoint = safe_open(checkpoint, "np")
        self._weights_file = weights_file
        self._weights_name = weights_name
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def tensor(self, name: str) -> np.ndarray:
        return np.asarray(self._checkpoint.get_tensor(name))

    def parameters(self, layer: str) -> tuple[np.ndarray, np.ndarray]:
        return self.tensor(f"{layer}.weight"), self.tensor(f"{layer}.bias")

    def input(self, name: str, dtype: type, shape: list[int | str]) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, value: str) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))

    def op(
        self, kind: str, *inputs: str | np.ndarray | list[int] | float, **attributes: Any
    ) -> str:
        """Add a node. Inputs that are not names become constants. Returns the output's name."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def normalised_pixels(self, side: int, mean: list[float], deviation: list[float]) -> str:
        """The input `pixels`, (N, side, side, 3) uint8, as standardised (N, 3, side, side)."""
        pixels = self.input("pixels", np.uint8, [BATCH_AXIS, side, side, 3])
        planes = self.op("Transpose", pixels, perm=[0, 3, 1, 2])
        values = self.op("Cast", planes, to=onnx.TensorProto.FLOAT)
        centre, spread = (np.float32(255) * np.array(v, np.float32) for v in (mean, deviation))
        return self.op("Div", self.op("Sub", values, centre[:, None, None]), spread[:, None, None])

    def serialise(self) -> bytes:
        graph = helper.make_graph(self._nodes, "net", self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        return bytes(model.SerializeToString())

    def _constant(self, value: np.ndarray | list[int] | float) -> str:
        if not isinstance(value, np.ndarray):
            value = np.array(value, np.int64 if isinstance(value, list) else np.float32)
        name = f"constant{len(self._constants)}"
        if value.nbytes < _PAGE:
            self._constants.append(numpy_helper.from_array(value, name))
            return name
        self._weights_file.write(bytes(-self._weights_file.tell() % _PAGE))
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        tensor = onnx.TensorProto(name=name, dims=value.shape, data_type=kind)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=self._weights_name)
        tensor.external_data.add(key="offset", value=str(self._weights_file.tell()))
        tensor.external_data.add(key="length", value=str(value.nbytes))
        self._weights_file.write(np.ascontiguousarray(value).data)
        self._constants.append(tensor)
        return name
