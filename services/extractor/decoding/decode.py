"""Image files to small upright sRGB pictures."""

import logging
from typing import NamedTuple

import cv2
import numpy as np
import pyvips
from PIL import Image

from intarsia.common.arrays import Picture
from intarsia.common.boxes import WHOLE, Box
from intarsia.common.settings import DEFAULT_MAX_PIXELS, DEFAULT_SVG_SECONDS
from intarsia.errors import InvalidArgumentError
from intarsia.extractor.decoding import file_formats, loading, svg
from intarsia.extractor.decoding.colour_profiles import to_picture
from intarsia.extractor.decoding.framing import Window, scaled, window
from intarsia.extractor.decoding.shrinking import MARGIN, shrink
from intarsia.scene.scene import PICTURE_SIDE

# Callers decode many images at once and never the same one twice.
pyvips.cache_set_max(0)
pyvips.concurrency_set(1)
cv2.setNumThreads(1)
logging.getLogger("pyvips").setLevel(logging.ERROR)  # A bad file would log a line a row, none with its name.

# To set an EXIF orientation upright: swap the axes, then mirror left to right, then top to bottom.
_TURNS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}
_MODES = {"cmyk": "CMYK", "lab": "LAB", "labs": "LAB"}


class Decoded(NamedTuple):
    """A small picture, and the upright size of the file it came from."""

    picture: Picture
    width: int
    height: int


def decode(
    data: bytes,
    box: Box = WHOLE,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    *,
    side: int = PICTURE_SIDE,
    svg_seconds: float = DEFAULT_SVG_SECONDS,
) -> Decoded:
    """Decode the part of an image file that lies in `box`, at up to `side` pixels. An animation is its first frame.

    Raises InvalidArgumentError, with the cause, if the file is unreadable or past a limit.
    """
    kind = file_formats.identify(data)
    if kind == "SVG":
        samples, width, height = svg.render(data, box, side, svg_seconds)
        return Decoded(to_picture(samples, "RGB", None), width, height)
    try:
        return _decode_raster(data, kind, box, side, max_pixels)
    except (InvalidArgumentError, MemoryError):
        raise
    except Exception as error:  # Pillow and pillow-heif meet a damaged file with errors of almost any type.
        raise file_formats.diagnosis(data, kind) from error


def _decode_raster(data: bytes, kind: str, box: Box, side: int, max_pixels: int) -> Decoded:
    image = loading.load(data, kind, max_pixels)
    swap, mirror, flip = _TURNS.get(loading.field(image, "orientation"), (0, 0, 0))
    order = -1 if swap else 1

    def stored_window(source: pyvips.Image) -> Window:
        width, height = (source.width, source.height)[::order]
        left, top, columns, rows = window(box, width, height)
        left, top = width - left - columns if mirror else left, height - top - rows if flip else top
        return Window(top, left, rows, columns) if swap else Window(left, top, columns, rows)

    _, _, columns, rows = stored_window(image)
    size = scaled(columns, rows, min(1, side / max(columns, rows)))
    source = loading.reduced(image, data, kind, min(columns / size[0], rows / size[1]) / MARGIN)
    mode = _MODES.get(image.interpretation, "RGB" if image.bands >= 3 else "L")
    samples = shrink(source, stored_window(source), size, Image.getmodebands(mode))
    picture = to_picture(samples, mode, loading.field(image, loading.PROFILE))
    pixels = picture.view(np.uint32)  # Whole pixels move several times faster than bytes.
    upright = (pixels.swapaxes(0, 1) if swap else pixels)[:: -1 if flip else 1, :: -1 if mirror else 1]
    return Decoded(np.ascontiguousarray(upright).view(np.uint8), *(image.width, image.height)[::order])
