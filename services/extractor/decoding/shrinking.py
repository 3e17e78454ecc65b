"""Reads a window of a large image as a small array, a band of rows at a time."""

from typing import Any

import cv2
import numpy as np
import pyvips
from numpy.typing import NDArray

from intarsia.extractor.decoding.file_formats import undecodable
from intarsia.extractor.decoding.framing import Window

MARGIN = 1.5
"""Whole-number shrinking stops this many times above the final size: nearer, the last step would blur."""


def shrink(image: pyvips.Image, window: Window, size: tuple[int, int], colours: int) -> NDArray[np.uint8]:
    """(height, width, bands) samples: the image's `colours` bands, then straight alpha if it has any."""
    part = image if window[2:] == (image.width, image.height) else image.crop(*window)
    if image.bands > colours + 1:
        part = part[: colours + 1]
    part = _eight_bit(part)
    is_weighted = image.bands > colours and window[2:] != size
    if is_weighted:  # So that colour hidden under transparent pixels counts for nothing.
        part = part.premultiply(max_alpha=255)
    factors = [max(1, int(have / want / MARGIN)) for have, want in zip(window[2:], size, strict=True)]
    if factors != [1, 1]:
        part = part.shrinkh(factors[0]).shrinkv(factors[1])  # Across first, which leaves shorter rows to hold.
    samples = _resize(_read(part), size)
    if window.top + window.height < image.height:  # A file is sound or not, whatever part of it is wanted.
        pyvips.Region.new(image).fetch(0, image.height - 1, 1, 1)
    return _unweighted(samples) if is_weighted else samples


def _eight_bit(image: pyvips.Image) -> pyvips.Image:
    if image.format == "uchar":
        return image
    if image.interpretation in ("lab", "labs"):  # Pillow's coding: L in 0..255, a and b about 128.
        gains, offsets = [1 / 128, 1 / 256, 1 / 256, 1 / 128], [0, 128.5, 128.5, 0]
        return image.colourspace("labs").linear(gains[: image.bands], offsets[: image.bands], uchar=True)
    if image.format in ("float", "double"):
        return image.linear(255, 0.5, uchar=True)
    if image.format != "ushort":
        raise undecodable("the file holds signed or 32-bit integers, which have no agreed black and white")
    return image.msb()


def _read(image: pyvips.Image) -> NDArray[Any]:
    """Through a region, which works in the calling thread; `Image.numpy` would hand over to others."""
    pixels = pyvips.Region.new(image).fetch(0, 0, image.width, image.height)
    dtype = np.uint8 if image.format == "uchar" else np.float32
    return np.frombuffer(pixels, dtype).reshape(image.height, image.width, -1)


def _resize(samples: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    # Up to a halving, linear interpolation weighs pixels almost as their areas do, six times faster.
    is_slight = samples.shape[1] <= 2 * size[0] and samples.shape[0] <= 2 * size[1]
    return np.atleast_3d(cv2.resize(samples, size, interpolation=cv2.INTER_LINEAR if is_slight else cv2.INTER_AREA))


def _unweighted(samples: NDArray[np.float32]) -> NDArray[np.uint8]:
    alpha = samples[..., -1]
    straight = samples * (255 / np.maximum(alpha, 1e-3))[..., None]
    straight[..., -1] = alpha
    return np.asarray(cv2.convertScaleAbs(straight), np.uint8)
