"""Lays a query over a box of each stored image, and measures how well the two agree there."""

from typing import NamedTuple

import numpy as np

from intarsia.common.arrays import Floats, Rows
from intarsia.common.compiling import compiled_loosely
from intarsia.compare.patches import CLEAR_LIGHTNESS, smoothed, view
from intarsia.compare.terms import COLOUR_TERM, LAYOUT_TERM, SHAPE_TERM, TEXTURE_TERM, VISUAL_TERMS
from intarsia.records.mosaic import FULL, OPACITY, TEXTURE, TONE, artwork, read_only

# Patches whose tones lie closer than this share one colour's weight, as if it had this share of the box more.
# Raising either gives small objects less extra weight.
_SAME_COLOUR, _LEAST_COLOUR_SHARE = 25.0, 0.02
# Raising it holds colours more strictly to their places.
_SLIP_COST = 0.03
# Raising it heeds edges further out from a figure on an open ground.
_RIM_GAIN = 4
# Variances below these are noise. They also let a flat image agree with a flat one. Raising them forgives more.
FLAT_PATTERN, FLAT_OUTLINE = 9.0, 0.0003


class Tolerance(NamedTuple):
    """How strictly a mode compares."""

    patches: int
    """A box is compared as this many patches a side."""
    half_colour: float
    """The difference of tones that costs a half."""
    slip: int
    """How many patches away a colour may be found."""
    rarity: float
    """0 weighs a colour by its area, 0.5 by the square root of that, so that small objects count."""
    exaggeration: float
    """How much brighter and stronger than in a photo the colours of a drawn query are taken to be."""
    clear_weight: float
    """How much it counts when the image is transparent where the query is not."""
    open_ground: bool
    """Whether anything may lie where the query is transparent."""


class Agreement(NamedTuple):
    """Costs in 0..1, one for each stored image."""

    colour: Floats
    outline: Floats
    texture: Floats
    pattern: Floats


class Template(NamedTuple):
    """The view of a query, and how much each patch of it counts."""

    patches: Floats
    weights: Floats
    edges: Floats
    edge_weights: Floats


def verify(query: Rows, query_box: Floats, stored: Rows, boxes: Floats, tolerance: Tolerance) -> Agreement:
    """Stretch `query_box` over one box per stored image. Boxes are in cells; an empty one costs 1."""
    drawn = np.maximum(artwork(query) - artwork(stored), 0)
    fading = (1 - tolerance.exaggeration * drawn).astype(np.float32)
    wanted = template_of(query, query_box, tolerance)
    return Agreement(*_verify(wanted, read_only(stored), boxes.astype(np.float32), fading, tolerance))


def template_of(query: Rows, box: Floats, tolerance: Tolerance) -> Template:
    patches, edges = view(read_only(query), 0, box.astype(np.float32), tolerance.patches)
    tones, opacity = patches[TONE].reshape(3, -1).T, patches[OPACITY].ravel()
    squares = (tones**2).sum(axis=1)
    alike = np.maximum(1 - (squares[:, None] + squares - 2 * tones @ tones.T) / _SAME_COLOUR**2, 0)
    weights = opacity * (alike @ opacity + _LEAST_COLOUR_SHARE * len(opacity)) ** -tolerance.rarity
    weights = (weights / max(weights.sum(), 1e-6)).reshape(patches.shape[1:])
    near = np.ones_like(weights)
    if tolerance.open_ground:
        near = np.clip(_RIM_GAIN * smoothed(patches[OPACITY:])[0], 1e-6, 1)
    return Template(patches, weights.astype(np.float32), edges, (near / near.sum()).astype(np.float32))


@compiled_loosely
def _verify(template: Template, stored: Rows, boxes: Floats, fading: Floats, tolerance: Tolerance) -> Floats:
    costs = np.ones((VISUAL_TERMS, len(stored)), np.float32)
    for image in range(len(stored)):
        if boxes[image, 2] <= boxes[image, 0]:
            continue
        patches, edges = view(stored, image, boxes[image], tolerance.patches)
        shared = template.weights * patches[OPACITY]
        costs[COLOUR_TERM, image], costs[TEXTURE_TERM, image] = _surface_costs(
            template, patches, fading[image], tolerance
        )
        costs[SHAPE_TERM, image] = _disagreement(template.edges, edges, template.edge_weights, FLAT_OUTLINE)
        costs[LAYOUT_TERM, image] = _disagreement(template.patches[:3], patches[:3], shared, FLAT_PATTERN)
    return costs


