"""The default model: fetched from the Hugging Face hub and turned into an ONNX file, once."""

import tempfile
from pathlib import Path

from intarsia.arrays import Floats
from intarsia.settings import DEFAULT_MODEL

REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
PATCH = 14

_GRAPH_VERSION = 2


def model_file(cache: Path, quantise: bool) -> Path:
    """The graph's file under `cache`, built if it is not there yet."""
    precision = "int8" if quantise else "fp32"
    path = cache / f"dinov2-small-{REVISION[:12]}-{precision}-v{_GRAPH_VERSION}.onnx"
    if not path.exists():
        from intarsia.extractor.dinov2_graph import build  # Slow to import, and needed only this once.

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

    file = DEFAULT_MODEL, "model.safetensors"
    cached = try_to_load_from_cache(*file, revision=REVISION)
    return load_file(
        cached if isinstance(cached, str) else hf_hub_download(*file, revision=REVISION, cache_dir=scratch)
    )
