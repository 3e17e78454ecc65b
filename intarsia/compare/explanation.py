"""What every way of ranking says about a match."""

from typing import NamedTuple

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
