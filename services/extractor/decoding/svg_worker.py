"""The process that draws SVG files: pickled requests on standard input, replies on standard output.

It enforces its own limits, so they hold even if its parent is killed.
"""

import gzip
import io
import math
import os
import pickle
import re
import resource
import signal
import sys
import zlib
from contextlib import suppress
from xml.etree import ElementTree
from xml.parsers.expat import errors as expat

import pyvips

from intarsia.common.boxes import Box
from intarsia.extractor.decoding.framing import MAX_SIDE, scaled, window

_MAX_MEMORY = 1 << 30
_MAX_NOMINAL_SIDE = 2**31 - 1
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PIXELS_IN = {"": 1, "px": 1, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4, "pt": 96 / 72, "pc": 16, "em": 16, "ex": 8}
_ENDS_EARLY = {expat.codes[text] for text in (expat.XML_ERROR_NO_ELEMENTS, expat.XML_ERROR_UNCLOSED_TOKEN)}
_TRUNCATED = "the SVG file is truncated"


class _RefusedError(Exception):
    pass


def _draw(data: bytes, box: Box, side: int) -> tuple[bytes, int, int, int]:
    """RGBA pixels, how many of them make a row, and the nominal width and height."""
    root = _parse(data)
    view = _view_size(root)
    width, height = _nominal_size(root, view)
    if not view:
        root.set("viewBox", f"0 0 {width} {height}")
    if not view or math.isclose(view[0] / view[1], width / height, rel_tol=0.01):
        root.set("preserveAspectRatio", "none")  # Or rounding the size would leave a transparent edge.
    wanted = max(width * (box[2] - box[0]), height * (box[3] - box[1]), max(width, height) * side / MAX_SIDE)
    columns, rows = scaled(width, height, side / wanted)
    root.set("style", f"{root.get('style', '')};width:{columns}px!important;height:{rows}px!important")
    part = window(box, columns, rows)
    pixels = bytes(pyvips.Region.new(_load(root)).fetch(*part))
    return pixels, part.width, *scaled(width, height, min(1, _MAX_NOMINAL_SIDE / max(width, height)))


def _parse(data: bytes) -> ElementTree.Element:
    """Reads no external entity, and nothing after the root element's end."""
    file = gzip.open(io.BytesIO(data)) if data.startswith(b"\x1f\x8b") else io.BytesIO(data.lstrip())  # noqa: SIM115
    events = ElementTree.iterparse(file, ("start", "end"))
    try:
        root: ElementTree.Element = next(events)[1]
        if (name := root.tag.rpartition("}")[2]) != "svg":
            raise _RefusedError(f"the file is HTML or other markup, not SVG: it starts with <{name[:40]}>")
        next(event for event, element in events if element is root)  # Parses up to its end.
        return root
    except EOFError:
        raise _RefusedError(_TRUNCATED) from None
    except (ElementTree.ParseError, OSError, zlib.error, ValueError, LookupError) as error:
        is_cut = getattr(error, "code", None) in _ENDS_EARLY
        raise _RefusedError(_TRUNCATED if is_cut else f"the file is not well-formed SVG: {error}") from None


def _view_size(root: ElementTree.Element) -> tuple[float, float] | None:
    size = [float(number) for number in re.findall(_NUMBER, root.get("viewBox", ""))[2:]]
    return (size[0], size[1]) if len(size) == 2 and all(map(_is_usable, size)) else None


def _nominal_size(root: ElementTree.Element, view: tuple[float, float] | None) -> tuple[float, float]:
    width, height = _length(root.get("width", "")), _length(root.get("height", ""))
    if width and height:
        return width, height
    if not view:
        drawn = _load(root)  # librsvg measures what is drawn.
        return width or drawn.width, height or drawn.height
    scale = width / view[0] if width else height / view[1] if height else 1
    return view[0] * scale, view[1] * scale


def _length(text: str) -> float | None:
    """In CSS pixels. None for a percentage, which needs a page."""
    match = re.fullmatch(rf"\s*({_NUMBER})([a-z]*)\s*", text)
    length = float(match[1]) * _PIXELS_IN.get(match[2], 0) if match else 0
    return length if _is_usable(length) else None


def _is_usable(length: float) -> bool:
    return 1e-30 < length < 1e30


def _load(root: ElementTree.Element) -> pyvips.Image:
    """From a buffer, librsvg has no base address and follows no link but `data:`."""
    # CSS has 96 pixels an inch. libvips also enlarges by dpi / 72, which the scale undoes.
    return pyvips.Image.svgload_buffer(ElementTree.tostring(root, "utf-8"), dpi=96, scale=72 / 96, unlimited=True)


def _reply(data: bytes, box: Box, side: int) -> tuple[bytes, int, int, int] | str:
    try:
        return _draw(data, box, side)
    except _RefusedError as error:
        return str(error)
    except RecursionError:
        return "the SVG file is nested too deeply"
    except MemoryError:
        os.abort()  # As librsvg does.
    except pyvips.Error as error:
        detail = " ".join(error.detail.removeprefix("svgload_buffer:").split())[:200]
        return f"the SVG file is faulty, or drawing it takes too much memory ({detail})"


def main() -> None:
    pyvips.cache_set_max(0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # Which ends the process, even in native code.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # A lower limit is in force, or the system has none.
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY, _MAX_MEMORY))
    with suppress(EOFError):
        while True:
            data, box, side, seconds = pickle.load(sys.stdin.buffer)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            reply = _reply(data, box, side)
            signal.setitimer(signal.ITIMER_REAL, 0)
            pickle.dump(reply, sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
