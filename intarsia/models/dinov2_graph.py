"""DINOv2-small (Oquab et al., 2023) as a graph from one picture of any size to its tokens, the class token first."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from intarsia.common.arrays import Floats
from intarsia.models.graph import Block, Graph, Layer

_WIDTH, _HEADS, _DEPTH = 384, 6, 12
# Of its 8-bit weights. Raising it rounds them less, but without VNNI, x86 sums pairs of products in 16 bits, and more
# of those would saturate.
_TOP_LEVEL = 104


def build(files: Mapping[str, Path], folder: Path, quantise: bool) -> None:
    weights, graph = load_file(files["model.safetensors"]), Graph(_WIDTH, _HEADS, "Gelu", quantise, _TOP_LEVEL)
    blocks = (_block(weights, f"encoder.layer.{depth}") for depth in range(_DEPTH))
    tokens = graph.transformed(_tokens(graph, weights), blocks)
    unchanged = Layer(np.eye(_WIDTH, dtype=np.float32), np.zeros(_WIDTH, np.float32))
    result = graph.after_norm(tokens, _layer(weights, "layernorm"), unchanged)
    graph.save(folder / "image.onnx", "pixel_values", [1, 3, "height", "width"], result)


def _layer(weights: Mapping[str, Floats], name: str) -> Layer:
    return Layer(weights[f"{name}.weight"], weights[f"{name}.bias"])


def _block(weights: Mapping[str, Floats], name: str) -> Block:
    def layer(part: str) -> Layer:
        return _layer(weights, f"{name}.{part}")

    def scaled(part: str, number: int) -> Layer:
        (matrix, bias), scale = layer(part), weights[f"{name}.layer_scale{number}.lambda1"]
        return Layer(matrix * scale[:, None], bias * scale)

    query, key, value = (layer(f"attention.attention.{part}") for part in ("query", "key", "value"))
    mixing, narrowing = scaled("attention.output.dense", 1), scaled("mlp.fc2", 2)
    return Block(layer("norm1"), query, key, value, mixing, layer("norm2"), layer("mlp.fc1"), narrowing)


def _tokens(graph: Graph, weights: Mapping[str, Floats]) -> str:
    kernel, bias = _layer(weights, "embeddings.patch_embeddings.projection")
    patches = graph.add(
        "Conv", "pixel_values", graph.rotated(kernel.T).T, graph.rotated(bias), strides=kernel.shape[2:]
    )
    first, trained = np.split(graph.rotated(weights["embeddings.position_embeddings"][0]), [1])
    # Resizing the grid of positions itself would take a third of the whole run. Two products do the same.
    side = math.isqrt(len(trained))
    down, across = (_resizing(graph, side, graph.add("Shape", patches, start=axis, end=axis + 1)) for axis in (2, 3))
    rows = graph.add("Reshape", graph.add("MatMul", down, trained.reshape(side, -1)), [-1, side, _WIDTH])
    placed = graph.add("Add", graph.add("Transpose", patches, perm=[0, 2, 3, 1]), graph.add("MatMul", across, rows))
    class_token = graph.rotated(weights["embeddings.cls_token"]) + first
    return graph.add("Concat", class_token, graph.add("Reshape", placed, [1, -1, _WIDTH]), axis=1)


def _resizing(graph: Graph, side: int, length: str) -> str:
    """The matrix that resizes `side` values to `length` by cubic interpolation."""
    sizes = graph.add("Concat", length, [side], axis=0)
    return graph.add("Resize", np.eye(side, dtype=np.float32), "", "", sizes, mode="cubic")
