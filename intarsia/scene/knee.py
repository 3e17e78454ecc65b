"""The objects of the object-pairs method: the merge tree, cut at the knee of its error curve."""

import cv2
import numpy as np

from intarsia.common.arrays import Floats, Integers, Mask
from intarsia.scene.merging import MergeTree
from intarsia.scene.scene import OPAQUE, Scene

MIN_REGIONS, MAX_OBJECTS = 12, 16
# A region with a smaller share of its cells in squares of 2 × 2 is a sliver. Raising it drops more thin objects.
_SOLID_SHARE = 1 / 8
_LEAST_OPACITY = OPAQUE / 10
# A join that adds less mean squared error than this, in L*u*v* units, joins nothing worth telling apart.
_NEGLIGIBLE_ERROR = 0.1
# A background is plain when this share of the image's border is within the tolerance of one colour.
_PLAIN_SHARE = 0.8
_PLAIN_TOLERANCE = 2.0
# Wider, because a region's mean takes in some of the blended cells around the objects.
_BACKGROUND_TOLERANCE = 8.0


def hu_invariants(mask: Integers) -> Floats:
    """The seven invariants of a uint8 mask that is not empty."""
    moments = cv2.moments(mask, binaryImage=True)
    invariants = cv2.HuMoments(moments).ravel()
    # Cells are squares, not points. Without their own inertia a small shape differs from a large one.
    invariants[0] += 1 / (6 * moments["m00"])
    return np.asarray(invariants, np.float64)


def knee(tree: MergeTree) -> int:
    """The number of regions k that maximises δ(k) = (Q(k−1) − Q(k)) / (Q(k) − Q(k+1)), within bounds.

    k is at least MIN_REGIONS, unless fewer regions already leave only negligible joins undone.
    """
    # gains[k - 1] is Q(k) − Q(k+1).
    gains = tree.added_error[::-1][:MAX_OBJECTS] / (len(tree.added_error) + 1)
    worthwhile = np.flatnonzero(gains > _NEGLIGIBLE_ERROR)
    most = min(int(worthwhile[-1]) + 2, MAX_OBJECTS) if len(worthwhile) else 1
    if most <= MIN_REGIONS:
        return most
    gains = np.append(gains, 0).clip(_NEGLIGIBLE_ERROR)
    counts = np.arange(MIN_REGIONS, most + 1)
    return int(counts[np.argmax(gains[counts - 2] / gains[counts - 1])])


def knee_labels(scene: Scene) -> Integers:
    """Label each cell with its object's id, largest object first, or -1 where there is none.

    Transparent regions are never objects. A plain background is one only if there is nothing else, and so
    are the slivers of blended colour along outlines.
    """
    count = knee(scene.tree)
    regions = scene.tree.cut(count)
    sizes = np.bincount(regions.ravel())
    sums = [np.bincount(regions.ravel(), channel) for channel in scene.cells.reshape(-1, 4).T]
    means = np.transpose(sums) / sizes[:, None]

    is_object = means[:, 3] > _LEAST_OPACITY
    for is_unwanted in is_background(scene.cells, means), _is_sliver(regions, sizes):
        if (is_object & ~is_unwanted).any():
            is_object &= ~is_unwanted
    kept = np.flatnonzero(is_object)
    ids = np.full(count, -1, np.int32)
    ids[kept[np.argsort(-sizes[kept], kind="stable")]] = np.arange(len(kept))
    return ids[regions]


def is_background(cells: Floats, colours: Floats) -> Mask:
    """Which of some (n, 4) colours are the grid's plain background, if it has one."""
    border = np.concatenate([cells[0], cells[-1], cells[:, 0], cells[:, -1]])
    colour = np.median(border, axis=0)
    is_plain = np.mean(np.linalg.norm(border - colour, axis=1) < _PLAIN_TOLERANCE) >= _PLAIN_SHARE
    return np.asarray(is_plain & (np.linalg.norm(colours - colour, axis=1) < _BACKGROUND_TOLERANCE))


def _is_sliver(regions: Integers, sizes: Integers) -> Mask:
    """A sliver is one cell thick nearly everywhere: few of its cells start a 2 × 2 square of its own."""
    corner = regions[:-1, :-1]
    is_square = (corner == regions[1:, :-1]) & (corner == regions[:-1, 1:]) & (corner == regions[1:, 1:])
    return np.asarray(np.bincount(corner[is_square], minlength=len(sizes)) < _SOLID_SHARE * sizes)
