"""What earlier releases stored, as scripts/write_fixtures.py wrote it."""

import json
import tarfile
from contextlib import contextmanager
from pathlib import Path

from processes import RedisServer

ARCHIVES = sorted((Path(__file__).parents[1] / "fixtures").glob("format-*.tar.xz"))


def unpacked(archive, folder):
    """What the release itself answered, for each store."""
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return json.loads((folder / "expected.json").read_text())


@contextmanager
def released_store(archive, kind, folder):
    """The settings that open it, and what to expect of it."""
    expected = unpacked(archive, folder)[kind]
    if kind == "sqlite":
        yield {"data": folder}, expected
    else:
        with RedisServer(folder) as server:
            yield {"redis": server.url}, expected
