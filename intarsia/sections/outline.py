"""The shape of an image's figure, without its colour, place, size or turn.

It is told by the outer contour, and by how the ink is spread, which shows holes and pieces.
"""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.common.compiling import compiled
from intarsia.records.section import Section
from intarsia.scene.scene import Scene
from intarsia.scene.silhouette import silhouette

POINTS = 40
TRAITS = 4
INVARIANTS = 135
STEPS_PER_UNIT = 100

Curve = NDArray[np.complexfloating[Any, Any]]
"""Evenly spaced points x + iy round a closed curve, centred on 0 with a mean squared radius of 1."""
Ink = cv2.typing.MatLike
"""0 where there is no figure, up to 255 where there is."""

_SIDE = 160
_SAMPLES = 3 * POINTS
_HARMONICS = 7
_RINGS = 6
_GAPS = (2, 3, 4, 6, 9, 13, 19, 28, 42, 64, _SIDE)
# Bulges are measured over arcs of this many samples each way. The trace keeps a short and a long one.
_REACHES, _SHORT_REACH, _LONG_REACH = (30, 15, 8, 4, 2), 4, 12
# Raising one makes that kind of invariant count for more beside the proportions: bulges, dents and the rings of ink.
_BULGE_GAIN, _DENT_GAIN, _RING_GAIN = 1.8, 1.6, 0.8
# Raising the level thins the ink. Raising the share makes separate pieces swell further before they count as one.
_INK_LEVEL, _WHOLE_SHARE = 100, 0.95
# Raising it makes the smallest harmonics, which are mostly noise, count for less.
_NOISE_FLOOR = 0.01


def outline_vectors(rows: Rows) -> Floats:
    """Vectors that mirroring does not change either, to compare by Euclidean distance."""
    return np.asarray(rows["invariants"] / np.float32(STEPS_PER_UNIT))


