"""The ranking behind the similar, sketch and part modes: align the query, verify it, pair its objects."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from intarsia.common.arrays import Floats, Integers, Mask, Rows
from intarsia.compare.borderline import centred
from intarsia.compare.explanation import Explanation, Pair
from intarsia.compare.partners import pair
from intarsia.compare.terms import LAYOUT_TERM, Terms
from intarsia.compare.verification import Tolerance, verify
from intarsia.records.mosaic import mirrored

MOST_PAIRS = 8
# A weight with this share of the total switches its effect on the other terms half on. Raising it does so later.
_HALF_ON = 0.03
# Raising it calls an image mirrored only if it fits still more clearly better that way.
_MIRROR_PENALTY = 0.005
# The layout cost of a partner that lies too far from the box that was found to explain it. Raising it shows more pairs.
_FAR_AWAY = 0.85


class Alignment(NamedTuple):
    """One way to lay a query over a batch: its `query_box` on each image's box, in cells."""

    query: Rows
    query_box: Floats
    boxes: Floats
    """An empty box means that this way does not apply to the image."""
    penalty: Floats | float = 0.0


class Method(NamedTuple):
    """How one mode aligns and compares."""

    weights: Terms
    """The default weights."""
    align: Callable[[Rows, Rows, Terms], Iterator[Alignment]]
    tolerance: Tolerance
    borderline: Terms
    """The costs that score 0.5: true matches mostly cost less, and unrelated images more. Raising one raises scores."""
    paired: Terms = Terms()
    """The share of each cost that paired objects decide, however much layout counts."""
    locates: bool = False
    """Whether explanations say where the query lies."""


def facings(query: Rows, mirror: bool) -> list[Rows]:
    return [query, mirrored(query)] if mirror else [query]


def frames_of(rows: Rows) -> Floats:
    return np.hstack([np.zeros((len(rows), 2)), rows["size"]])


class Matches(NamedTuple):
    """One row for each stored image."""

    distances: Floats
    costs: Floats
    boxes: Floats
    mirrored: Mask
    partners: Integers
    partner_costs: Floats

    def take(self, rows: Integers) -> "Matches":
        return Matches._make(column[rows] for column in self)


def match(query: Rows, stored: Rows, weights: Terms, method: Method, mirror: bool = False) -> Matches:
    """How each stored image best fits the query or, with `mirror`, its reflection. Distances run from 0 to 1."""
    best, *others = _matches(query, stored, weights, method, mirror)
    for other in others:
        is_better = other.distances < best.distances
        for column, rival in zip(best, other, strict=True):
            cast(Any, column)[is_better] = rival[is_better]
    return best


def explain(matches: Matches, stored: Rows, method: Method) -> list[Explanation]:
    """The costs, paired objects and place behind each distance."""
    boxes = np.clip(matches.boxes / np.tile(stored["size"], 2), 0, 1)
    pairs = _main_pairs(matches.partners, matches.partner_costs, method)
    return [
        Explanation(Terms.of_visual(costs), paired, tuple(box) if method.locates else None, is_mirrored)
        for costs, paired, box, is_mirrored in zip(
            matches.costs.tolist(), pairs, boxes.tolist(), matches.mirrored.tolist(), strict=True
        )
    ]


def _matches(query: Rows, stored: Rows, weights: Terms, method: Method, mirror: bool) -> Iterator[Matches]:
    shares = (weights if weights.visual.any() else method.weights).visual
    shares /= shares.max()  # The sum of huge weights would overflow.
    shares /= shares.sum()
    sees = Terms.of_visual((1 + _HALF_ON) * shares / (shares + _HALF_ON))
    # A part's scale comes from fitting its layout, and means nothing without it.
    sees_size = sees.layout if method.locates else 1.0
    overlay_shares = sees.layout * (1 - method.paired.visual)
    for facing in facings(query, mirror):
        is_mirrored = facing is not query
        for alignment in method.align(facing, stored, Terms.of_visual(shares)):
            if len(stored) and not alignment.boxes.any():
                continue
            laid = alignment.query, alignment.query_box, stored, alignment.boxes
            partners = pair(*laid, shares, method.tolerance.half_colour, sees_size)
            colour, outline, texture, pattern = verify(*laid, method.tolerance)
            # Without colour, outlines alone show the layout. Without layout, only paired objects count.
            layout = outline + sees.colour * (pattern - outline)
            overlaid = np.column_stack([colour, outline, texture, layout])
            costs = np.clip(partners.totals + overlay_shares * (overlaid - partners.totals), 0, 1)
            total = costs @ shares + alignment.penalty + _MIRROR_PENALTY * is_mirrored
            scaled = centred(total, float(shares @ method.borderline.visual))
            yield Matches(
                scaled, costs, alignment.boxes, np.full(len(stored), is_mirrored), partners.ids, partners.costs
            )


def _main_pairs(ids: Integers, costs: Floats, method: Method) -> list[list[Pair]]:
    """For each image, the largest objects of the query. Where several share a partner, the closest keeps it."""
    ranks = np.where(ids >= 0, costs.sum(axis=2), np.inf).argsort(axis=1, kind="stable").argsort(axis=1)
    is_beaten = ((ids[:, :, None] == ids[:, None]) & (ranks[:, :, None] > ranks[:, None])).any(axis=2)
    kept = (ids >= 0) & ~is_beaten
    if method.locates:  # A partner far from the box that was found explains nothing.
        kept &= (costs[..., LAYOUT_TERM] < _FAR_AWAY) | (ranks == 0)
    kept &= kept.cumsum(axis=1) <= MOST_PAIRS
    pairs: list[list[Pair]] = [[] for _ in ids]
    for (image, own), partner, cost in zip(
        np.argwhere(kept).tolist(), ids[kept].tolist(), costs[kept].tolist(), strict=True
    ):
        pairs[image].append(Pair(own, partner, Terms.of_visual(cost)))
    return pairs
