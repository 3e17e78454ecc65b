"""Histograms of colour and of detail, pooled over the whole picture.

Bins overlap, so a slight change in the picture is a slight change in the vector. Each histogram is stored
as the square roots of its shares, which makes a dot product its Hellinger kernel.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from intarsia.common.arrays import Floats, Integers, Picture, Rows
from intarsia.records.section import Section
from intarsia.records.vectors import quantised, unit
from intarsia.scene.scene import Scene

# Every picture is measured at one size, so that a thumbnail has the texture of its source.
SIDE = 160
TYPICAL_FILE = Path(__file__).with_name("typical_texture.txt")

_COLOUR_WIDTH, _TEXTURE_WIDTH = 93, 51
# Raising one makes that histogram count for more beside the colours.
_DIRECTION_GAIN, _STRENGTH_GAIN, _PATTERN_GAIN = 3.0, 1.0, 1.5
# By how many greys a neighbour must be lighter. Raising them takes more of a picture for flat.
_FINE_MARGIN, _COARSE_MARGIN = 1, 8
# The centres of bins: in L*a*b*, in degrees, and in L*a*b* per pixel. Raising one moves its bin.
_LIGHTNESSES, _CHROMAS, _HUES = (10, 50, 90), (2, 8, 25, 60), 10
_DIRECTIONS = 0, 3, 10, 25, 45, 65, 80, 87, 90
_LIGHTNESS_SLOPES, _CHROMA_SLOPES = (0.3, 2, 8), (0.2, 0.7, 2, 6)
_RING = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)]


def texture_vectors(rows: Rows, colour: float = 1, texture: float = 1) -> Floats:
    """Unit vectors to compare by dot product, with the colour and the texture dimensions counting so much."""
    gains = np.repeat([colour, texture], [_COLOUR_WIDTH, _TEXTURE_WIDTH]) / (max(colour, texture) or 1)
    return unit(rows["vector"] * np.sqrt(gains, dtype=np.float32))


def _extract(scene: Scene) -> Rows:
    row = TEXTURE.blank()
    # Without the subtraction, an unremarkable photo would be near to every other.
    row["vector"] = quantised(histograms(scene.picture) - _typical())
    return row


def histograms(picture: Picture) -> Floats:
    """The colour histogram, then those of texture. Those that vary less among photos are scaled up."""
    fine = _scaled(cv2.cvtColor(picture, cv2.COLOR_RGBA2mRGBA), SIDE)
    grey = cv2.cvtColor(fine, cv2.COLOR_RGBA2GRAY).astype(np.float32)
    grey += (255 - fine[..., 3]) * np.float32(0.5)  # On grey, black and white marks both keep their edges.
    coarse = cv2.cvtColor(_scaled(fine, SIDE // 2), cv2.COLOR_mRGBA2RGBA).astype(np.float32) / 255
    lab = np.asarray(cv2.cvtColor(coarse[..., :3], cv2.COLOR_RGB2Lab), np.float32)
    cells = _scaled(grey, SIDE // 4)
    return np.concatenate(
        [
            _rooted(_colours(lab[::2, ::2].reshape(-1, 3), coarse[::2, ::2, 3].ravel())),
            _DIRECTION_GAIN * _rooted(_edge_directions(grey)),
            _STRENGTH_GAIN * _rooted(_edge_strengths(lab)),
            _PATTERN_GAIN * _rooted(_patterns(grey, _FINE_MARGIN)),
            _PATTERN_GAIN * _rooted(np.append(_patterns(cells, _COARSE_MARGIN), _patterns(-cells, _COARSE_MARGIN))),
        ]
    )


@cache
def _typical() -> Floats:
    return np.loadtxt(TYPICAL_FILE)


def _scaled(image: cv2.typing.MatLike, side: int) -> cv2.typing.MatLike:
    height, width = image.shape[:2]
    scale = side / max(height, width)
    size = max(3, round(width * scale)), max(3, round(height * scale))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def _rooted(counts: Floats) -> Floats:
    return np.asarray(np.sqrt(counts.ravel() / max(counts.sum(), 1e-9)))


def _shares(values: Floats | Integers, centres: Sequence[float] | Floats) -> Floats:
    """(bins, values): each value shared between the two bins whose centres it lies between."""
    bins = np.arange(len(centres), dtype=np.float32)
    places = np.interp(values.ravel(), centres, bins).astype(np.float32)
    return np.asarray(np.maximum(1 - np.abs(places - bins[:, None]), 0))


def _colours(lab: Floats, opacity: Floats) -> Floats:
    """Three lightnesses, each in grey and in three strengths of every hue."""
    lightness = _shares(lab[:, 0], _LIGHTNESSES) * opacity
    chroma = _shares(np.hypot(lab[:, 1], lab[:, 2]), _CHROMAS)
    hue = _shares(np.arctan2(lab[:, 2], lab[:, 1]), np.linspace(-np.pi, np.pi, _HUES + 1))
    hue[0] += hue[_HUES]
    tones = (lightness[:, None] * chroma[1:]).reshape(-1, len(lab))
    return np.append(lightness @ chroma[0], tones @ hue[:_HUES].T)


def _edge_directions(grey: Floats) -> Floats:
    """Blind to mirroring. Bins are narrow near level and upright, where built things have their edges."""
    across, down = np.abs(cv2.Scharr(grey, -1, 1, 0)), np.abs(cv2.Scharr(grey, -1, 0, 1))
    strength, angle = cv2.cartToPolar(across, down, angleInDegrees=True)
    by_degree = np.bincount((angle + 0.5).astype(np.uint8).ravel(), strength.ravel(), minlength=91)
    return _shares(np.arange(91), _DIRECTIONS) @ by_degree


def _edge_strengths(lab: Floats) -> Floats:
    """How steeply lightness changes, against how steeply chroma does at the same place."""
    across, down = (cv2.Scharr(lab, -1, x, 1 - x, scale=1 / 32)[::2, ::2] for x in (1, 0))
    squares = across**2 + down**2
    lightness = _shares(np.sqrt(squares[..., 0]), _LIGHTNESS_SLOPES)
    return lightness @ _shares(np.sqrt(squares[..., 1] + squares[..., 2]), _CHROMA_SLOPES).T


def _patterns(grey: cv2.typing.MatLike, margin: float) -> Floats:
    """Uniform local binary patterns (Ojala et al., 2002): spots, corners, edges and flats."""
    centre = grey[1:-1, 1:-1] + margin
    height, width = centre.shape
    codes = np.zeros((height, width), np.uint8)
    for y, x in _RING:
        codes += codes + (grey[y : y + height, x : x + width] > centre)
    return np.bincount(_pattern_kinds(), np.bincount(codes.ravel(), minlength=256)).astype(np.float32)


@cache
def _pattern_kinds() -> Integers:
    """For each ring of 8 bits: how many are set if they form one arc, and otherwise 9."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.int64)
    return np.where((bits != np.roll(bits, 1, axis=1)).sum(axis=1) <= 2, bits.sum(axis=1), 9)


TEXTURE = Section(name="texture", dtype=np.dtype([("vector", "i1", _COLOUR_WIDTH + _TEXTURE_WIDTH)]), extract=_extract)
"""The vector holds the colour dimensions, then the texture dimensions."""
