"""Edge maps at six scales, as the modulus maxima of a wavelet transform, and their Hu invariants."""

import cv2
import numpy as np

from intarsia.common.arrays import Floats, Integers, Picture
from intarsia.common.compiling import compiled

SCALES, INVARIANTS = 6, 7
HU_DEGREES = np.array([2, 2, 2, 4, 3, 4])
"""The degrees of the second to seventh invariants as polynomials in the moments."""
_SIDE = 256
# A cut-out lighter than this is laid on black, since its outline would vanish on white.
_LIGHT_GREY = 224
# A spline and a spline's derivative, so that details are the gradient of the smoothed image. The derivative
# is wide because only every second sample is kept: a narrow one misses the edges that fall between.
_SPLINE = [np.array([0, 1, 3, 3, 1, 0]) / 8, np.array([1, 3, 2, -2, -3, -1]) / 6] * 2
# Weaker maxima, on a grey scale of 0..255, are noise.
_LEAST_MODULUS = 8.0
# The second to seventh invariants grow as these powers of the first when a figure is spread out.
_ORDERS = np.array([2, 3, 3, 6, 4, 6])
_STEPS = 32


def shape_table(picture: Picture) -> Integers:
    """(6, 7) bytes: the compressed invariants of each edge map, finest first. No edges give zeros.

    The first invariant becomes a logarithm, which tells how sparse and faint the edges are. The others are
    divided by powers of it and rooted, which tells how lopsided they lie. Signs, which noise flips, go.
    """
    table = np.zeros((SCALES, INVARIANTS))
    for scale, edges in enumerate(edge_maps(picture)):
        invariants = np.abs(cv2.HuMoments(cv2.moments(edges)).ravel())
        if (spread := invariants[0]) > 1e-6:
            table[scale, 0] = np.log(spread) + 2
            table[scale, 1:] = (invariants[1:] / spread**_ORDERS) ** (1 / HU_DEGREES)
    return np.rint(table * _STEPS).clip(0, 255).astype(np.uint8)


def edge_maps(picture: Picture) -> list[Floats]:
    """Six maps, each half the size of the last: the modulus, in 0..1, at its maxima and 0 elsewhere."""
    import pywt  # Only extraction pays for it.

    smooth, wavelet = _grey(picture), pywt.Wavelet("spline", _SPLINE)
    maps = []
    for _ in range(SCALES):
        smooth, (down, across, _) = pywt.dwt2(smooth, wavelet, mode="symmetric")
        maps.append(_maxima(np.ascontiguousarray(across), np.ascontiguousarray(down)))
    return maps


def _grey(picture: Picture) -> Floats:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGBA2GRAY).astype(np.float32)
    alpha = cv2.extractChannel(picture, 3)
    if alpha.min() < 255:
        ground = 0 if cv2.mean(grey, alpha)[0] > _LIGHT_GREY else 255
        grey = ground + (grey - ground) * alpha / 255
    height, width = grey.shape
    scale = _SIDE / max(height, width)
    return np.asarray(cv2.resize(grey, (round(width * scale), round(height * scale))), np.float32)


@compiled
def _maxima(across: Floats, down: Floats) -> Floats:
    """Keep a point whose modulus beats both neighbours along the gradient, taken to the nearest 45°."""
    rows, columns = across.shape
    squares = np.zeros((rows + 2, columns + 2), np.float32)
    for row in range(rows):
        for column in range(columns):
            squares[row + 1, column + 1] = across[row, column] ** 2 + down[row, column] ** 2
    edges = np.zeros((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            square = squares[row + 1, column + 1]
            if square < _LEAST_MODULUS**2:
                continue
            x, y = across[row, column], down[row, column]
            step_down = int(abs(y) > np.tan(np.pi / 8) * abs(x))
            step_across = int(abs(x) > np.tan(np.pi / 8) * abs(y))
            if step_down and x * y < 0:
                step_across = -step_across
            ahead = squares[row + 1 + step_down, column + 1 + step_across]
            behind = squares[row + 1 - step_down, column + 1 - step_across]
            if square >= ahead and square > behind:
                edges[row, column] = np.sqrt(square) / 255
    return edges
