"""Finds where in each stored image a query fits best, over every shift and scale.

A sweep tries a few probes at every place of a grid of half the resolution, in bytes, so that the processor
takes dozens of places at once. The best places then climb to a closer fit with all the probes.
"""

from typing import Any

import numpy as np

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.common.compiling import compiled_loosely
from intarsia.compare.probes import LARGEST_GAP, TONE_OFFSET, Probes, choose_probes
from intarsia.records.mosaic import FULL, OPACITY, PIECES, SIDE, read_only

# The sweep takes probes in batches: a quarter of each of their gaps must add up within a byte.
_BATCH = 24
# Raising these is slower and misses less: the misfit of a place that is not worth a climb, the share of colour under
# which contrasts must do the work, and how many times the effort is then.
_HOPELESS, _LITTLE_COLOUR, _EFFORT_WITHOUT_COLOUR = 0.7, 0.25, 4
# Raising these is faster and misses more: the smallest side tried, and the step between sides, in cells and as a share.
_SMALLEST_SIDE, _LEAST_SCALE_STEP, _SCALE_STEP = 8.0, 2.0, 0.12
# A climb's steps in cells, and how much larger those of the side are. Raising them reaches further, less closely.
_CLIMB_STEPS, _SIDE_STEP_GAIN = (1.0, 1.0, 0.5), 1.5
# A coarse plane holds three images' height, with the image in the middle, so that no probe can leave it.
_HALF = SIDE // 2
_REPEATED_ROWS = 8

_Number = np.integer[Any]
_Tone = tuple[_Number, _Number, _Number]
_Size = tuple[np.int64, np.int64]


def place(query: Rows, stored: Rows, colour_share: float) -> Floats:
    """(n, 4): the box, in cells, that the query's figure fits best in each stored image.

    `colour_share` runs from 0, where only contrasts count, to 1, where only colours do.
    """
    effort = 1 if colour_share > _LITTLE_COLOUR else _EFFORT_WITHOUT_COLOUR
    return _place(choose_probes(query), read_only(stored), float(colour_share), effort)


@compiled_loosely
def _place(probes: Probes, stored: Rows, colour_share: float, effort: int) -> Floats:
    boxes = np.empty((len(stored), 4))
    fine = np.zeros(SIDE * SIDE, np.uint32)
    coarse = np.zeros((3, 3 * _HALF * _HALF), np.uint8)
    scratch = np.empty((2, len(probes.contrasts)), np.uint32)
    for image in range(len(stored)):
        size = np.int64(stored[image]["size"][0]), np.int64(stored[image]["size"][1])
        _paint(stored[image]["labels"], stored[image]["pieces"], size, fine, coarse)
        places = _sweep(probes, coarse, size, colour_share, effort)
        misfits = np.empty(len(places))
        for scale in range(len(places)):
            misfits[scale] = _misfit(probes, fine, size, places[scale], colour_share, scratch)
        best, lowest = misfits.argmin(), misfits.min()
        for _ in range(2 * effort):
            start = misfits.argmin()
            if misfits[start] > _HOPELESS:
                break
            misfit = _climb(probes, fine, size, places[start], misfits[start], colour_share, scratch)
            misfits[start] = np.inf
            if misfit < lowest:
                best, lowest = start, misfit
        for axis in range(2):
            reach = places[best, 2] * probes.extent[axis] / 2
            boxes[image, axis], boxes[image, axis + 2] = (places[best, axis] - reach, places[best, axis] + reach)
    return boxes


@compiled_loosely
def _paint(labels: Integers, pieces: Integers, size: _Size, fine: Integers, coarse: Integers) -> None:
    """Fill in each cell's tone, packed in one word, and one plane a channel of 2 × 2 blocks."""
    width, height = int(size[0]), int(size[1])
    paints = np.empty(PIECES, np.uint32)
    for piece in range(PIECES):
        packed = 0
        for channel in range(3):
            packed |= (pieces[channel, piece] + TONE_OFFSET) << 8 * channel
        paints[piece] = packed if pieces[OPACITY, piece] > FULL // 2 else 0  # No colour is near 0.
    for y in range(height):
        line = fine[y * SIDE :]
        for x in range(width):
            line[x] = paints[labels[y, x]]
        line[width:SIDE] = line[width - 1]
    for y in range(-_REPEATED_ROWS, _HALF + _REPEATED_ROWS):
        upper = fine[min(max(2 * y, 0), height - 1) * SIDE :]
        lower = fine[min(max(2 * y + 1, 0), height - 1) * SIDE :]
        for x in range(_HALF):
            block = _mean(_mean(upper[2 * x], upper[2 * x + 1]), _mean(lower[2 * x], lower[2 * x + 1]))
            for channel in range(3):
                coarse[channel, np.uint64((y + _HALF) * _HALF + x)] = block >> 8 * channel


@compiled_loosely
def _mean(first: _Number, second: _Number) -> _Number:
    """The mean of two packed tones, byte by byte."""
    return np.uint32((first & second) + (((first ^ second) & 0xFEFEFE) >> 1))


