"""Check the ONNX graph against transformers. Needs PyTorch and transformers.

python benchmarks/model_check.py IMAGE_OR_FOLDER...
"""

import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from PIL import Image

from intarsia.common.arrays import Floats
from intarsia.common.settings import DEFAULT_MODEL
from intarsia.extractor.decoding.decode import decode
from intarsia.models import dinov2
from intarsia.models.encoder import model_input
from intarsia.models.model import Preprocessing
from intarsia.records.vectors import unit

LEAST_COSINE = 0.999
MOST_IMAGES = 16


@cache
def reference_model() -> Any:
    """Call this before timing anything. It leaves PyTorch on one core."""
    torch.set_num_threads(1)
    return transformers.AutoModel.from_pretrained(DEFAULT_MODEL, revision=dinov2.REVISION).eval()


def embed_with_transformers(paths: Sequence[Path], batch: int = 8) -> Floats:
    """The baseline: class tokens at fp32, from the central 224 px of each file scaled to 256 px."""
    batches = (paths[start : start + batch] for start in range(0, len(paths), batch))
    return np.concatenate([_reference_tokens(np.stack([_cropped(path) for path in each]))[:, 0] for each in batches])


def _cropped(path: Path) -> Floats:
    with Image.open(path) as image:
        reach = min(image.size) * 112 / 256
        x, y = image.width / 2, image.height / 2
        box = x - reach, y - reach, x + reach, y + reach
        cropped = image.convert("RGB").resize((224, 224), Image.Resampling.BICUBIC, box)
    return model_input(np.asarray(cropped.convert("RGBA")), Preprocessing())


def _reference_tokens(pixels: Floats) -> Floats:
    with torch.inference_mode():
        return np.asarray(reference_model()(torch.from_numpy(pixels)).last_hidden_state.numpy())


def least_cosine(inputs: Sequence[Floats], quantise: bool) -> float:
    """The worst agreement between the graph's class token and that of transformers."""
    with tempfile.TemporaryDirectory() as folder:
        session = onnxruntime.InferenceSession(dinov2.model_file(Path(folder), quantise))
    ours = np.array([session.run(None, {"pixel_values": pixels[None]})[0][0, 0] for pixels in inputs])
    theirs = np.array([_reference_tokens(pixels[None])[0, 0] for pixels in inputs])
    return float((unit(ours) * unit(theirs)).sum(axis=1).min())


def main() -> None:
    given = [Path(argument) for argument in sys.argv[1:]]
    paths = sorted(path for each in given for path in (each, *each.rglob("*")) if path.is_file())
    if not paths:
        sys.exit(__doc__)
    pictures = [decode(path.read_bytes()).picture for path in paths[:: len(paths) // MOST_IMAGES + 1]]
    sizes = Preprocessing(224, 224), Preprocessing(98, 140)
    inputs = [model_input(picture, size) for picture in pictures for size in sizes]
    exact = least_cosine(inputs, quantise=False)
    print(f"least cosine: {exact:.6f} at fp32, {least_cosine(inputs, quantise=True):.4f} at int8")
    if exact < LEAST_COSINE:
        sys.exit(f"the graph must reach {LEAST_COSINE} before quantising")


if __name__ == "__main__":
    main()
