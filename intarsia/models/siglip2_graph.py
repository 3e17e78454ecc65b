"""The two towers of SigLIP 2 base (Tschannen et al., 2025) as graphs, and the table of the text tower's tokens."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from intarsia.common.arrays import Floats
from intarsia.models.graph import Block, Graph, Layer

_WIDTH, _HEADS, _DEPTH = 768, 12, 12
_SIDE, _PATCH = 224, 16
_BLOCK_PARTS = (
    "layer_norm1",
    *(f"self_attn.{part}_proj" for part in ("q", "k", "v", "out")),
    "layer_norm2",
    "mlp.fc1",
    "mlp.fc2",
)
_TOKENS_AT_ONCE = 8000  # The whole table would take 800 MB.


class _Tower:
    """Reads each of its weights when asked."""

    def __init__(self, file: Path, name: str, quantise: bool) -> None:
        self._file: Any = safe_open(file, "np")
        self._name = name
        self.graph, self.quantise = Graph(_WIDTH, _HEADS, "FastGelu", quantise), quantise

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(self._file.get_tensor(f"{self._name}.{name}"))

    def layer(self, name: str) -> Layer:
        return Layer(self[f"{name}.weight"], self[f"{name}.bias"])

    def blocks(self) -> Iterator[Block]:
        for depth in range(_DEPTH):
            yield Block._make(self.layer(f"encoder.layers.{depth}.{part}") for part in _BLOCK_PARTS)

    def token_table(self, file: Path) -> None:
        table = self._file.get_slice(f"{self._name}.embeddings.token_embedding.weight")
        stored = np.lib.format.open_memmap(file, "w+", np.float16, tuple(table.get_shape()))
        for start in range(0, len(stored), _TOKENS_AT_ONCE):
            stored[start : start + _TOKENS_AT_ONCE] = table[start : start + _TOKENS_AT_ONCE]
        stored.flush()


def build(files: Mapping[str, Path], folder: Path, quantise: bool) -> None:
    _image_graph(_Tower(files["model.safetensors"], "vision_model", quantise), folder / "image.onnx")
    text = _Tower(files["model.safetensors"], "text_model", quantise)
    _text_graph(text, folder / "text.onnx")
    text.token_table(folder / "tokens.npy")
    shutil.copyfile(files["tokenizer.json"], folder / "tokenizer.json")


def _image_graph(tower: _Tower, file: Path) -> None:
    graph, across, (kernel, bias) = tower.graph, _SIDE // _PATCH, tower.layer("embeddings.patch_embedding")
    grid = graph.add("Reshape", "pixel_values", [3, across, _PATCH, across, _PATCH])
    patches = graph.add("Reshape", graph.add("Transpose", grid, perm=[1, 3, 0, 2, 4]), [1, across**2, -1])
    positions = graph.rotated(tower["embeddings.position_embedding.weight"] + bias)
    tokens = graph.linear(patches, Layer(graph.rotated(kernel.reshape(_WIDTH, -1).T).T, positions))
    graph.save(file, "pixel_values", [1, 3, _SIDE, _SIDE], _pooled(tower, graph.transformed(tokens, tower.blocks())))


def _pooled(tower: _Tower, tokens: str) -> str:
    """One learned query attends to every token."""
    graph, matrix, bias = tower.graph, tower["head.attention.in_proj_weight"], tower["head.attention.in_proj_bias"]
    query, others = tower["head.probe"] @ matrix[:_WIDTH].T + bias[:_WIDTH], Layer(matrix[_WIDTH:], bias[_WIDTH:])
    key, value = graph.split(graph.after_norm(tokens, tower.layer("post_layernorm"), others, tower.quantise), 2)
    pooled = graph.linear(graph.attention(query, key, value), tower.layer("head.attention.out_proj"))
    normal = graph.add("LayerNormalization", pooled, *tower.layer("head.layernorm"), epsilon=1e-6)
    hidden = graph.gelu(graph.linear(normal, tower.layer("head.mlp.fc1")))
    return graph.add("Add", pooled, graph.linear(hidden, tower.layer("head.mlp.fc2")))


def _text_graph(tower: _Tower, file: Path) -> None:
    """From rows of the token table to the embedding, which is read off the last place."""
    graph, positions = tower.graph, tower["embeddings.position_embedding.weight"]
    entering = Layer(graph.rotated(np.eye(_WIDTH, dtype=np.float32)).T, graph.rotated(positions))
    last = graph.add("Gather", graph.transformed(graph.linear("tokens", entering), tower.blocks()), -1, axis=1)
    result = graph.after_norm(last, tower.layer("final_layer_norm"), tower.layer("head"))
    graph.save(file, "tokens", [1, *positions.shape], result)
