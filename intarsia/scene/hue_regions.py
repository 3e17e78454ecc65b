"""Split a grid of colours by the peaks of its hue histogram. Black, grey and white are regions apart."""

import numpy as np

from intarsia.common.arrays import Floats, Integers
from intarsia.scene.scene import OPAQUE

MAX_REGIONS = 10
NEUTRAL_CHROMA = 10
"""A colour with less chroma than this is black, grey or white, and its hue means nothing."""
_BINS = 36
# The lightnesses at which black turns to grey, and grey to white.
_NEUTRAL_BANDS = (30, 80)
# Raising it leaves out larger specks.
_LEAST_SHARE = 0.01


def hue_labels(cells: Floats) -> Integers:
    """Label each cell with its region, largest first; -1 where it is transparent or its region is tiny."""
    lightness, u, v, opacity = cells.reshape(-1, 4).T
    is_visible = opacity > min(OPAQUE, opacity.max()) / 2
    has_hue = u * u + v * v >= NEUTRAL_CHROMA**2
    bins = np.rint(np.arctan2(v, u) * (_BINS / (2 * np.pi))).astype(np.intp) % _BINS
    peaks = _climb(np.bincount(bins[is_visible & has_hue], minlength=_BINS))
    groups = np.where(has_hue, peaks[bins], _BINS + np.digitize(lightness, _NEUTRAL_BANDS))

    sizes = np.bincount(groups[is_visible], minlength=groups.max() + 1)
    kept = np.argsort(-sizes, kind="stable")[:MAX_REGIONS]
    kept = kept[sizes[kept] > _LEAST_SHARE * sizes.sum()]
    ids = np.full(len(sizes), -1)
    ids[kept] = np.arange(len(kept))
    return np.where(is_visible, ids[groups], -1).reshape(cells.shape[:2])


def _climb(histogram: Integers) -> Integers:
    """For each bin of a circular histogram, the peak that it reaches by going uphill."""
    bins = np.arange(_BINS)
    around = (bins + np.array([[0], [-1], [1]])) % _BINS
    # The small slope settles ties, so that a flat top is one peak.
    smooth = np.array([2, 1, 1]) @ histogram[around] + bins / _BINS
    uphill: Integers = around[smooth[around].argmax(axis=0), bins]
    for _ in range(_BINS.bit_length()):
        uphill = uphill[uphill]
    return uphill
