"""A tiny model in a folder, for tests that need one but not its knowledge."""

import json

import numpy as np
import onnx.parser


def write_model(folder, width=3, config=None):
    """A model whose output is a fixed linear function of the mean colour."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        encoder (float[batch, 3, height, width] image) => (float[batch, {width}] vector) {{
            mean = ReduceMean <axes = [2, 3], keepdims = 0> (image)
            vector = MatMul (mean, matrix)
        }}""")
    matrix = np.linalg.qr(np.random.default_rng(0).normal(size=(width, 3)))[0].T.astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(matrix, "matrix"))
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    if config:
        (folder / "preprocessor_config.json").write_text(json.dumps(config))
    return str(folder)
