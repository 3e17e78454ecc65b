"""Checks the ONNX graphs against transformers. Needs PyTorch and transformers.

Usage: python benchmarks/model_check.py IMAGE_OR_FOLDER...
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from peers import embed_texts, reference

from intarsia.client.walking import find_images
from intarsia.common.arrays import Floats
from intarsia.common.settings import load_settings
from intarsia.extractor.decoding.decode import decode
from intarsia.models.dinov2 import DINOV2
from intarsia.models.encoder import model_input
from intarsia.models.sessions import open_session
from intarsia.models.siglip2 import SIGLIP2, TextTower
from intarsia.records.vectors import unit

LEAST_COSINE = 0.99
MOST_IMAGES = 100
TEXTS = [
    "a",
    "red running shoe",
    "ein roter laufschuh",
    "красные кроссовки",
    "赤いランニングシューズ",
    "حذاء أحمر",
    "👟 42",
]
TEXTS += ["coca-cola", "1234567890", "a navy handbag with a gold clasp, on a wooden table by a window, " * 3]


@torch.inference_mode()
def embeddings(paths: list[Path]) -> Iterator[tuple[str, str, list[tuple[Floats, Floats]]]]:
    """Ours beside the reference's. The pictures include flat black, flat white and noise."""
    cache, noise = (
        load_settings().cache.expanduser(),
        np.random.default_rng(0).integers(0, 256, (224, 224, 4), np.uint8),
    )
    pictures = [decode(path.read_bytes()).picture for path in paths]
    pictures += [each | np.uint8([0, 0, 0, 255]) for each in (noise, noise * 0, noise | 255)]
    for model, network in (SIGLIP2, reference().vision_model), (DINOV2, reference(DINOV2)):
        session = open_session(model.published.fetch(cache) / "image.onnx")
        inputs = [model_input(picture, model.preprocessing, model.photo_zoom or 1)[None] for picture in pictures]
        ours = [session.run(None, {"pixel_values": each})[0].reshape(-1, model.width)[0] for each in inputs]
        theirs = [network(torch.from_numpy(each)).pooler_output[0].numpy() for each in inputs]
        yield model.name, "images", list(zip(ours, theirs, strict=True))
    yield SIGLIP2.name, "texts", list(zip(map(TextTower(cache).embed, TEXTS), embed_texts(TEXTS), strict=True))


def main() -> None:
    if not (paths := find_images(sys.argv[1:])):
        sys.exit(__doc__)
    for name, kind, pairs in embeddings(paths[:: len(paths) // MOST_IMAGES + 1]):
        cosines = [float(unit(ours) @ unit(theirs)) for ours, theirs in pairs]
        print(f"{name}, {kind}: least cosine {min(cosines):.4f}, median {np.median(cosines):.4f}, of {len(cosines)}")
        if min(cosines) < LEAST_COSINE:
            sys.exit(f"it must reach {LEAST_COSINE}")


if __name__ == "__main__":
    main()