@compiled_loosely
def _gap(first: _Number, second: _Number) -> _Number:
    """The capped difference of the low bytes. The casts keep Numba from widening every lane to 64 bits."""
    a, b = np.uint8(first), np.uint8(second)
    return min(np.uint8(max(a, b) - min(a, b)), np.uint8(LARGEST_GAP))


@compiled_loosely
def _difference(first: _Tone, second: _Tone) -> _Number:
    total = _gap(first[0], second[0]) + _gap(first[1], second[1]) + _gap(first[2], second[2])
    return min(np.uint8(total), np.uint8(LARGEST_GAP))


@compiled_loosely
def _sweep(probes: Probes, coarse: Integers, size: _Size, colour_share: float, batches: int) -> Floats:
    """(scales, 3): the centre and the longer side of the best place at each scale, in cells."""
    places = np.empty((SIDE, 3))
    colour, contrast = np.empty(_HALF * _HALF, np.uint8), np.empty(_HALF * _HALF, np.uint8)
    costs, offsets = np.empty(_HALF * _HALF, np.int32), np.empty(2, np.uint64)
    colour_weight = np.int32(16 * colour_share + 0.5)
    side = min(size[0] / probes.extent[0], size[1] / probes.extent[1])
    scales = 0
    while scales == 0 or side >= _SMALLEST_SIDE:
        across, down = side * probes.extent[0], side * probes.extent[1]
        columns, rows = int((size[0] - across) / 2 + 1.5), min(int((size[1] - down) / 2 + 1.5), _HALF)
        span = rows * _HALF
        costs[:span] = 0
        for batch in range(batches):
            colour[:span] = contrast[:span] = 0
            for probe in range(batch * _BATCH, (batch + 1) * _BATCH):
                for point in range(2):
                    x = int((across / 2 + side * probes.points[2 * point, probe]) / 2 + _HALF) - _HALF
                    y = int((down / 2 + side * probes.points[2 * point + 1, probe]) / 2 + _HALF)
                    offsets[point] = y * _HALF + x
                first, second, wanted = offsets[0], offsets[1], probes.contrasts[probe]
                tone = probes.tones[0, probe], probes.tones[1, probe], probes.tones[2, probe]
                for i in range(np.uint64(span)):
                    here = coarse[0, first + i], coarse[1, first + i], coarse[2, first + i]
                    there = coarse[0, second + i], coarse[1, second + i], coarse[2, second + i]
                    colour[i] += _difference(here, tone) >> 2
                    contrast[i] += _gap(_difference(here, there), wanted) >> 2
            for i in range(span):
                costs[i] += colour_weight * colour[i] + (16 - colour_weight) * contrast[i]
        # The cost in the high bits and the place in the low ones: one minimum finds both.
        best = np.int32(1 << 30)
        for i in range(span):
            key = np.int32(costs[i] << 11 | i) if np.int32(i & _HALF - 1) < np.int32(columns) else np.int32(1 << 30)
            best = min(best, key)
        row, column = divmod(best & 2047, _HALF)
        places[scales, 0], places[scales, 1], places[scales, 2] = (2 * column + across / 2, 2 * row + down / 2, side)
        scales += 1
        side -= max(_LEAST_SCALE_STEP, _SCALE_STEP * side)
    return places[:scales]


@compiled_loosely
def _climb(
    probes: Probes, fine: Integers, size: _Size, place: Floats, misfit: float, colour_share: float, scratch: Integers
) -> float:
    """Nudge a place along each of its axes while that lowers its misfit, and return the new misfit."""
    for step in _CLIMB_STEPS:
        for axis in range(3):
            origin = place[axis]
            for move in (step, -step):
                place[axis] = origin + move * (_SIDE_STEP_GAIN if axis == 2 else 1.0)
                moved = _misfit(probes, fine, size, place, colour_share, scratch)
                if moved < misfit:
                    misfit = moved
                    break
                place[axis] = origin
    return misfit


@compiled_loosely
def _misfit(
    probes: Probes, fine: Integers, size: _Size, place: Floats, colour_share: float, scratch: Integers
) -> float:
    """From 0 to 1, how badly all the probes fit at a centre and size."""
    x, y, side = np.float32(place[0]), np.float32(place[1]), np.float32(place[2])
    zero, right, bottom = np.int32(0), np.int32(size[0] - 1), np.int32(size[1] - 1)
    count = scratch.shape[1]
    for point in range(2):
        for probe in range(count):
            column = min(max(np.int32(x + side * probes.points[2 * point, probe]), zero), right)
            row = min(max(np.int32(y + side * probes.points[2 * point + 1, probe]), zero), bottom)
            scratch[point, probe] = row * SIDE + column
        for probe in range(count):
            scratch[point, probe] = fine[scratch[point, probe]]
    colour = contrast = np.int32(0)
    for probe in range(count):
        first, second = scratch[0, probe], scratch[1, probe]
        here, there = (first, first >> 8, first >> 16), (second, second >> 8, second >> 16)
        tone = probes.tones[0, probe], probes.tones[1, probe], probes.tones[2, probe]
        colour = np.int32(colour + _difference(here, tone))
        contrast = np.int32(contrast + _gap(_difference(here, there), probes.contrasts[probe]))
    return float((colour_share * colour + (1 - colour_share) * contrast) / (LARGEST_GAP * count))
