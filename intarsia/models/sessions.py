"""Opens graphs in ONNX Runtime."""

from pathlib import Path
from typing import Any

_GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "ROCMExecutionProvider")


def open_session(file: Path) -> Any:
    """Each run uses one core, so call it from a thread per core."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options, [*gpus(), "CPUExecutionProvider"])


def gpus() -> list[str]:
    import onnxruntime

    return [name for name in _GPU_PROVIDERS if name in onnxruntime.get_available_providers()]
