"""A layout says which code lies where in an entry, so that each view's can be kept or made again by itself."""

import zlib
from collections.abc import Iterable

import numpy as np

from intarsia.v1.records_pb2 import StoredCodebooks

LAYOUT = np.dtype([("stamp", "<u4"), ("size", "<u2")])
NO_CODES = bytes(LAYOUT.itemsize)
"""An empty layout would be taken for format 1."""

# In the order of their codes, with each one's bytes.
_FORMAT_1_VIEWS = {
    "elements": 14,
    "figure": 56,
    "frame": 72,
    "colours": 32,
    "texture": 40,
    "outline": 32,
    "embedding": 72,
    "stencil": 40,
    "partners": 32,
    "hues": 32,
    "shades": 128,
    "cells": 2,
    "ground": 1,
}


def layout_of(codes: Iterable[tuple[str, bytes, int]]) -> bytes:
    """From each code's view key, table and size."""
    return np.array(
        [(zlib.crc32(table, zlib.crc32(key.encode())), size) for key, table, size in codes], LAYOUT
    ).tobytes()


def in_current_format(stored: StoredCodebooks) -> StoredCodebooks:
    if not stored.centroids:
        return stored
    tables = {**stored.centroids, **({"ground": b""} if "shades" in stored.centroids else {})}
    keys = {name: f"{name}.1" for name in _FORMAT_1_VIEWS if name in tables}
    if "cells" in keys:
        keys["cells"] = "+".join(
            ["lists.1", *(keys[name] for name in ("embedding", "texture", "figure") if name in keys)]
        )
    return StoredCodebooks(
        version=stored.version,
        image_count=stored.image_count,
        tables={key: tables[name] for name, key in keys.items()},
        format_1_version=stored.version,
        format_1_layout=layout_of((key, tables[name], _FORMAT_1_VIEWS[name]) for name, key in keys.items()),
    )
