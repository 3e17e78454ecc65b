"""What users would pick otherwise: SigLIP 2 by cosine, and SIFT with a homography. Needs PyTorch and transformers.

Each takes files and gives a (queries, gallery) matrix of distances. Transparency is laid on white.
"""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import transformers
from corpus import CACHE
from PIL import Image

from intarsia.client.queries import is_text
from intarsia.common.arrays import Floats, Picture
from intarsia.common.pipeline import batched
from intarsia.extractor.decoding.decode import decode
from intarsia.models.model import Model
from intarsia.models.siglip2 import SIGLIP2
from intarsia.records.vectors import unit

_SIDE, _KEYPOINTS, _RATIO, _REPROJECTION = 512, 1000, 0.8, 5.0


@cache
def reference(model: Model = SIGLIP2, dtype: torch.dtype = torch.float32) -> Any:
    return transformers.AutoModel.from_pretrained(model.name, revision=model.published.revision, dtype=dtype).eval()


@cache
def _tokenizer() -> Any:
    return transformers.AutoTokenizer.from_pretrained(SIGLIP2.name, revision=SIGLIP2.published.revision)


@torch.inference_mode()
def embed_images(paths: Sequence[Path], dtype: torch.dtype = torch.float32) -> Floats:
    """As its own processor does: each picture squeezed into 224 × 224."""
    pictures = (Image.fromarray(_on_white(path, _SIDE)) for path in paths)
    pixels = np.stack([picture.resize((224, 224), Image.Resampling.BILINEAR) for picture in pictures])
    planes = torch.from_numpy(pixels).permute(0, 3, 1, 2).to(dtype) / 127.5 - 1
    return unit(reference(dtype=dtype).vision_model(planes).pooler_output.float().numpy())


@torch.inference_mode()
def embed_texts(texts: Sequence[str]) -> Floats:
    tokens = _tokenizer()([text.strip().lower() for text in texts], padding="max_length", max_length=64)["input_ids"]
    return unit(reference().text_model(torch.tensor(tokens)).pooler_output.numpy())


def siglip2(queries: Sequence[Path], gallery: Sequence[Path]) -> Floats:
    asked = embed_texts([path.read_text() for path in queries]) if is_text(queries[0]) else _kept_embeddings(queries)
    return 1 - asked @ _kept_embeddings(gallery).T


def sift(queries: Sequence[Path], gallery: Sequence[Path]) -> Floats:
    """RootSIFT and a ratio test. The more inliers, the nearer."""
    with ThreadPoolExecutor(2) as pool:
        stored = list(pool.map(_keypoints, gallery))
        return -np.array(list(pool.map(lambda own: [_inliers(own, each) for each in stored], map(_keypoints, queries))))


def _kept_embeddings(paths: Sequence[Path]) -> Floats:
    """In bfloat16, and kept by content for the next run."""
    (folder := CACHE / "peer").mkdir(parents=True, exist_ok=True)
    files = {path: folder / f"{hashlib.sha256(path.read_bytes()).hexdigest()}.npy" for path in paths}
    for batch in batched([path for path in paths if not files[path].exists()], 16):
        for path, vector in zip(batch, embed_images(batch, torch.bfloat16), strict=True):
            np.save(files[path], vector)
    return np.array([np.load(files[path]) for path in paths])


def _on_white(path: Path, side: int) -> Picture:
    picture = decode(path.read_bytes(), side=side).picture
    opacity = picture[..., 3:] / np.float32(255)
    return np.rint(picture[..., :3] * opacity + 255 * (1 - opacity)).astype(np.uint8)


def _keypoints(path: Path) -> tuple[Floats, Floats]:
    grey = cv2.cvtColor(_on_white(path, _SIDE), cv2.COLOR_RGB2GRAY)
    points, descriptors = cv2.SIFT_create(_KEYPOINTS).detectAndCompute(grey, None)
    return np.float32([point.pt for point in points]), unit(np.sqrt(descriptors if points else np.zeros((0, 128))))


def _inliers(query: tuple[Floats, Floats], image: tuple[Floats, Floats]) -> int:
    (own_points, own), (points, descriptors) = query, image
    if min(len(own), len(descriptors)) < 4:
        return 0
    gaps, rows = 1 - own @ descriptors.T, np.arange(len(own))
    nearest = gaps.argmin(axis=1)
    least, gaps[rows, nearest] = gaps[rows, nearest], np.inf
    kept = least < _RATIO**2 * gaps.min(axis=1)
    if kept.sum() < 4:
        return 0
    _, mask = cv2.findHomography(own_points[kept], points[nearest[kept]], cv2.USAC_FAST, _REPROJECTION, maxIters=500)
    return 0 if mask is None else len(set(nearest[kept][mask.ravel() > 0]))
