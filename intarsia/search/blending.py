"""Joins several distances into one. The matcher blends exact distances, and the indexer its estimates of them.

Each distance is first scaled so that 0.5 is borderline. The mean is geometric: a very close match in one respect
is strong evidence, while a poor one says little.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from intarsia.common.arrays import Floats
from intarsia.sections.learned import Learned

Measure = Callable[[], Floats]
"""Called only if its distance has a share."""

BORDERLINE = 0.5
# Added to every distance. Raising it keeps a very close match in one respect from deciding alone.
_FLOOR = 0.05


def scaled(distances: Floats, borderline: float) -> Floats:
    return np.asarray(np.clip(distances * (BORDERLINE / borderline), 0, 1))


def blended(*parts: tuple[float, Measure]) -> Floats:
    """Each part is a share, and a measure of scaled distances."""
    total = sum(share for share, _ in parts)
    logs = sum(share / total * np.log(measure() + _FLOOR) for share, measure in parts if share)
    return np.asarray(np.clip(np.exp(logs) - _FLOOR, 0, 1))


def blended_models(sections: Sequence[Learned], measure: Callable[[Learned], Floats]) -> Floats:
    """A collection's models count alike."""
    return blended(*((1.0, partial(measure, section)) for section in sections))
