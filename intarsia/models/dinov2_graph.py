"""Build DINOv2-small (Oquab et al., 2023) as an ONNX graph, since it is published as bare weights."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from intarsia.common.arrays import Floats

_WIDTH = 384
_HEADS = 6
_LAYERS = 12
_RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's fused operators."""


def build(weights: Mapping[str, Floats], quantise: bool) -> onnx.ModelProto:
    """A graph from one normalised picture, (1, 3, height, width), to its tokens, the class token first.

    Quantised layers scale their input by its range, so a batch would let one picture affect another.
    """
    graph = _Graph(weights, quantise)
    tokens = graph.tokens("pixel_values")
    for layer in range(_LAYERS):
        tokens = graph.attend(tokens, f"encoder.layer.{layer}")
        tokens = graph.feed_forward(tokens, f"encoder.layer.{layer}")
    tokens = graph.add("LayerNormalization", tokens, *graph.layer("layernorm"), epsilon=1e-6)
    source = helper.make_tensor_value_info("pixel_values", TensorProto.FLOAT, [1, 3, "height", "width"])
    result = helper.make_tensor_value_info(tokens, TensorProto.FLOAT, [1, "tokens", _WIDTH])
    return helper.make_model(
        helper.make_graph(graph.nodes, "dinov2", [source], [result], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)],
        ir_version=8,
    )


class _Graph:
    """Methods take the names of earlier results and return the name of their own."""

    def __init__(self, weights: Mapping[str, Floats], quantise: bool) -> None:
        self.weights = weights
        self.quantise = quantise
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"{operator}{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def layer(self, name: str) -> tuple[Floats, Floats]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def tokens(self, pixels: str) -> str:
        # This layer is left unquantised: it is little of the work and would be half of the error.
        kernel, bias = self.layer("embeddings.patch_embeddings.projection")
        patches = self.add("Conv", pixels, kernel, bias, strides=kernel.shape[2:])
        first, trained = np.split(self.weights["embeddings.position_embeddings"][0], [1])
        # Resizing the grid of positions itself would take a third of the whole run. Two products do the same.
        side = math.isqrt(len(trained))
        down, across = (self._resizing(side, self.add("Shape", patches, start=axis, end=axis + 1)) for axis in (2, 3))
        rows = self.add("Reshape", self.add("MatMul", down, trained.reshape(side, -1)), [-1, side, _WIDTH])
        placed = self.add("Add", self.add("Transpose", patches, perm=[0, 2, 3, 1]), self.add("MatMul", across, rows))
        class_token = self.weights["embeddings.cls_token"] + first
        return self.add("Concat", class_token, self.add("Reshape", placed, [1, -1, _WIDTH]), axis=1)

    def attend(self, tokens: str, block: str) -> str:
        parts = [self.layer(f"{block}.attention.attention.{part}") for part in ("query", "key", "value")]
        matrix, bias = (np.concatenate(each) for each in zip(*parts, strict=True))
        joined = self._normalised_linear(tokens, f"{block}.norm1", matrix, bias)
        thirds = [self.add("Slice", joined, [at], [at + _WIDTH], [2]) for at in range(0, 3 * _WIDTH, _WIDTH)]
        mixed = self.add("MultiHeadAttention", *thirds, num_heads=_HEADS, domain=_RUNTIME)
        return self._residual(tokens, mixed, f"{block}.attention.output.dense", f"{block}.layer_scale1")

    def feed_forward(self, tokens: str, block: str) -> str:
        hidden = self._normalised_linear(tokens, f"{block}.norm2", *self.layer(f"{block}.mlp.fc1"))
        hidden = self.add("Gelu", hidden, domain=_RUNTIME)
        return self._residual(tokens, hidden, f"{block}.mlp.fc2", f"{block}.layer_scale2")

    def _resizing(self, side: int, length: str) -> str:
        """The matrix that resizes `side` values to `length` by cubic interpolation."""
        sizes = self.add("Concat", length, [side], axis=0)
        return self.add("Resize", np.eye(side, dtype=np.float32), "", "", sizes, mode="cubic")

    def _normalised_linear(self, tokens: str, norm: str, matrix: Floats, bias: Floats) -> str:
        # Moving part of each channel's gain into the matrix evens out both for quantising (SmoothQuant).
        gain, offset = self.layer(norm)
        moved = np.sqrt(np.maximum(np.abs(gain), 1e-3))
        normalised = self.add("LayerNormalization", tokens, gain / moved, offset / moved, epsilon=1e-6)
        return self._linear(normalised, matrix * moved, bias)

    def _residual(self, tokens: str, change: str, layer: str, layer_scale: str) -> str:
        (matrix, bias), scale = self.layer(layer), self.weights[f"{layer_scale}.lambda1"]
        return self.add("Add", tokens, self._linear(change, matrix * scale[:, None], bias * scale))

    def _linear(self, values: str, matrix: Floats, bias: Floats) -> str:
        if not self.quantise:
            return self.add("Add", self.add("MatMul", values, matrix.T), bias)
        # Seven of the eight bits: without VNNI, x86 sums pairs of products in 16 bits, which would saturate.
        steps = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / 63
        levels = np.rint(matrix.T / steps).astype(np.int8)
        return self.add("DynamicQuantizeMatMul", values, levels, steps, "", bias, domain=_RUNTIME)

    def _constant(self, value: ArrayLike) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)
