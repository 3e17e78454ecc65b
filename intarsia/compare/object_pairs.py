"""Ranking by object pairs: pair objects greedily by colour and shape, then compare their arrangement."""

import math

import numpy as np

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.common.compiling import compiled
from intarsia.compare.explanation import Explanation, Pair
from intarsia.compare.spatial import vector
from intarsia.compare.terms import Terms
from intarsia.scene.knee import MAX_OBJECTS
from intarsia.sections.pairs import COLOUR_STEP, SHAPE_STEP

DEFAULT_WEIGHTS = Terms(colour=0.6, shape=0.2, layout=0.2)
# The one scale: a difference of d of these units costs 1 − exp(−d), so no term can drown the others.
# Raising one forgives more in that term.
_COLOUR_UNIT = 20.0
_SHAPE_UNIT = 0.3
_LAYOUT_UNIT = 0.6
# Objects whose weighted colour and shape cost passes this stay unpaired. Raising it pairs more.
_PAIRING_THRESHOLD = 0.9

_COLOUR, _SHAPE, _LAYOUT = range(3)
_UNPAIRED = -1


def distances(query: Rows, stored: Rows, weights: Terms) -> Floats:
    """The distance, in 0..1, from one PAIRS row to each stored one. Texture and model weights are ignored."""
    costs, _, _ = _compare(query, stored, weights)
    return np.asarray((costs * _shares(weights)).sum(axis=1).clip(0, 1))


def explain(query: Rows, stored: Rows, weights: Terms) -> list[Explanation]:
    """For each stored row, its costs and its pairs. A query object that is in no pair cost 1 in each term."""
    return [
        Explanation(
            _terms(costs),
            [
                Pair(index, int(partner), _terms(object_costs[index]))
                for index, partner in enumerate(partners)
                if partner != _UNPAIRED
            ],
        )
        for costs, partners, object_costs in zip(*_compare(query, stored, weights), strict=True)
    ]


def _terms(costs: Floats) -> Terms:
    colour, shape, layout = costs.clip(0, 1).tolist()
    return Terms(colour=colour, shape=shape, layout=layout)


def _shares(weights: Terms) -> Floats:
    used = np.array([weights.colour, weights.shape, weights.layout], np.float64)
    used /= used.max()  # So that the sum cannot overflow.
    return np.asarray(used / used.sum())


def _compare(query: Rows, stored: Rows, weights: Terms) -> tuple[Floats, Integers, Floats]:
    """Per stored image: its three costs, each query object's partner, and each query object's three costs."""
    colour, shape, _ = _shares(weights)
    if colour + shape == 0:  # Layout alone still needs pairs.
        colour, shape, _ = _shares(DEFAULT_WEIGHTS)
    count = int(query["count"][0])
    sizes = query["root_areas"][0, :count].astype(np.float64)
    sizes /= sizes.sum()
    partners = np.full((len(stored), count), _UNPAIRED, np.int8)
    object_costs = np.ones((len(stored), count, 3))
    if count == 0:  # An empty picture is like other empty pictures only.
        return np.outer(stored["count"] > 0, np.ones(3)), partners, object_costs
    _match(_fields(query), _fields(stored), sizes, colour / (colour + shape), partners, object_costs)
    return np.einsum("iot,o->it", object_costs, sizes), partners, object_costs


_Fields = tuple[Integers, Integers, Integers, Integers]


def _fields(rows: Rows) -> _Fields:
    """Copies, so that Numba compiles once whether the rows are read-only, strided or single."""
    return rows["count"].astype(np.int64), rows["colours"].copy(), rows["shapes"].copy(), rows["boxes"].copy()


@compiled
def _match(
    query: _Fields, stored: _Fields, sizes: Floats, colour_share: float, partners: Integers, costs: Floats
) -> None:
    """Fill in `partners` and `costs` for the query objects that find a partner."""
    _, query_colours, query_shapes, query_boxes = query
    counts, colours, shapes, boxes = stored
    count = len(sizes)
    colour_costs = np.empty((count, MAX_OBJECTS))
    shape_costs = np.empty((count, MAX_OBJECTS))
    matrix = np.empty((count, MAX_OBJECTS))
    for image in range(len(counts)):
        for one in range(count):
            for other in range(counts[image]):
                colour = _cost(query_colours[0, one], colours[image, other], _COLOUR_UNIT / COLOUR_STEP)
                shape = _cost(query_shapes[0, one], shapes[image, other], _SHAPE_UNIT / SHAPE_STEP)
                colour_costs[one, other], shape_costs[one, other] = colour, shape
                matrix[one, other] = colour_share * colour + (1 - colour_share) * shape
        _pair_greedily(matrix, counts[image], partners[image])
        for one in range(count):
            other = partners[image, one]
            if other != _UNPAIRED:
                costs[image, one, _COLOUR] = colour_costs[one, other]
                costs[image, one, _SHAPE] = shape_costs[one, other]
        _charge_layout(query_boxes[0], boxes[image], sizes, partners[image], costs[image])


@compiled
def _cost(one: Integers, other: Integers, unit: float) -> float:
    squares = 0
    for index in range(len(one)):
        difference = int(one[index]) - int(other[index])
        squares += difference * difference
    return 1 - math.exp(-math.sqrt(squares) / unit)


@compiled
def _pair_greedily(matrix: Floats, columns: int, partners: Integers) -> None:
    """Take the smallest entry, strike its row and column, and repeat while one is under the threshold."""
    while True:
        least, row, column = _PAIRING_THRESHOLD, _UNPAIRED, _UNPAIRED
        for one in range(len(partners)):
            if partners[one] == _UNPAIRED:
                for other in range(columns):
                    if matrix[one, other] < least:
                        least, row, column = matrix[one, other], one, other
        if row == _UNPAIRED:
            return
        partners[row] = column
        for one in range(len(partners)):
            matrix[one, column] = np.inf


@compiled
def _charge_layout(query_boxes: Integers, boxes: Integers, sizes: Floats, partners: Integers, costs: Floats) -> None:
    """A paired object's layout cost is the mean, by size, over its relations to the other paired objects."""
    paired_size = 0.0
    for one in range(len(partners)):
        if partners[one] == _UNPAIRED:
            continue
        paired_size += sizes[one]
        costs[one, _LAYOUT] = 0.0
        for other in range(one):
            if partners[other] != _UNPAIRED:
                query_x, query_y = vector(query_boxes, one, other)
                x, y = vector(boxes, int(partners[one]), int(partners[other]))
                distance = math.sqrt((x - query_x) ** 2 + (y - query_y) ** 2)
                cost = 1 - math.exp(-distance / _LAYOUT_UNIT)
                costs[one, _LAYOUT] += sizes[other] * cost
                costs[other, _LAYOUT] += sizes[one] * cost
    for one in range(len(partners)):
        if partners[one] != _UNPAIRED and len(partners) > 1:
            costs[one, _LAYOUT] = (costs[one, _LAYOUT] + 1 - paired_size) / (1 - sizes[one])
