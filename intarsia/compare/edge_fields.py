"""Lays one field of edges over others, and lets each block of it slip a little, as a hand does."""

import numpy as np

from intarsia.common.arrays import Floats, Rows
from intarsia.common.compiling import compiled_loosely
from intarsia.sections.edges import CELLS, DIRECTIONS, edge_vectors

_BLOCK, _SLIP = 4, 1
"""In cells."""


def distances(query: Rows, stored: Rows) -> Floats:
    """Euclidean, between unit vectors: from 0 to 2."""
    own, others = (edge_vectors(rows).reshape(-1, CELLS, CELLS, DIRECTIONS) for rows in (query, stored))
    padded = np.pad(others, [(0, 0), (_SLIP, _SLIP), (_SLIP, _SLIP), (0, 0)], "edge")
    return np.sqrt(_squared_gaps(own[0].reshape(CELLS, -1), padded.reshape(len(stored), CELLS + 2 * _SLIP, -1)))


@compiled_loosely
def _squared_gaps(query: Floats, fields: Floats) -> Floats:
    totals, run = np.zeros(len(fields), np.float32), _BLOCK * DIRECTIONS
    for image in range(len(fields)):
        for top in range(0, CELLS, _BLOCK):
            for left in range(0, CELLS * DIRECTIONS, run):
                least = np.float32(4)
                for down in range(2 * _SLIP + 1):
                    for across in range(0, (2 * _SLIP + 1) * DIRECTIONS, DIRECTIONS):
                        gap = np.float32(0)
                        for row in range(top, top + _BLOCK):
                            own, other = query[row, left:], fields[image, row + down, left + across :]
                            for place in range(run):
                                gap += (own[place] - other[place]) ** 2
                        least = min(least, gap)
                totals[image] += least
    return totals
