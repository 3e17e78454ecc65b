"""Boils a query's figure down to probes, which are cheap to try at any place in an image.

A probe is two points. The first should have a certain tone, and the two should differ as much as they do in
the query: that finds a figure whatever its colours, and keeps a plain one from fitting inside a larger blot.
"""

from typing import NamedTuple

import cv2
import numpy as np

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.records.mosaic import FULL, OPACITY, SIDE, TONE, label_grid

PROBES = 128
# Tones that differ by more than this, summed over their channels, are simply different.
LARGEST_GAP = 40
TONE_OFFSET = 128
# As shares of the figure's longer side: the image is likely to show it at a lower resolution.
# Raising them heeds coarser features.
_BLUR, _PROBE_LENGTH = 0.04, 0.15
# A probe across an edge is this many times as likely to be chosen as one on flat paint.
_EDGE_PREFERENCE = 5.0
# Probes start where the blurred figure is this opaque, if that is this share of it. Raising the first avoids its rim.
_CORE_OPACITY, _LEAST_CORE = 0.7, 0.3


class Probes(NamedTuple):
    points: Floats
    """(4, PROBES): x and y of both points, from the centre of the figure, as shares of its longer side."""
    tones: Integers
    """(3, PROBES) bytes, raised by TONE_OFFSET."""
    contrasts: Integers
    """(PROBES,) bytes, up to LARGEST_GAP."""
    extent: Floats
    """The width and height of the figure, as shares of its longer side."""


def choose_probes(query: Rows) -> Probes:
    """The same query always gives the same probes, and any first few of them are a fair sample."""
    left, top, right, bottom = query["figure"][0].tolist()
    size = np.array([right - left, bottom - top])
    cells = query["pieces"][0].T[label_grid(query)[top:bottom, left:right]].astype(np.float32)
    inside = cells[..., OPACITY] > FULL // 2
    weighted = np.dstack([cells[..., TONE] * inside[..., None], inside])
    blurred = cv2.GaussianBlur(weighted, (0, 0), _BLUR * size.max())
    margin = SIDE // 4
    tones = np.pad(blurred[..., :3] / np.maximum(blurred[..., 3:], 1e-3), ((margin,), (margin,), (0,)))
    # Around a cut-out lies something that differs from it; around a crop, nobody knows what lies.
    ground = np.pad(~inside, margin, constant_values=not inside.all())
    known = np.pad(inside, margin) | ground

    core = inside & (blurred[..., 3] > _CORE_OPACITY)
    starts = np.argwhere(core if core.sum() > _LEAST_CORE * inside.sum() else inside if inside.any() else ~inside)
    random = np.random.default_rng(0)
    first = starts[random.integers(len(starts), size=16 * PROBES)] + margin
    turn = random.uniform(0, 2 * np.pi, len(first))
    length = _PROBE_LENGTH * size.max()
    second = first + np.rint(length * np.column_stack([np.sin(turn), np.cos(turn)])).astype(int)
    second = np.where(known[*second.T, None], second, first)
    contrasts = np.minimum(np.abs(tones[*first.T] - tones[*second.T]).sum(axis=1), LARGEST_GAP)
    contrasts[ground[*second.T]] = LARGEST_GAP

    preference = np.interp(contrasts, (0, LARGEST_GAP), (1, _EDGE_PREFERENCE))
    chosen = random.permutation(np.argsort(np.arange(len(first)) / preference)[:PROBES])
    points = [(point[chosen, ::-1] - margin + 0.5 - size / 2) / size.max() for point in (first, second)]
    return Probes(
        np.ascontiguousarray(np.hstack(points).T, np.float32),
        np.ascontiguousarray(np.rint(tones[*first[chosen].T].T + TONE_OFFSET), np.uint8),
        contrasts[chosen].astype(np.uint8),
        size / size.max(),
    )