def _extract(scene: Scene) -> Rows:
    ink = _framed(silhouette(scene.picture).view(np.uint8) * np.uint8(255))
    curve = _evenly_spaced(_outer_contour(ink))
    length = _length(curve)
    bulges = [_bulges(curve, length, reach) for reach in _REACHES]
    invariants = [
        _BULGE_GAIN * _spectra(np.array([bulge.max(axis=0) for bulge in bulges])),
        _DENT_GAIN * _spectra(np.array([-bulge.min(axis=0) for bulge in bulges])),
        _RING_GAIN * _spectra(_rings(ink)),
        _proportions(curve),
    ]
    heading = np.roll(curve, 2) - np.roll(curve, -2)
    facing = np.sin(np.angle(heading * curve.conj()))
    short, long = (_bulges(curve, length, reach)[reach] for reach in (_SHORT_REACH, _LONG_REACH))
    trace = np.array([short, long, np.abs(curve) - 1, facing / 2])
    row = OUTLINE.blank()
    row["invariants"] = np.rint(np.concatenate(invariants) * STEPS_PER_UNIT).clip(0, 255)
    row["trace"] = np.rint(trace[:, :: _SAMPLES // POINTS] * STEPS_PER_UNIT).clip(-127, 127)
    return row


def _framed(ink: Ink) -> Ink:
    """Cropped to the figure and brought to one size."""
    left, top, width, height = cv2.boundingRect(ink)
    scale = _SIDE / max(width, height)
    size = max(2, math.ceil(width * scale)), max(2, math.ceil(height * scale))
    # No picture is twice this size, so linear interpolation passes over no pixel.
    scaled = cv2.resize(ink[top : top + height, left : left + width], size)
    # Stretching the range keeps a figure of hairlines or specks from fading away.
    return cv2.convertScaleAbs(scaled, alpha=255 / int(scaled.max()))


def _outer_contour(ink: Ink) -> Integers:
    """(n, 2) pixels round the figure. Separate pieces swell until nearly all of them are one."""
    contour, share = _largest_contour(ink > _INK_LEVEL)
    if share < _WHOLE_SHARE:
        margin = _SIDE // 4
        gaps = cv2.distanceTransform(
            np.pad(ink <= _INK_LEVEL, margin, constant_values=1).view(np.uint8), cv2.DIST_L2, 5
        )
        for gap in _GAPS:
            contour, share = _largest_contour(gaps <= gap)
            if share >= _WHOLE_SHARE:
                break
    return contour


def _largest_contour(mask: NDArray[np.bool_]) -> tuple[Integers, float]:
    """The contour of the largest piece, and that piece's share of the area."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    areas = [cv2.contourArea(contour) + len(contour) / 2 for contour in contours]
    return np.asarray(contours[areas.index(max(areas))], np.int32).reshape(-1, 2), max(areas) / sum(areas)


def _evenly_spaced(contour: Integers) -> Curve:
    points = contour[:, 0] + 1j * contour[:, 1]
    # Unsmoothed, the staircase of pixels would make slanted sides longer than level ones.
    points = np.convolve(np.take(points, np.arange(-2, len(points) + 3), mode="wrap"), np.ones(5), "valid")
    travelled = np.append(0, np.cumsum(np.abs(np.diff(points))))
    curve = np.interp(np.linspace(0, travelled[-1], _SAMPLES, endpoint=False), travelled, points)
    curve -= curve.mean()
    return np.asarray(curve / max(curve.std(), 1e-6))


def _length(curve: Curve) -> float:
    return max(float(np.abs(np.diff(curve)).sum() + abs(curve[0] - curve[-1])), 1e-6)


@compiled
def _bulges(curve: Curve, length: float, reach: int) -> Floats:
    """(2 × reach + 1, points): how far the arc round each point stands out from its chord, in half arcs.

    These are the string cuts of Wang and Gao, "Hierarchical string cuts", 2014.
    """
    bulges, half_arc = np.empty((2 * reach + 1, _SAMPLES)), length * reach / _SAMPLES
    for point in range(_SAMPLES):
        start = curve[point - reach]
        chord = curve[(point + reach) % _SAMPLES] - start
        levelling = chord.conjugate() / (abs(chord) + 1e-6) / half_arc
        for step in range(2 * reach + 1):
            bulges[step, point] = ((curve[(point - reach + step) % _SAMPLES] - start) * levelling).imag
    return bulges


def _rings(ink: Ink) -> Floats:
    """(rings, angles): the share of ink on circles about its centre, out to twice its radius of gyration."""
    moments = cv2.moments(ink)
    centre = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    radius = 2 * np.sqrt((moments["mu20"] + moments["mu02"]) / moments["m00"]) + 1
    polar = cv2.warpPolar(ink, (4 * _RINGS, 96), centre, radius, cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS)
    return np.asarray(polar.reshape(-1, _RINGS, 4).mean(axis=2).T / 255)


def _spectra(signals: Floats) -> Floats:
    """What no shift or reversal of each periodic signal changes: its low harmonics' sizes, and its spread."""
    sizes = np.abs(np.fft.rfft(signals)[:, :_HARMONICS]) / signals.shape[1]
    return np.asarray(np.sqrt(np.column_stack([sizes, signals.std(axis=1)]).ravel() + _NOISE_FLOOR))


def _proportions(curve: Curve) -> Floats:
    """Ratios in 0..1 that tell how stout, solid, boxy, round and smooth the figure is."""
    points = np.column_stack([curve.real, curve.imag]).astype(np.float32)
    hull = cv2.convexHull(points)
    area, hull_area = cv2.contourArea(points), cv2.contourArea(hull) + 1e-6
    box_area = np.prod(cv2.minAreaRect(hull)[1]) + 1e-6
    stretch = min(abs((curve**2).mean()), 1)
    stoutness = np.sqrt((1 - stretch) / (1 + stretch))
    lengths = np.array([2 * np.pi, cv2.arcLength(hull, closed=True)]) / _length(curve)
    return np.array([stoutness, area / hull_area, area / box_area, hull_area / box_area, area / np.pi, *lengths])


OUTLINE = Section(
    name="outline",
    dtype=np.dtype([("invariants", "u1", INVARIANTS), ("trace", "i1", (TRAITS, POINTS))]),
    extract=_extract,
)
"""`trace` describes evenly spaced points round the figure, from an arbitrary start."""
