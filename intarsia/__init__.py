"""Image search by objects: their colour, shape and place."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from intarsia.client.client import Client as Client
    from intarsia.client.uploads import Upload as Upload
    from intarsia.errors import IntarsiaError as IntarsiaError

_HOMES = {"Client": "client.client", "IntarsiaError": "errors", "Upload": "client.uploads"}


def __getattr__(name: str) -> Any:
    """Imports on first use, which keeps `intarsia --help` quick."""
    if name not in _HOMES:
        raise AttributeError(f"module 'intarsia' has no attribute {name!r}")
    return getattr(import_module(f"intarsia.{_HOMES[name]}"), name)
