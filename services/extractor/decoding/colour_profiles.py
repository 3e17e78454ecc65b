"""Samples in a file's own colour space to an sRGB picture."""

import io
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from intarsia.common.arrays import Picture

_TO_RGBA = {1: cv2.COLOR_GRAY2RGBA, 3: cv2.COLOR_RGB2RGBA}


def to_picture(samples: NDArray[np.uint8], mode: str, profile: bytes | None) -> Picture:
    """`samples` has the bands of a Pillow mode (L, RGB, LAB or CMYK), and may have straight alpha after them."""
    bands = Image.getmodebands(mode)
    colours = samples[..., :bands]
    transform = _transform(profile, mode) if profile else None
    if transform or mode in ("CMYK", "LAB"):
        image = Image.merge(mode, [Image.fromarray(colours[..., band]) for band in range(bands)])
        # Programs that write CMYK with no profile mean plain ink arithmetic, which is what Pillow does.
        colours = np.asarray(transform.apply(image) if transform else image.convert("RGB"))
    picture = np.asarray(cv2.cvtColor(colours, _TO_RGBA[colours.shape[2]]), np.uint8)
    if samples.shape[2] > bands:
        picture[..., 3] = samples[..., bands]
        picture.view(np.uint32)[picture[..., 3] == 0] = 0
    return picture


@lru_cache(maxsize=8)  # Building one takes far longer than applying it, and a collection has few profiles.
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is broken or made for another colour space: viewers then ignore it too."""
    intent, flags = ImageCms.Intent.RELATIVE_COLORIMETRIC, ImageCms.Flags.BLACKPOINTCOMPENSATION  # As editors convert.
    if mode == "L":
        flags |= ImageCms.Flags.NOOPTIMIZE  # The shortcut is off in dark greys.
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB", intent, flags)
    except ImageCms.PyCMSError:
        return None
