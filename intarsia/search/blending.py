"""Joins several distances into one. The matcher blends exact distances, and the indexer its estimates of them.

Each distance is first scaled so that 0.5 is borderline. The mean is geometric: a very close match in one respect
is strong evidence, while a poor one says little.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from intarsia.common.arrays import Floats
from intarsia.compare.borderline import BORDERLINE
from intarsia.sections.learned import Learned

Measure = Callable[[], Floats]
"""Called only if its distance has a share."""

# Added to every distance. Raising it keeps a very close match in one respect from deciding alone.
_FLOOR = 0.05
_BEYOND = 0.1


def scaled(distances: Floats, borderline: float) -> Floats:
    return np.asarray(np.clip(distances * (BORDERLINE / borderline), 0, 1))


def ramped(gaps: Floats, close: float, borderline: float, far: float) -> Floats:
    """For gaps from 0 to 2 that crowd into a narrow range. Order is kept beyond it too."""
    return np.interp(gaps, (0, close, borderline, far, 2), (0, _BEYOND, BORDERLINE, 1 - _BEYOND, 1)).astype(np.float32)


def proportional(cosine_distances: Floats, borderline: float) -> Floats:
    """As `scaled` up to the borderline. Beyond it, even unrelated images keep their order."""
    return ramped(cosine_distances, borderline * _BEYOND / BORDERLINE, borderline, max(1, 1.5 * borderline))


def blended(*parts: tuple[float, Measure]) -> Floats:
    """Each part is a share, and a measure of scaled distances."""
    total = sum(share for share, _ in parts)
    logs = sum(share / total * np.log(measure() + _FLOOR) for share, measure in parts if share)
    return np.asarray(np.clip(np.exp(logs) - _FLOOR, 0, 1))


def blended_models(shares: Mapping[Learned, float], measure: Callable[[Learned], Floats]) -> Floats:
    return blended(*((share, partial(measure, section)) for section, share in shares.items()))
