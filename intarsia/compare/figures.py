"""Explains a match in which the figure is the one thing compared."""

from collections.abc import Iterable

import numpy as np

from intarsia.common.arrays import Mask, Rows
from intarsia.compare.explanation import Explanation, Pair
from intarsia.compare.terms import Terms
from intarsia.records.mosaic import OBJECTS


def explain_figures(query: Rows, stored: Rows, costs: Iterable[Terms], mirrored: Mask) -> list[Explanation]:
    """From mosaics. The objects that stand for the two figures are the one pair."""
    (own,), boxes = _figure_objects(query), (stored["figure"] / np.tile(stored["size"], 2)).tolist()
    return [
        Explanation(cost, [Pair(own, partner, cost)] if min(own, partner) >= 0 else [], tuple(box), is_mirrored)
        for cost, partner, box, is_mirrored in zip(
            costs, _figure_objects(stored), boxes, mirrored.tolist(), strict=True
        )
    ]


def _figure_objects(rows: Rows) -> list[int]:
    """For each row, the object whose box is most nearly the figure's, or -1."""
    gaps = np.abs(rows["boxes"].astype(np.float32) - rows["figure"][..., None]).sum(axis=1)
    gaps[np.arange(OBJECTS) >= rows["count"][:, None]] = np.inf
    return list(np.where(rows["count"] > 0, gaps.argmin(axis=1), -1).tolist())
