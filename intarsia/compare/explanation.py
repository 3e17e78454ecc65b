"""What every way of ranking says about a match."""

from typing import NamedTuple

from intarsia.common.arrays import Floats
from intarsia.compare.terms import Terms


class Pair(NamedTuple):
    query_object: int
    image_object: int
    costs: Terms


class Explanation(NamedTuple):
    """Why one image got its score."""

    costs: Terms
    pairs: list[Pair]
    box: tuple[float, float, float, float] | None = None
    """Where the query lies in the image: left, top, right, bottom, as shares of its sides."""
    mirrored: bool = False
    agreeing_components: tuple[str, ...] = ()
    shares: tuple[tuple[str, float], ...] = ()
    """Of the distance, for each part of a query that has several."""


def with_model_costs(found: list[Explanation], costs: Floats) -> list[Explanation]:
    return [why._replace(costs=why.costs._replace(model=cost)) for why, cost in zip(found, costs.tolist(), strict=True)]
