"""Compiles hot loops with Numba, and keeps the machine code under INTARSIA_CACHE."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from intarsia.common.settings import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_KEPT_SECONDS = 7 * 24 * 3600
_SERVICES = "extractor", "indexer", "matcher"  # In a checkout they are links, which a walk does not follow.


def compiled(function: Function, fastmath: frozenset[str] = frozenset()) -> Function:
    """The loop releases the GIL, so threads use every core."""
    import numba  # Half a second that clients of a server need not pay.

    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, _folder()  # Numba reads it now. The caller's own loops keep theirs.
    try:
        compiler = numba.njit(nogil=True, cache=bool(_folder()), error_model="numpy", fastmath=set(fastmath))
        return cast(Function, compiler(function))
    finally:
        config.CACHE_DIR = usual


def compiled_loosely(function: Function) -> Function:
    """Faster, for loops whose results are not stored: their last bits may differ between processors."""
    return compiled(function, frozenset({"reassoc", "contract", "nsz", "arcp"}))


@cache
def _folder() -> str:
    """Named by all the sources, as Numba notices a change only in a loop's own file. Empty if it is not writable."""
    try:
        folder = cache_folder() / "compiled" / _digest_of_sources()
        folder.mkdir(parents=True, exist_ok=True)
        folder.touch()
    except (OSError, RuntimeError):  # The latter if there is no home.
        return ""
    for other in folder.parent.iterdir():
        with suppress(OSError):
            if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(other)
    return str(folder) if os.access(folder, os.W_OK) else ""


def _digest_of_sources() -> str:
    package, digest = Path(__file__).parents[1], hashlib.blake2b(digest_size=8)
    for path in sorted({path for part in ("", *_SERVICES) for path in (package / part).rglob("*.py")}):
        digest.update(path.read_bytes())
    return digest.hexdigest()
