"""DINOv2-small: fetched from the Hugging Face hub and turned into an ONNX file, once."""

import tempfile
from pathlib import Path

from intarsia.common.arrays import Floats
from intarsia.models.encoder import OnnxEncoder, gpus
from intarsia.models.model import Model, Preprocessing

NAME = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"

_GRAPH_VERSION = 2
# 9 × 9 patches, or 7 × 10 for most photos: under a third of the usual work. Raising it is slower, and sees more detail.
_SIDE = 120


def model_file(cache: Path, quantise: bool) -> Path:
    """The graph's file under `cache`, built if it is not there yet."""
    precision = "int8" if quantise else "fp32"
    path = cache / f"dinov2-small-{REVISION[:12]}-{precision}-v{_GRAPH_VERSION}.onnx"
    if not path.exists():
        from intarsia.models.dinov2_graph import build  # Slow to import, and needed only this once.

        cache.mkdir(parents=True, exist_ok=True)
        # Another process may be doing the same; neither may see half a file.
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(build(published_weights(Path(folder)), quantise).SerializeToString())
            draft.replace(path)
    return path


def published_weights(scratch: Path) -> dict[str, Floats]:
    """From the hub client's own cache if they are there. That may be read-only, so a download goes to `scratch`."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from safetensors.numpy import load_file

    file = NAME, "model.safetensors"
    cached = try_to_load_from_cache(*file, revision=REVISION)
    return load_file(
        cached if isinstance(cached, str) else hf_hub_download(*file, revision=REVISION, cache_dir=scratch)
    )


def _encoder(preprocessing: Preprocessing, cache: Path) -> OnnxEncoder:
    return OnnxEncoder(model_file(cache, quantise=not gpus()), preprocessing)  # Quantised operators run on CPUs only.


DINOV2 = Model(NAME, f"{NAME}@{REVISION}", 384, Preprocessing(_SIDE, _SIDE, patch=14), _encoder, folded=True)
