"""SigLIP B/16 and VGG16 as ONNX graphs, so that they run from the hub's files without torch."""

import numpy as np

from retrieval.models.graph import GraphWriter

_WIDTH, _HEADS, _LAYERS = 768, 12, 12
TAPPED_LAYERS = (5, 9, 12)  # edges and texture; garments; the encoder's own summary
_VGG_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))


def vgg_fc7(graph: GraphWriter) -> None:
    """`pixels` to `vector`, fc7 after its ReLU."""
    x = graph.normalised_pixels(224, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    for block in _VGG_BLOCKS:
        for layer in block:
            x = graph.op("Conv", x, *graph.parameters(f"features.{layer}"), pads=[1] * 4)
            x = graph.op("Relu", x)
        x = graph.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = graph.op("Flatten", x)
    for name in ("fc1", "fc2"):
        weight, bias = graph.parameters(f"pre_logits.{name}")
        x = graph.op("Relu", graph.op("Gemm", x, weight.reshape(4096, -1), bias, transB=1))
    graph.output("vector", x)


def siglip_vision(graph: GraphWriter, *, int8: bool = False) -> None:
    """`pixels` to `vector` (N, 768) and `tokens` (N, 196, 3 * 768), each layer's standardised."""
    blocks = _Transformer(graph, "vision_model", int8)
    x = graph.normalised_pixels(224, [0.5] * 3, [0.5] * 3)
    patches = graph.parameters("vision_model.embeddings.patch_embedding")
    x = graph.op("Reshape", graph.op("Conv", x, *patches, strides=[16, 16]), [0, _WIDTH, -1])
    x = blocks.add_positions(graph.op("Transpose", x, perm=[0, 2, 1]))
    tapped = []
    for layer in range(_LAYERS):
        x = blocks.layer(x, layer)
        if layer + 1 in TAPPED_LAYERS:
            tapped.append(graph.op("LayerNormalization", x, np.ones(_WIDTH, np.float32)))
    graph.output("tokens", graph.op("Concat", *tapped, axis=-1))
    graph.output("vector", blocks.attention_pool(blocks.norm(x, "post_layernorm")))


def siglip_text(graph: GraphWriter) -> None:
    """`ids` (N, 64) to `vector` (N, 768)."""
    blocks = _Transformer(graph, "text_model", int8=False)
    ids = graph.input("ids", np.int64, ["texts", 64])
    words = graph.tensor("text_model.embeddings.token_embedding.weight")
    x = blocks.add_positions(graph.op("Gather", words, ids))
    for layer in range(_LAYERS):
        x = blocks.layer(x, layer)
    last = graph.op("Gather", blocks.norm(x, "final_layer_norm"), np.array(63), axis=1)
    graph.output("vector", blocks.dense(last, "head"))


class _Transformer:
    def __init__(self, graph: GraphWriter, prefix: str, int8: bool) -> None:
        self._graph, self._prefix, self._int8 = graph, prefix, int8

    def add_positions(self, x: str) -> str:
        positions = self._graph.tensor(f"{self._prefix}.embeddings.position_embedding.weight")
        return self._graph.op("Add", x, positions)

    def layer(self, x: str, number: int) -> str:
        op, name = self._graph.op, f"encoder.layers.{number}"
        normed = self.norm(x, f"{name}.layer_norm1")
        qkv = [self.dense(normed, f"{name}.self_attn.{part}_proj") for part in "qkv"]
        attended = op("MultiHeadAttention", *qkv, num_heads=_HEADS, domain="com.microsoft")
        x = op("Add", x, self.dense(attended, f"{name}.self_attn.out_proj"))
        return op("Add", x, self._mlp(self.norm(x, f"{name}.layer_norm2"), f"{name}.mlp"))

    def attention_pool(self, x: str) -> str:
        """The head has one fixed query, so its keys fold into a single small matrix."""
        op, head = self._graph.op, f"{self._prefix}.head"
        weights = self._graph.tensor(f"{head}.attention.in_proj_weight").reshape(3, _WIDTH, _WIDTH)
        biases = self._graph.tensor(f"{head}.attention.in_proj_bias").reshape(3, _WIDTH)
        query = weights[0] @ self._graph.tensor(f"{head}.probe").ravel() + biases[0]
        depth = _WIDTH // _HEADS
        keys, values = weights[1:].reshape(2, _HEADS, depth, _WIDTH)
        scoring = np.einsum("hd,hdw->wh", query.reshape(_HEADS, depth), keys) / depth**0.5
        shares = op("Softmax", op("MatMul", x, scoring), axis=1)
        mixed = op("MatMul", op("Transpose", shares, perm=[0, 2, 1]), x)
        by_head = op("MatMul", op("Unsqueeze", mixed, [2]), values.transpose(0, 2, 1))
        self._int8 = False  # one token: nothing to gain
        x = op("Add", op("Reshape", by_head, [0, _WIDTH]), biases[2])
        x = self.dense(x, "head.attention.out_proj")
        return op("Add", x, self._mlp(self.norm(x, "head.layernorm"), "head.mlp"))

    def norm(self, x: str, name: str) -> str:
        parameters = self._graph.parameters(f"{self._prefix}.{name}")
        return self._graph.op("LayerNormalization", x, *parameters, epsilon=1e-6)

    def dense(self, x: str, name: str, token_scale: str | None = None) -> str:
        op = self._graph.op
        weight, bias = self._graph.parameters(f"{self._prefix}.{name}")
        if not self._int8:
            return op("Add", op("MatMul", x, weight.T), bias)
        # Seven bits, because AVX2's 8-bit multiply saturates on eight.
        step = np.abs(weight).max(axis=1) / np.float32(63)
        quantised = np.round(weight.T / step).astype(np.int8)
        if token_scale is None:
            return op("DynamicQuantizeMatMul", x, quantised, step, "", bias, domain="com.microsoft")
        x = op("Div", x, token_scale)
        x = op("DynamicQuantizeMatMul", x, quantised, step, domain="com.microsoft")
        return op("Add", op("Mul", x, token_scale), bias)

    def _mlp(self, x: str, name: str) -> str:
        op = self._graph.op
        x = op("FastGelu", self.dense(x, f"{name}.fc1"), domain="com.microsoft")
        # A few tokens are a hundred times the rest here, and would use up all 256 levels.
        peak = op("Max", op("ReduceMax", x, [-1]), 1.0) if self._int8 else None
        return self.dense(x, f"{name}.fc2", peak)
