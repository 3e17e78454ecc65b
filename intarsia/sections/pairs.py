"""The record of the object-pairs method: colour, area, Hu invariants and box of a few objects."""

import cv2
import numpy as np

from intarsia.common.arrays import Floats, Rows
from intarsia.records.objects import Objects, label_masks
from intarsia.records.section import Section
from intarsia.scene.knee import MAX_OBJECTS, hu_invariants, knee_labels
from intarsia.scene.scene import Scene
from intarsia.scene.wavelet_edges import HU_DEGREES

COLOUR_STEP = 1.5
SHAPE_STEP = 1 / 64
AREA_UNITS = 255
# A multiple of the grid's side, so that boxes are exact along the image's longer side.
BOX_UNITS = 192

# Centres the first invariant's logarithm on a signed byte: a disc, the least possible, is -2.
_CENTRAL_SPREAD = np.exp(2) / (2 * np.pi)


def _is_sound(rows: Rows) -> bool:
    used = np.arange(MAX_OBJECTS) < rows["count"][:, None]
    boxes = rows["boxes"]
    has_extent = (boxes[..., 0] < boxes[..., 2]) & (boxes[..., 1] < boxes[..., 3])
    is_whole = has_extent & (rows["root_areas"] > 0)
    return bool((rows["count"] <= MAX_OBJECTS).all() and (is_whole | ~used).all())


def _extract(scene: Scene) -> Rows:
    labels = knee_labels(scene)
    count = labels.max() + 1
    height, width = labels.shape
    found = Objects(np.empty((count, 3)), np.empty((count, 4)), np.empty(count), np.empty((count, 7)))
    for label in range(count):
        mask = (labels == label).view(np.uint8)
        left, top, across, down = cv2.boundingRect(mask)
        found.colours[label] = cv2.mean(scene.cells, mask)[:3]
        found.boxes[label] = left / width, top / height, (left + across) / width, (top + down) / height
        found.areas[label] = cv2.countNonZero(mask) / mask.size
        found.invariants[label] = hu_invariants(mask)
    return _quantised(found)


def _quantised(found: Objects) -> Rows:
    """Quantise at most MAX_OBJECTS objects, each with all seven invariants, into one row."""
    rows = PAIRS.blank()
    row, count = rows[0], len(found.areas)
    row["count"] = count
    row["colours"][:count] = np.rint(found.colours / COLOUR_STEP).clip(-128, 127)
    row["root_areas"][:count] = np.rint(np.sqrt(found.areas) * AREA_UNITS).clip(1, AREA_UNITS)
    row["shapes"][:count] = np.rint(level_invariants(found.invariants) / SHAPE_STEP).clip(-128, 127)
    row["boxes"][:count] = np.rint(found.boxes * BOX_UNITS)
    return rows


def objects(row: np.void) -> Objects:
    count = row["count"]
    shapes = row["shapes"][:count] * SHAPE_STEP
    spread = np.exp(shapes[:, :1]) * _CENTRAL_SPREAD
    roots = shapes[:, 1:] * spread
    return Objects(
        colours=row["colours"][:count] * COLOUR_STEP,
        boxes=row["boxes"][:count] / BOX_UNITS,
        areas=(row["root_areas"][:count] / AREA_UNITS) ** 2,
        invariants=np.hstack([spread, np.sign(roots) * np.abs(roots) ** HU_DEGREES]),
    )


def level_invariants(invariants: Floats) -> Floats:
    """Bring (n, 7) Hu invariants, which span many orders of magnitude, to one scale of about -2..2.

    The first, which must be positive, becomes its logarithm. Each other becomes the root that makes it
    linear in the moments, over the first.
    """
    spread, others = invariants[:, :1], invariants[:, 1:]
    roots = np.sign(others) * np.abs(others) ** (1 / HU_DEGREES)
    return np.hstack([np.log(spread / _CENTRAL_SPREAD), roots / spread])


PAIRS = Section(
    name="pairs",
    dtype=np.dtype(
        [
            ("count", "u1"),
            ("colours", "i1", (MAX_OBJECTS, 3)),
            ("root_areas", "u1", (MAX_OBJECTS,)),
            ("shapes", "i1", (MAX_OBJECTS, 7)),
            ("boxes", "u1", (MAX_OBJECTS, 4)),
        ]
    ),
    extract=_extract,
    is_sound=_is_sound,
    objects=lambda rows: list(map(objects, rows)),
    masks=lambda scene: label_masks(knee_labels(scene)),
)
