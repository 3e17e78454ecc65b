"""The 2D vector: where one object lies relative to another, whatever their common shift and scale."""

from intarsia.common.arrays import Integers
from intarsia.common.compiling import compiled


@compiled
def relation(start: float, end: float, other_start: float, other_end: float) -> float:
    """Where the other span lies on one axis: below 1 wholly before, 2 centred, above 3 wholly after.

    Both spans must have a length. The result lies in (0, 4), and swapping the spans gives 4 minus it.
    """
    # γ = (α + β) / (β + 1), with the first span's length cancelled.
    gamma = (other_end - start) / ((end - start) + (other_end - other_start))
    if gamma < 0:
        return 1 / (1 - gamma)
    if gamma > 1:
        return 4 - 1 / gamma
    return 2 * gamma + 1


@compiled
def vector(boxes: Integers, first: int, second: int) -> tuple[float, float]:
    """(fx, fy) of two of the (n, 4) boxes: left, top, right, bottom."""
    one, other = boxes[first], boxes[second]
    return (
        relation(1.0 * one[0], 1.0 * one[2], 1.0 * other[0], 1.0 * other[2]),
        relation(1.0 * one[1], 1.0 * one[3], 1.0 * other[1], 1.0 * other[3]),
    )
