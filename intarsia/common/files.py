"""Reads and writes files on the caller's side. A server never opens a path."""

import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from intarsia.common.settings import MIB
from intarsia.errors import FailedPreconditionError, InvalidArgumentError

FilePath = str | os.PathLike[str]

EXPORT_MAGIC = b"INTARSIA"
DRAWING_MARK = "Drawn by Intarsia"
"""In the header of a PNG of objects, so that the next one may replace it."""

_HEAD_BYTES = 128


def absolute(path: FilePath) -> Path:
    """Without "..", and with links left as they are named."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def read_image(source: bytes | FilePath, max_bytes: int) -> bytes:
    try:
        size = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
        check_size(size, max_bytes)
        return source if isinstance(source, bytes) else Path(source).read_bytes()
    except OSError as error:
        raise InvalidArgumentError(f"cannot read the file: {error.strerror}", "UNREADABLE_FILE") from None


@contextmanager
def replacing(file: FilePath, kind: str, signature: bytes) -> Iterator[BinaryIO]:
    """A new file that takes the place of `file` once it is whole.

    It replaces only a file whose start matches `signature`, a pattern.
    """
    path = Path(file).resolve()
    if not path.parent.is_dir():
        raise InvalidArgumentError(f"there is no folder {path.parent}", "BAD_PATH")
    if path.exists() and not (path.is_file() and _starts_like(path, signature)):
        raise FailedPreconditionError(f"{file} exists and is not {kind}; choose another name", "FILE_EXISTS")
    unfinished = path.with_name(f".intarsia-{secrets.token_hex(4)}.unfinished")
    try:
        with unfinished.open("xb") as written:
            if path.exists():
                shutil.copymode(path, unfinished)
            yield written
            written.flush()
            os.fsync(written.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def media_type(preview: bytes) -> str:
    return "image/webp" if preview.startswith(b"RIFF") else "image/jpeg"


def check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise InvalidArgumentError(
            f"the image takes {size / MIB:.1f} MiB; the limit is {max_bytes // MIB} MiB", "IMAGE_TOO_LARGE"
        )


def _starts_like(path: Path, signature: bytes) -> bool:
    """An empty file has nothing to lose."""
    with path.open("rb") as file:
        return (head := file.read(_HEAD_BYTES)) == b"" or bool(re.match(signature, head, re.DOTALL))
