"""An image's main colours, worked out from its regions."""

from typing import NamedTuple

import numpy as np

from intarsia.common.arrays import Floats, Rows
from intarsia.common.compiling import compiled
from intarsia.records.mosaic import OPACITY, PIECES, TONE, read_only, to_colours

MOST_COLOURS = 8
SMALLEST_SHARE = 0.02
"""Raising it leaves more of an image's minor colours out of its palette."""
# Tones closer than this are shades of one colour. Raising it gives fewer, broader colours.
_SHADE = 16.0


class Palette(NamedTuple):
    colours: Floats
    """(n, 3): L*, u*, v*."""
    shares: Floats
    """(n,)."""


def piece_shares(rows: Rows) -> Floats:
    """(n, PIECES): each piece's share of what is visible. All are 0 for a fully transparent image."""
    areas = _piece_areas(read_only(rows))
    areas *= rows["pieces"][:, OPACITY]
    return np.asarray(areas / np.maximum(areas.sum(axis=1, keepdims=True), 1))


@compiled
def _piece_areas(rows: Rows) -> Floats:
    areas = np.zeros((len(rows), PIECES))
    counts = np.empty((4, PIECES), np.int32)  # Neighbouring cells add to separate counters, and need not wait.
    for image in range(len(rows)):
        counts[:] = 0
        labels, size = rows[image]["labels"], rows[image]["size"]
        for y in range(size[1]):
            for x in range(size[0]):
                counts[x & 3, labels[y, x]] += 1
        for piece in range(PIECES):
            areas[image, piece] = counts[0, piece] + counts[1, piece] + counts[2, piece] + counts[3, piece]
    return areas


def palette(row: Rows) -> Palette:
    """Up to MOST_COLOURS colours, commonest first. Shares add up to 1, unless nothing is visible."""
    tones = row["pieces"].reshape(-1, PIECES)[TONE].T.astype(np.float64)
    shares = piece_shares(np.asarray(row).reshape(1))[0]
    if not shares.any():
        return Palette(np.empty((0, 3)), np.empty(0))
    alike = np.linalg.norm(tones[:, None] - tones, axis=2) < _SHADE
    unclaimed = shares.copy()
    centres: list[Floats] = []
    while len(centres) < MOST_COLOURS:
        claimed = unclaimed * alike[(alike @ unclaimed).argmax()]
        if centres and claimed.sum() < SMALLEST_SHARE:
            break
        centres.append(claimed @ tones / claimed.sum())
        unclaimed -= claimed
    nearest = np.linalg.norm(tones[:, None] - np.array(centres), axis=2).argmin(axis=1)
    totals = shares @ np.eye(len(centres))[nearest]
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    return Palette(to_colours(np.array(centres)[order]), totals[order])
