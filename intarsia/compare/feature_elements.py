"""Ranking by feature elements: paired hue regions, and how many of the 14 shape codes differ."""

from typing import NamedTuple

import numpy as np

from intarsia.common.arrays import Floats, Integers, Mask, Rows
from intarsia.common.compiling import compiled
from intarsia.compare.explanation import Explanation, Pair
from intarsia.compare.terms import Terms
from intarsia.scene.hue_regions import MAX_REGIONS, NEUTRAL_CHROMA
from intarsia.sections.elements import HUE_UNITS, UNITS, VECTOR_NAMES

# λ, by who chose the pair. Raising one makes such pairs cost more.
_MUTUAL, _QUERY_ONLY, _IMAGE_ONLY = 1.0, 0.75, 0.5
# Added to both factors of D, so that one of them at zero does not hide the other. Raising it makes them add up.
_FLOOR = 0.2
# Black, grey and white are 45° from every hue, and black is 90° from white. Raising these parts them further.
_NEUTRAL_TO_HUE, _BLACK_TO_WHITE = 0.25, 0.5
# Raising either forgives more: in chroma, and in colour as a whole.
_VIVID_CHROMA = 100
# D is unbounded. A mean of d of these units costs 1 − exp(−d), on the scale of the shape cost.
_COLOUR_UNIT = 0.5

_NO_PAIR = -1


class _Pairing(NamedTuple):
    """Per stored image: the mean of λ·D, and up to two pairs per region."""

    means: Floats
    pairs: Integers
    """(n, 2 × MAX_REGIONS, 2): the query's region and the image's, then _NO_PAIR."""
    differences: Floats
    """(n, 2 × MAX_REGIONS): each pair's D."""


def distances(query: Rows, stored: Rows, differs: Mask, weights: Terms) -> Floats:
    """The distance, in 0..1, from one ELEMENTS row to each stored one. Only colour and shape are weighed.

    `differs` is (n, 14): which of an image's codes are not the query's.
    """
    largest = max(weights.colour, weights.shape)
    colour_share = (weights.colour / largest) / (weights.colour / largest + weights.shape / largest)
    colour = _colour_cost(_pair(query, stored).means)
    return np.asarray(colour_share * colour + (1 - colour_share) * differs.mean(axis=1))


def explain(query: Rows, stored: Rows, differs: Mask) -> list[Explanation]:
    """For each stored row, its costs, paired hue regions and agreeing codes."""
    pairing = _pair(query, stored)
    colours, pair_costs = _colour_cost(pairing.means), _colour_cost(pairing.differences)
    shapes, agrees = differs.mean(axis=1), ~differs
    return [
        Explanation(
            Terms(colour=float(colours[image]), shape=float(shapes[image])),
            [
                Pair(int(one), int(other), Terms(colour=float(cost)))
                for (one, other), cost in zip(pairing.pairs[image], pair_costs[image], strict=True)
                if one != _NO_PAIR
            ],
            agreeing_components=tuple(VECTOR_NAMES[index] for index in np.flatnonzero(agrees[image])),
        )
        for image in range(len(stored))
    ]


def _colour_cost(differences: Floats) -> Floats:
    return np.asarray(1 - np.exp(-differences / _COLOUR_UNIT))


def _pair(query: Rows, stored: Rows) -> _Pairing:
    pairing = _Pairing(
        np.empty(len(stored)),
        np.full((len(stored), 2 * MAX_REGIONS, 2), _NO_PAIR, np.int8),
        np.zeros((len(stored), 2 * MAX_REGIONS)),
    )
    regions = _regions(query)[0, : query["count"][0]]
    _pair_by_hue(regions, _regions(stored), stored["count"].astype(np.int64), *pairing)
    return pairing


_LIGHTNESS, _CHROMA, _HUE, _ROOT_AREA = range(4)


def _regions(rows: Rows) -> Integers:
    """(n, MAX_REGIONS, 9): each region's colour, then its parameters."""
    return np.concatenate([rows["colours"], rows["parameters"]], axis=2, dtype=np.int16)


@compiled
def _pair_by_hue(
    query: Integers, stored: Integers, counts: Integers, means: Floats, pairs: Integers, differences: Floats
) -> None:
    """Each region of either image chooses the other's nearest in hue. Pairs count by their choosers' area."""
    query_choices, image_choices = np.zeros(MAX_REGIONS, np.int64), np.zeros(MAX_REGIONS, np.int64)
    for image in range(len(counts)):
        regions = stored[image, : counts[image]]
        if len(query) == 0 or len(regions) == 0:  # An empty picture is like other empty pictures only.
            means[image] = 0.0 if len(query) == len(regions) else np.inf
            continue
        _choose(query, regions, query_choices)
        _choose(regions, query, image_choices)
        total, total_area, found = 0.0, 0.0, 0
        for one in range(len(query)):
            for other in range(len(regions)):
                by_query, by_image = query_choices[one] == other, image_choices[other] == one
                if by_query or by_image:
                    strength = (_MUTUAL if by_image else _QUERY_ONLY) if by_query else _IMAGE_ONLY
                    area = by_query * query[one, _ROOT_AREA] ** 2 + by_image * regions[other, _ROOT_AREA] ** 2
                    difference = _difference(query[one], regions[other])
                    total += area * strength * difference
                    total_area += area
                    pairs[image, found, 0], pairs[image, found, 1] = one, other
                    differences[image, found] = difference
                    found += 1
        means[image] = total / max(total_area, 1.0)


@compiled
def _choose(choosers: Integers, regions: Integers, choices: Integers) -> None:
    for one in range(len(choosers)):
        least = np.inf
        for other in range(len(regions)):
            difference = _hue_difference(choosers[one], regions[other])
            if difference < least:
                least, choices[one] = difference, other


@compiled
def _hue_difference(one: Integers, other: Integers) -> float:
    """In half turns. Lightness stands in for the hue that a neutral region lacks."""
    is_neutral, is_other_neutral = one[_CHROMA] < NEUTRAL_CHROMA, other[_CHROMA] < NEUTRAL_CHROMA
    if is_neutral or is_other_neutral:
        difference = _BLACK_TO_WHITE * abs(one[_LIGHTNESS] - other[_LIGHTNESS]) / UNITS
        return float(difference if is_neutral == is_other_neutral else difference + _NEUTRAL_TO_HUE)
    turn = abs(one[_HUE] - other[_HUE])
    return float(2 * min(turn, HUE_UNITS - turn) / HUE_UNITS)


@compiled
def _difference(one: Integers, other: Integers) -> float:
    """D: the hue difference times the summed differences of all else, each with a floor. Equals give 0."""
    summed = abs(one[_LIGHTNESS] - other[_LIGHTNESS]) / UNITS
    summed += abs(one[_CHROMA] - other[_CHROMA]) / _VIVID_CHROMA
    for index in range(_ROOT_AREA, len(one)):
        summed += abs(one[index] - other[index]) / UNITS
    hue = _hue_difference(one, other)
    return float(hue * summed + _FLOOR * (hue + summed))  # (hue + floor)(summed + floor) − floor².
