"""Builds a transformer as an ONNX graph with 8-bit matrices, since the models are published as bare weights.

A few channels of a transformer are hundreds of times larger than the rest, which ruins plain quantising. So the tokens
are kept under a fixed rotation that spreads those channels over all, and that costs nothing, as it is folded into the
matrices (Ashkboos et al., "QuaRot", 2024). No pictures are needed for calibration.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from intarsia.common.arrays import Floats

_RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's fused operators."""
# Normalised and rotated, every token is near a standard normal distribution. Eight bits cover it to this bound.
_NORMAL_BOUND = 4.2
_GELU_DIP = 0.2
"""A GELU is never below minus this."""


class Layer(NamedTuple):
    """A matrix of (outputs, inputs), or a norm's gains, and what is added after it."""

    weight: Floats
    bias: Floats


class Block(NamedTuple):
    attention_norm: Layer
    query: Layer
    key: Layer
    value: Layer
    mixing: Layer
    feed_norm: Layer
    widening: Layer
    narrowing: Layer


class Graph:
    """Methods take the names of earlier results and return the name of their own. A run takes no batch."""

    def __init__(self, width: int, heads: int, gelu: str, quantise: bool, top_level: int = 127) -> None:
        self._width, self._heads, self._gelu, self._quantise = width, heads, gelu, quantise
        self._rotation, self._top_level = _rotation(width), top_level
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operator, names, [f"{operator}{len(self._nodes)}"], **attributes))
        return str(self._nodes[-1].output[0])

    def save(self, file: Path, source: str, shape: Sequence[int | str], result: str) -> None:
        given = helper.make_tensor_value_info(source, TensorProto.FLOAT, shape)
        made = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, file.stem, [given], [made], self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        onnx.save(helper.make_model(graph, opset_imports=versions, ir_version=8), file)

    def rotated(self, values: Floats) -> Floats:
        """All that enters the tokens goes through this. It also takes off the mean, as every norm would."""
        return np.asarray((values - values.mean(axis=-1, keepdims=True)) @ self._rotation)

    def transformed(self, tokens: str, blocks: Iterable[Block]) -> str:
        for depth, block in enumerate(blocks):
            quantise = self._quantise and depth > 0  # The first block would be most of the error.
            tokens = self.add("Add", tokens, self._attended(tokens, block, quantise))
            tokens = self.add("Add", tokens, self._fed_forward(tokens, block, quantise))
        return tokens

    def after_norm(self, tokens: str, norm: Layer, layer: Layer, quantise: bool = False) -> str:
        """A layer's output for normalised tokens."""
        folded = Layer((layer.weight * norm.weight) @ self._rotation, layer.bias + layer.weight @ norm.bias)
        normal = self.add("SimplifiedLayerNormalization", tokens, np.ones(self._width, np.float32), epsilon=1e-6)
        if not quantise:
            return self.linear(normal, folded)
        step, zero, (levels, steps) = np.float32(_NORMAL_BOUND / 127), np.uint8(128), self._quantised(folded.weight)
        coded = self.add("QuantizeLinear", normal, step, zero)
        return self.add("MatMulIntegerToFloat", coded, levels, step, steps, zero, "", folded.bias, domain=_RUNTIME)

    def linear(self, values: str, layer: Layer, quantise: bool = False) -> str:
        if not quantise:
            return self.add("Add", self.add("MatMul", values, layer.weight.T), layer.bias)
        return self.add(
            "DynamicQuantizeMatMul", values, *self._quantised(layer.weight), "", layer.bias, domain=_RUNTIME
        )

    def attention(self, query: str | Floats, key: str, value: str) -> str:
        return self.add("MultiHeadAttention", query, key, value, num_heads=self._heads, domain=_RUNTIME)

    def gelu(self, values: str) -> str:
        return self.add(self._gelu, values, domain=_RUNTIME)

    def split(self, values: str, count: int) -> list[str]:
        return [
            self.add("Slice", values, [part * self._width], [(part + 1) * self._width], [2]) for part in range(count)
        ]

    def _attended(self, tokens: str, block: Block, quantise: bool) -> str:
        """Each head's values have a rotation of their own. Their bias passes through attention unchanged."""
        turn = np.kron(np.eye(self._heads, dtype=np.float32), _rotation(self._width // self._heads))
        value = Layer(turn @ block.value.weight, np.zeros_like(block.value.bias))
        joined = Layer._make(np.concatenate(parts) for parts in zip(block.query, block.key, value, strict=True))
        mixed = self.attention(*self.split(self.after_norm(tokens, block.attention_norm, joined, quantise), 3))
        mixing = Layer(block.mixing.weight @ turn.T, block.mixing.bias + block.mixing.weight @ block.value.bias)
        return self.linear(mixed, self._into_tokens(mixing), quantise)

    def _fed_forward(self, tokens: str, block: Block, quantise: bool) -> str:
        hidden = self.gelu(self.after_norm(tokens, block.feed_norm, block.widening, quantise))
        narrowing = self._into_tokens(block.narrowing)
        if not quantise:
            return self.linear(hidden, narrowing)
        # No rotation passes through a GELU, and a few tokens reach 1,800 here, so each gets a scale of its own.
        scale = self.add("Add", self.add("ReduceMax", hidden, axes=[-1]), np.float32(_GELU_DIP))
        scaled = self.add("Div", hidden, scale)
        product = self.add("DynamicQuantizeMatMul", scaled, *self._quantised(narrowing.weight), domain=_RUNTIME)
        return self.add("Add", self.add("Mul", product, scale), narrowing.bias)

    def _quantised(self, matrix: Floats) -> tuple[ArrayLike, Floats]:
        """Its transpose in signed bytes, and the step of each output."""
        steps = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / self._top_level
        return np.rint(matrix.T / steps).astype(np.int8), steps

    def _into_tokens(self, layer: Layer) -> Layer:
        return Layer(self.rotated(layer.weight.T).T, self.rotated(layer.bias))

    def _constant(self, value: ArrayLike) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self._constants)}"))
        return str(self._constants[-1].name)


def _rotation(width: int) -> Floats:
    return np.linalg.qr(np.random.default_rng(width).standard_normal((width, width))).Q.astype(np.float32)
