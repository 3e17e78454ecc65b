"""Search by colours alone: each wanted colour takes its share of an image from the pieces closest to it."""

import numpy as np

from intarsia.common.arrays import Floats, Rows
from intarsia.compare.explanation import Explanation, Pair
from intarsia.compare.terms import Terms
from intarsia.records.mosaic import TONE, objects_by_row, to_tones
from intarsia.records.palette import Palette, piece_shares

# The difference of tones that costs a half. Raising it forgives more.
HALF_COLOUR = 30.0
# A colour is present if it takes this part of its wanted share, or this much of the image. Raising them asks more.
_PRESENT_PART, _PRESENT_SHARE = 0.25, 0.1
# The part of the distance that absence decides, however small the absent colour's share.
_ABSENCE_WEIGHT = 0.5
# Raising it lets the most absent colour count for more beside the others.
_ABSENCE_POWER = 4


def distances(wanted: Palette, stored: Rows) -> Floats:
    """From 0 to 1 for each stored image. Wanted shares are above 0, and only their ratios matter."""
    return _total(wanted, *_costs(wanted, stored))


def explain(wanted: Palette, stored: Rows) -> list[Explanation]:
    """Each wanted colour, numbered as given, is paired with a large object close to it."""
    explanations = []
    shortfalls, absences = _costs(wanted, stored)
    totals = _total(wanted, shortfalls, absences).tolist()
    for found, costs, total in zip(objects_by_row(stored), shortfalls, totals, strict=True):
        gaps = np.linalg.norm(to_tones(wanted.colours)[:, None] - to_tones(found.colours), axis=2)
        pairs = [
            Pair(colour, int(np.argmin(row - HALF_COLOUR * found.areas)), Terms(colour=float(costs[colour])))
            for colour, row in enumerate(gaps)
            if len(row)
        ]
        explanations.append(Explanation(Terms(colour=total), pairs))
    return explanations


def _normalised(shares: Floats) -> Floats:
    scaled = np.asarray(shares, np.float64) / np.max(shares)
    return np.asarray(scaled / scaled.sum())


def absence(absences: Floats) -> Floats:
    """One number for each image, from one for each of its wanted colours."""
    return np.asarray((absences**_ABSENCE_POWER).mean(axis=1) ** (1 / _ABSENCE_POWER))


def _total(wanted: Palette, shortfalls: Floats, absences: Floats) -> Floats:
    shortfall = np.einsum("ic,c", shortfalls, _normalised(wanted.shares))
    return np.asarray(np.clip(shortfall + _ABSENCE_WEIGHT * (absence(absences) - shortfall), 0, 1))


def _costs(wanted: Palette, stored: Rows) -> tuple[Floats, Floats]:
    """Twice (images, colours), in 0..1: how far each colour is from its whole share, and from being present at all.

    The largest share is served first, and what is missing costs 1.
    """
    shares, whole = _normalised(wanted.shares), piece_shares(stored)
    tones, supply = stored["pieces"][:, TONE].astype(np.float32), whole.copy()
    shortfalls, absences = np.ones((2, len(stored), len(shares)))
    images = np.arange(len(stored))[:, None]
    for colour in np.argsort(-shares, kind="stable"):
        gaps = ((tones - to_tones(wanted.colours[colour])[:, None]) ** 2).sum(axis=1)
        closest = images, gaps.argsort(axis=1, kind="stable")
        likeness, share = HALF_COLOUR**2 / (gaps[closest] + HALF_COLOUR**2), max(shares[colour], 1e-12)
        taken, trace = _taken(supply[closest], share), min(_PRESENT_PART * share, _PRESENT_SHARE)
        supply[closest] -= taken
        shortfalls[:, colour] -= (taken * likeness).sum(axis=1) / share
        absences[:, colour] -= (_taken(whole[closest], trace) * likeness).sum(axis=1) / trace
    return np.clip(shortfalls, 0, 1), np.clip(absences, 0, 1)


def _taken(supply: Floats, share: float) -> Floats:
    """How much each piece gives towards a share, the first pieces first."""
    return np.asarray(np.diff(np.minimum(supply.cumsum(axis=1), share), prepend=0))
