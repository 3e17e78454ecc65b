"""A plugin with a published model of a few kilobytes."""

import hashlib
import shutil
from dataclasses import replace

from intarsia.models.dinov2 import DINOV2
from intarsia.models.published import HubFile, Published
from intarsia.search.registry import Registry

WEIGHTS = bytes(range(256)) * 40


def build(files, folder, quantise):
    shutil.copy(files["weights"], folder / "weights")


_FILES = {"weights": HubFile(len(WEIGHTS), hashlib.sha256(WEIGHTS).hexdigest())}
_PUBLISHED = Published("tests/tiny", "0" * 40, _FILES, "tiny_published:build")
PLUGIN = Registry(models=(replace(DINOV2, name=_PUBLISHED.repository, published=_PUBLISHED),))