@compiled_loosely
def _surface_costs(template: Template, patches: Floats, fading: float, tolerance: Tolerance) -> tuple[float, float]:
    """The colour and texture costs. Each patch of the query takes the closest colour within reach."""
    wanted, own = template.patches.reshape(5, -1), patches.reshape(5, -1)
    closest, weights = _closest_colours(template.patches, patches, fading, tolerance), template.weights.ravel()
    one, clear_weight = np.float32(1), np.float32(tolerance.clear_weight)
    colour = texture = weight = np.float32(0)
    for i in range(len(weights)):
        seen = min(own[OPACITY, i] / max(wanted[OPACITY, i], np.float32(1e-9)), one)
        present, absent = weights[i] * seen, weights[i] * (one - seen) * clear_weight
        colour += present * closest[i] + absent
        texture += present * abs(wanted[TEXTURE, i] - own[TEXTURE, i]) * np.float32(1 / FULL) + absent
        weight += present + absent
    if weight < 1e-6:  # With nothing to compare, only a blank image matches.
        colour = texture = min(own[OPACITY].max() + wanted[OPACITY].max(), one)
        weight = one
    return float(colour / weight), float(texture / weight)


@compiled_loosely
def _closest_colours(wanted: Floats, patches: Floats, fading: float, tolerance: Tolerance) -> Floats:
    """Each patch's cost. Planes are walked as one line for each slip, which vectorises."""
    side, slip, half = tolerance.patches, tolerance.slip, np.float32(tolerance.half_colour**2)
    ours, theirs, clear = wanted.reshape(5, -1), patches.reshape(5, -1), np.float32(CLEAR_LIGHTNESS)
    closest, tolls = np.ones(side * side, np.float32), np.zeros(side * side, np.float32)
    for across in range(-slip, slip + 1):
        for x in range(side):  # A slip may not wrap round to the next row.
            tolls[x::side] = _SLIP_COST * abs(across) if 0 <= x + across < side else 1
        for down in range(-slip, slip + 1):
            shift, toll = down * side + across, np.float32(_SLIP_COST * abs(down))
            here, there = np.uint64(max(-shift, 0)), np.uint64(max(shift, 0))
            for step in range(np.uint64(side * side - abs(shift))):
                i, j = here + step, there + step
                gap = ((ours[0, i] + clear) * fading - clear - theirs[0, j]) ** 2
                gap += (ours[1, i] * fading - theirs[1, j]) ** 2 + (ours[2, i] * fading - theirs[2, j]) ** 2
                cost = gap / (gap + half) + toll + tolls[i]
                closest[i] = min(closest[i], cost if theirs[OPACITY, j] > 0 else np.float32(1))
    return closest


@compiled_loosely
def _disagreement(first: Floats, second: Floats, weights: Floats, flat: float) -> float:
    """From 0 to 1 as the weighted correlation of two stacks of planes falls from 1 to -1."""
    shares = weights.ravel()
    total = shares.sum() + 1e-9
    covariance = first_variance = second_variance = flat
    for plane in range(len(first)):
        left, right = first[plane].ravel(), second[plane].ravel()
        a = b = aa = bb = ab = 0.0
        for i in range(len(shares)):
            weighted_left, weighted_right = np.float64(shares[i]) * left[i], np.float64(shares[i]) * right[i]
            a, b = a + weighted_left, b + weighted_right
            aa, bb, ab = (aa + weighted_left * left[i], bb + weighted_right * right[i], ab + weighted_left * right[i])
        covariance += (ab - a * b / total) / total
        first_variance += max(aa - a * a / total, 0.0) / total
        second_variance += max(bb - b * b / total, 0.0) / total
    return float(min(max(0.5 - 0.5 * covariance / np.sqrt(first_variance * second_variance), 0.0), 1.0))
