"""A file for each neural model, and what runs them."""

import os

from intarsia.common.settings import cache_folder

# Each library reads these as it loads. ONNX Runtime would otherwise queue usage reports on disk, and send them.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_XET_CACHE", str(cache_folder() / "xet"))
