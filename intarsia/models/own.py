"""A user's own ONNX image encoder, in a folder."""

import hashlib
import json
from pathlib import Path

import numpy as np

from intarsia.models.encoder import OnnxEncoder
from intarsia.models.model import Model, Preprocessing

_IDENTIFYING_FIELDS = 6  # Those that a folder can set. Stored collections know their model by them.


def own_model(folder: Path) -> Model:
    file, config = folder / "model.onnx", folder / "preprocessor_config.json"
    if not file.is_file():
        raise ValueError("it is neither a model's name nor a folder that holds model.onnx")
    preprocessing = _preprocessing(config) if config.exists() else Preprocessing()
    digest = hashlib.sha256(repr(preprocessing[:_IDENTIFYING_FIELDS]).encode())
    for path in sorted(folder.glob("model.onnx*")):  # Large models keep their weights in a second file.
        with path.open("rb") as opened:
            digest.update(hashlib.file_digest(opened, "sha256").digest())
    encoder = OnnxEncoder(file, preprocessing)
    width = len(encoder.embed(np.zeros((1, 1, 4), np.uint8)))  # An unfit model fails now, not on the first image.
    identity = f"sha256:{digest.hexdigest()}"
    return Model(
        name=str(folder), identity=identity, width=width, preprocessing=preprocessing, image_encoder=lambda *_: encoder
    )


def _preprocessing(path: Path) -> Preprocessing:
    """Read an image processor's settings, as transformers saves them."""
    config, usual = json.loads(path.read_text()), Preprocessing()
    size = (config.get("do_center_crop", True) and config.get("crop_size")) or config.get("size", usual.width)
    if isinstance(size, int):
        size = {"shortest_edge": size}
    height, width = (size.get(side) or size["shortest_edge"] for side in ("height", "width"))
    rescale = config.get("rescale_factor", usual.rescale) if config.get("do_rescale", True) else 1
    if not config.get("do_normalize", True):
        return Preprocessing(height, width, rescale, [0], [1])
    mean, std = config.get("image_mean", usual.mean), config.get("image_std", usual.std)
    return Preprocessing(height, width, rescale, mean, std)
