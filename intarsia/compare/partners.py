"""Gives each object of a query its closest partner among the objects of each stored image."""

from typing import NamedTuple

import numpy as np

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.common.compiling import compiled_loosely
from intarsia.compare.terms import COLOUR_TERM, LAYOUT_TERM, SHAPE_TERM, TEXTURE_TERM, VISUAL_TERMS
from intarsia.records.mosaic import FULL, OBJECTS, TEXTURE, read_only

# The differences that cost a half: of shape and texture as stored, and of boxes as a share of the query.
# Raising one forgives more in that term.
_HALF_SHAPE, _HALF_TEXTURE, _HALF_OFFSET = 0.2 * FULL, 0.2 * FULL, 0.15
# The cost of the part of an object that a partner of another size leaves unexplained. Raising it is stricter.
_UNEXPLAINED = 0.5
# Rows of an image's measures, after those of its stored objects.
_BOX = 7
_SIZE = _BOX + 4
# Rows of the gaps to an object, after its four costs.
_SIZE_GAP, _SUM = VISUAL_TERMS, VISUAL_TERMS + 1
# Each term, its first row of measures, and the one after its last.
_MEASURES_OF_TERMS = (
    (COLOUR_TERM, 0, TEXTURE),
    (SHAPE_TERM, TEXTURE + 1, _BOX),
    (TEXTURE_TERM, TEXTURE, TEXTURE + 1),
    (LAYOUT_TERM, _BOX, _SIZE),
)


class Partners(NamedTuple):
    """The last axis of both costs is colour, shape, texture and layout."""

    ids: Integers
    """(images, OBJECTS): each query object's partner, or -1."""
    costs: Floats
    """(images, OBJECTS, 4)."""
    totals: Floats
    """(images, 4): means over the query's objects, by their size."""


def pair(
    query: Rows, query_box: Floats, stored: Rows, boxes: Floats, weights: Floats, half_colour: float, sees_size: float
) -> Partners:
    """Pair by the four `weights`, with `query_box` laid over one box per stored image. Boxes are in cells.

    `sees_size` runs from 0, where a partner may have any size, to 1.
    """
    size_cost = _UNEXPLAINED * sees_size
    return Partners(*_pair(read_only(query), query_box, read_only(stored), boxes, weights, half_colour, size_cost))


@compiled_loosely
def _pair(
    query: Rows, query_box: Floats, stored: Rows, boxes: Floats, weights: Floats, half_colour: float, size_cost: float
) -> tuple[Integers, Floats, Floats]:
    ids = np.full((len(stored), OBJECTS), -1, np.int8)
    costs = np.ones((len(stored), OBJECTS, VISUAL_TERMS), np.float32)
    totals = np.ones((len(stored), VISUAL_TERMS), np.float32)
    wanted, offered = np.zeros((_SIZE + 1, OBJECTS), np.float32), np.zeros((_SIZE + 1, OBJECTS), np.float32)
    gaps = np.empty((_SUM + 1, OBJECTS), np.float32)
    _measures(query, 0, query_box, half_colour, wanted)
    for image in range(len(stored)):
        if boxes[image, 2] <= boxes[image, 0]:
            continue
        _measures(stored, image, boxes[image], half_colour, offered)
        # A query without objects matches only an image without any.
        weight = 1e-6
        for term in range(VISUAL_TERMS):
            totals[image, term] = weight * min(stored[image]["count"], 1)
        for own in range(np.int64(query[0]["count"])):
            size = wanted[_SIZE, own]
            if size == 0:
                continue
            _compare(wanted, own, offered, weights, size_cost, gaps)
            partner, lowest = -1, np.inf
            for other in range(np.int64(stored[image]["count"])):
                if gaps[_SUM, other] < lowest and offered[_SIZE, other] > 0:
                    partner, lowest = other, gaps[_SUM, other]
            ids[image, own] = partner
            weight += size
            for term in range(VISUAL_TERMS):
                if partner >= 0:
                    costs[image, own, term] = gaps[term, partner]
                cost = costs[image, own, term]
                totals[image, term] += size * (cost + (1 - cost) * gaps[_SIZE_GAP, max(partner, 0)])
        for term in range(VISUAL_TERMS):
            totals[image, term] /= weight
    return ids, costs, totals


@compiled_loosely
def _measures(rows: Rows, image: int, box: Floats, half_colour: float, measures: Floats) -> None:
    """Fill in each object's tone, texture, shape, box and size: the last two relative to `box`."""
    row = rows[image]
    for measure in range(_BOX):
        half = half_colour if measure < TEXTURE else _HALF_TEXTURE if measure == TEXTURE else _HALF_SHAPE
        for slot in range(OBJECTS):
            measures[measure, slot] = row["objects"][measure, slot] * np.float32(1 / half)
    for side in range(4):
        start, end = box[side % 2], box[side % 2 + 2]
        for slot in range(OBJECTS):
            measures[_BOX + side, slot] = (row["boxes"][side, slot] - start) / (2 * _HALF_OFFSET * (end - start))
    zoom = np.sqrt(row["size"][0] / (box[2] - box[0]) * row["size"][1] / (box[3] - box[1]))
    for slot in range(OBJECTS):
        measures[_SIZE, slot] = zoom * row["extents"][slot]


@compiled_loosely
def _compare(wanted: Floats, own: int, offered: Floats, weights: Floats, size_cost: float, gaps: Floats) -> None:
    """Fill in, for every offered object, the four costs, the cost of its size, and their weighted sum."""
    count = gaps.shape[1]
    for other in range(count):
        size, other_size = wanted[_SIZE, own], offered[_SIZE, other]
        gaps[_SIZE_GAP, other] = np.float32(size_cost) * abs(size - other_size) / max(size, other_size)
        gaps[_SUM, other] = gaps[_SIZE_GAP, other]
    for term, first, end in _MEASURES_OF_TERMS:
        gaps[term] = 0
        for measure in range(first, end):
            value = wanted[measure, own]
            for other in range(count):
                gaps[term, other] += (value - offered[measure, other]) ** 2
        weight = np.float32(weights[term])
        for other in range(count):
            gaps[term, other] /= gaps[term, other] + np.float32(1)
            gaps[_SUM, other] += weight * gaps[term, other]
