"""Finds the image files under folders."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from intarsia.common.files import FilePath, absolute

_SUFFIX = re.compile(r"\.(jpe?g|jpe|jfif|a?png|webp|avif|gif|tiff?|bmp|svgz?|hei[cf])", re.IGNORECASE)
_SIGNATURE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|....ftyp(avif|hei[cx])", re.DOTALL)


def find_images(paths: Iterable[FilePath]) -> list[Path]:
    """The files named, and the images anywhere under the folders named but not hidden, each once.

    A path that is missing or a folder that cannot be listed is kept, so that reading it reports the cause.
    """
    return list(dict.fromkeys(found for path in paths for found in _walk(absolute(path), frozenset())))


def _walk(path: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    try:
        children = sorted(path.iterdir())
    except OSError:
        yield path
        return
    ancestors |= {path.resolve(), *path.resolve().parents}  # A link to any of these is a loop.
    for child in children:
        if child.name.startswith("."):
            continue
        if child.is_dir():
            if child.resolve() not in ancestors:
                yield from _walk(child, ancestors)
        elif _is_image(child):
            yield child


def _is_image(path: Path) -> bool:
    if not path.is_file():
        return False
    if _SUFFIX.fullmatch(path.suffix):
        return True
    try:
        with path.open("rb") as file:
            return bool(_SIGNATURE.match(file.read(12)))
    except OSError:
        return False
