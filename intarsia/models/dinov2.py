"""DINOv2-small, which knows subjects and shapes."""

from pathlib import Path

from intarsia.models.encoder import OnnxEncoder
from intarsia.models.model import Model, Preprocessing
from intarsia.models.published import HubFile, Published

_PUBLISHED = Published(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    {"model.safetensors": HubFile(88_249_960, "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1")},
    "intarsia.models.dinov2_graph:build",
)
# 9 × 9 patches, or 7 × 10 for most photos: under a third of the usual work. Raising it is slower, and sees more detail.
_SIDE = 120


def _image_encoder(preprocessing: Preprocessing, cache: Path) -> OnnxEncoder:
    return OnnxEncoder(_PUBLISHED.fetch(cache) / "image.onnx", preprocessing)


DINOV2 = Model(
    name=_PUBLISHED.repository,
    identity=_PUBLISHED.identity,
    width=384,
    preprocessing=Preprocessing(_SIDE, _SIDE, patch=14),
    image_encoder=_image_encoder,
    folded=True,
    photo_zoom=1.4,
    published=_PUBLISHED,
)
