"""Paints queries that are not images: a list of coloured shapes, or of colours."""

import cv2
import numpy as np

from intarsia.common.arrays import Picture
from intarsia.common.colours import parse_colour
from intarsia.records.palette import SMALLEST_SHARE
from intarsia.scene.scene import GRID_SIDE, PICTURE_SIDE
from intarsia.v1 import intarsia_pb2 as api

_DEFAULT_STROKE_WIDTH = 0.05
_LEAST_SHARE = 1.25 * SMALLEST_SHARE  # Or a colour that was asked for would be taken for a speck.
_ANGLES = np.linspace(0, 2 * np.pi, 90, endpoint=False)
_OUTLINES = {  # Within the unit square.
    "rectangle": np.array([[0, 0], [1, 0], [1, 1], [0, 1]]),
    "ellipse": (np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1) + 1) / 2,
}


def paint_palette(palette: api.Palette) -> Picture:
    """A stripe per colour."""
    shares = np.array([colour.share for colour in palette.colors])
    if not shares.all():
        rest = 1 - shares.sum()
        shares[shares == 0] = rest / (shares == 0).sum() if rest > 0.01 else shares[shares > 0].mean()
    shares = np.maximum(shares / shares.sum(), _LEAST_SHARE)
    ends = np.cumsum(shares) / shares.sum()
    inks = np.array([(*parse_colour(colour.color)[:3], 255) for colour in palette.colors], np.uint8)
    # Whole cells of the extractor's grid, so that no colours blend.
    cells = np.searchsorted(ends, (np.arange(GRID_SIDE**2) + 0.5) / GRID_SIDE**2)
    return inks[cells.reshape(GRID_SIDE, GRID_SIDE)]


def paint(sketch: api.Sketch) -> Picture:
    """What no shape covers stays transparent."""
    aspect = sketch.aspect_ratio or 1.0
    size = np.rint(np.array([aspect, 1]) * PICTURE_SIDE / max(aspect, 1))
    canvas = np.zeros((int(size[1]), int(size[0]), 4), np.uint8)
    for shape in sketch.shapes:
        colour = parse_colour(shape.color)
        colour = colour if colour[3] else (0, 0, 0, 0)
        kind = shape.WhichOneof("outline") or ""
        outline = getattr(shape, kind)
        if kind in _OUTLINES:
            corner = np.array([outline.left, outline.top])
            points = corner + _OUTLINES[kind] * ([outline.right, outline.bottom] - corner)
        else:
            points = np.array([(point.x, point.y) for point in outline.points])
        pixels = np.rint(points * size - 0.5).astype(np.int32)
        if kind == "stroke":
            width = max(1, round((outline.width or _DEFAULT_STROKE_WIDTH) * PICTURE_SIDE))
            cv2.polylines(canvas, [np.vstack([pixels[:1], pixels])], False, colour, width)  # One point is a dot.
        else:
            cv2.fillPoly(canvas, [pixels], colour)
    return canvas
