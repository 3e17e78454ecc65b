"""Compares outlines, whatever their colour, size, turn or mirroring."""

import numpy as np

from intarsia.common.arrays import Floats, Mask, Rows
from intarsia.common.compiling import compiled_loosely
from intarsia.sections.outline import POINTS, STEPS_PER_UNIT, TRAITS, outline_vectors

_SLACK = 5
"""How many points one trace may run ahead of the other."""
# Raising it lets bent figures match less well.
_SLIP_COST = 0.2 * STEPS_PER_UNIT
# Raising one makes that gap count for more: between the traces, and between the invariants.
_TRACE_GAIN, _INVARIANT_GAIN = 3.5, 0.3
# Raising it lowers every score.
_STEEPNESS = 1.2
# A symmetric figure fits about as well either way. Raising this ratio of the two costs calls more of them mirrored.
_MIRRORED_RATIO = 0.8


def compare(query: Rows, stored: Rows) -> tuple[Floats, Mask]:
    """Each stored outline's distance, from 0 to 1, and whether it fits better mirrored."""
    costs = _trace_costs(query["trace"][0].astype(np.float32), stored["trace"].astype(np.float32))
    traced = costs.min(axis=1) / (POINTS * TRAITS * STEPS_PER_UNIT)
    overall = np.linalg.norm(outline_vectors(stored) - outline_vectors(query), axis=1)
    forwards, backwards = costs.T
    return distances_of((_TRACE_GAIN * traced + _INVARIANT_GAIN * overall) ** 2), backwards < _MIRRORED_RATIO * forwards


def distances_of(squared_gaps: Floats) -> Floats:
    return np.asarray(1 - np.exp(-_STEEPNESS * squared_gaps))


@compiled_loosely
def _trace_costs(query: Floats, traces: Floats) -> Floats:
    """(n, 2): the cost of walking round each trace in step with the query, forwards and backwards."""
    costs = np.empty((len(traces), 2), np.float32)
    # Each row is held three times over, so that walks need not wrap round.
    gaps = np.empty((POINTS, 3 * POINTS), np.float32)
    for image in range(len(traces)):
        for point in range(POINTS):
            for other in range(POINTS):
                gap = np.float32(0)
                for trait in range(TRAITS):
                    gap += abs(query[trait, point] - traces[image, trait, other])
                for lap in range(3):
                    gaps[point, lap * POINTS + other] = gap
        for backwards in range(2):
            costs[image, backwards] = _elastic_cost(gaps, backwards)
    return costs


@compiled_loosely
def _elastic_cost(gaps: Floats, backwards: int) -> float:
    """Find the best start with both traces in lockstep, then let them slip (dynamic time warping)."""
    lockstep = np.zeros(POINTS, np.float32)
    for step in range(POINTS):
        row = gaps[POINTS - 1 - step if backwards else step, step:]
        for start in range(POINTS):
            lockstep[start] += row[start]
    first = (lockstep.argmin() - _SLACK) % POINTS
    totals = np.zeros(2 * _SLACK + 2, np.float32)
    totals[-1] = np.inf
    for step in range(POINTS):
        row = gaps[POINTS - 1 - step if backwards else step, first + step :]
        behind = totals[-1]
        for lead in range(2 * _SLACK + 1):
            level = totals[lead]
            totals[lead] = row[lead] + min(level, min(behind, totals[lead + 1]) + np.float32(_SLIP_COST))
            behind = level
    return float(totals.min())
