"""Resamples a box of an image's mosaic to a small grid of patches, with their tones and edges."""

import numpy as np

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.common.compiling import compiled_loosely
from intarsia.records.mosaic import FULL, OPACITY, PIECES

ORIENTATIONS = 4
# Lightness is counted from this grey, the look of transparency, so that black and white both stand out.
CLEAR_LIGHTNESS = 60.0
# The step in tone that makes an edge of half strength. Raising it lets strong edges count for more.
_HALF_EDGE = 40.0
# Raising one makes a step in that channel a stronger edge, beside one in lightness.
_CHROMA_EDGE, _OPACITY_EDGE = 0.7, 60.0


@compiled_loosely
def view(rows: Rows, image: int, box: Floats, side: int) -> tuple[Floats, Floats]:
    """A box as (5, side, side) tones, texture and opacity, and (4, side, side) edge strength by direction."""
    samples = _sample(rows[image]["labels"], rows[image]["size"], rows[image]["pieces"], box, 2 * side)
    patches = np.empty((5, side, side), np.float32)
    for channel in range(5):
        for y in range(side):
            upper, lower = samples[channel, 2 * y + 1], samples[channel, 2 * y + 2]
            for x in range(side):
                total = upper[2 * x + 1] + upper[2 * x + 2] + lower[2 * x + 1] + lower[2 * x + 2]
                patches[channel, y, x] = total * np.float32(0.25)
    for y in range(side):
        for x in range(side):
            opacity = patches[OPACITY, y, x]
            for channel in range(OPACITY):
                patches[channel, y, x] /= max(opacity, np.float32(1e-3))
    return patches, _edges(samples)


@compiled_loosely
def _sample(labels: Integers, size: Integers, pieces: Integers, box: Floats, side: int) -> Floats:
    """(5, side + 2, side + 2): bilinear samples times opacity, with the outer ones repeated all round."""
    paints = np.empty((PIECES, 5), np.float32)
    for piece in range(PIECES):
        opacity = np.float32(pieces[OPACITY, piece] / FULL)
        for channel in range(OPACITY):
            paints[piece, channel] = opacity * pieces[channel, piece]
        paints[piece, 0] -= opacity * CLEAR_LIGHTNESS
        paints[piece, OPACITY] = opacity
    cells = np.empty((2, 2, side + 2), np.uint8)
    blends = np.empty((2, side + 2), np.float32)
    for axis in range(2):
        for step in range(side + 2):
            share = (min(max(step, 1), side) - 0.5) / side
            place = box[axis] + share * (box[axis + 2] - box[axis]) - 0.5
            place = min(max(place, 0.0), size[axis] - 1.0)
            cells[axis, 0, step], cells[axis, 1, step] = int(place), int(np.ceil(place))
            blends[axis, step] = place - int(place)
    samples = np.empty((5, side + 2, side + 2), np.float32)
    for y in range(side + 2):
        upper, lower, down = labels[cells[1, 0, y]], labels[cells[1, 1, y]], blends[1, y]
        for x in range(side + 2):
            left, right, across = cells[0, 0, x], cells[0, 1, x], blends[0, x]
            a, b, c, d = upper[left], upper[right], lower[left], lower[right]
            for channel in range(5):
                top = paints[a, channel] + across * (paints[b, channel] - paints[a, channel])
                bottom = paints[c, channel] + across * (paints[d, channel] - paints[c, channel])
                samples[channel, y, x] = top + down * (bottom - top)
    return samples


@compiled_loosely
def _edges(samples: Floats) -> Floats:
    """Edges have a direction and no sign, and strong ones count alike: they outlast a change of colours."""
    # The structure tensor gives a doubled angle: `upright` is its cosine and `slanted` its sine, and their
    # positive and negative parts are the four directions. Planes are walked as one line, which vectorises.
    width = samples.shape[1]
    side, span = (width - 2) // 2, (width - 2) * width - 2
    energy, upright, slanted = (np.zeros(span, np.float32), np.zeros(span, np.float32), np.zeros(span, np.float32))
    for channel, gain in ((0, 1.0), (1, _CHROMA_EDGE), (2, _CHROMA_EDGE), (OPACITY, _OPACITY_EDGE)):
        plane, scale = samples[channel].ravel(), np.float32(gain / 4)
        above, level, below = plane, plane[width:], plane[2 * width :]
        for i in range(span):
            falling, rising = below[i + 2] - above[i], above[i + 2] - below[i]
            across, down = level[i + 2] - level[i], below[i + 1] - above[i + 1]
            across, down = (scale * (falling + rising + across + across), scale * (falling - rising + down + down))
            energy[i] += across * across + down * down
            upright[i] += across * across - down * down
            slanted[i] += (across + across) * down
    for i in range(span):
        strength = np.sqrt(energy[i])
        scale = np.float32(0.25) / (strength * (strength + np.float32(_HALF_EDGE)) + np.float32(1e-3))
        upright[i] *= scale
        slanted[i] *= scale
    edges = np.empty((ORIENTATIONS, side, side), np.float32)
    for orientation, source in ((0, upright), (2, slanted)):
        for y in range(side):
            upper, lower = source[2 * y * width :], source[(2 * y + 1) * width :]
            for x in range(side):
                a, b, c, d = upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1]
                amount, balance = abs(a) + abs(b) + abs(c) + abs(d), a + b + c + d
                edges[orientation, y, x], edges[orientation + 1, y, x] = amount + balance, amount - balance
    edges = smoothed(edges)
    flat = edges.ravel()
    for i in range(len(flat)):
        flat[i] = np.sqrt(abs(flat[i]))
    return edges


@compiled_loosely
def smoothed(planes: Floats) -> Floats:
    """A 3 × 3 binomial blur of each plane."""
    count, side, _ = planes.shape
    smooth, line = np.empty_like(planes), np.empty(side + 2, np.float32)
    for plane in range(count):
        for y in range(side):
            above, below = max(y - 1, 0), min(y + 1, side - 1)
            for x in range(side):
                middle = planes[plane, y, x]
                line[x + 1] = planes[plane, above, x] + middle + middle + planes[plane, below, x]
            line[0], line[side + 1] = line[1], line[side]
            for x in range(side):
                smooth[plane, y, x] = (line[x] + line[x + 1] + line[x + 1] + line[x + 2]) * np.float32(1 / 16)
    return smooth
