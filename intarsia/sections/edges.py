"""Which way the edges run in each place of a figure: what a line drawing and a photo have in common."""

import cv2
import numpy as np

from intarsia.common.arrays import Floats, Rows
from intarsia.records.section import Section
from intarsia.records.vectors import unit
from intarsia.scene.line_art import clean_lines
from intarsia.scene.scene import Scene
from intarsia.scene.silhouette import figure_framed, flattened, has_plain_ground

CELLS, DIRECTIONS = 16, 4
_LAYOUT = np.dtype([("field", "u1", (CELLS, CELLS, DIRECTIONS)), ("is_line_art", "?")])
_SIDE = 128
# Raising it lets a figure's proportions matter more. People seldom draw them right.
_SQUARENESS = 0.5
# Raising one forgives more: noise, in pixels, and a misplaced edge, in cells.
_PIXEL_BLUR, _CELL_BLUR = 1.2, 0.5


def edge_vectors(rows: Rows) -> Floats:
    fields = rows["field"].reshape(len(rows), -1)
    return unit(fields - fields.mean(axis=1, keepdims=True, dtype=np.float32))


def mirrored_edges(rows: Rows) -> Rows:
    flipped = rows.copy()
    flipped["field"] = rows["field"][:, :, ::-1][..., -np.arange(DIRECTIONS)]
    return flipped


def _extract(scene: Scene) -> Rows:
    lines = clean_lines(scene.picture)
    picture = scene.picture if lines is None else lines
    if has_plain_ground(picture):
        picture = figure_framed(picture, _SQUARENESS)
    grey = cv2.resize(
        cv2.cvtColor(flattened(picture), cv2.COLOR_RGB2GRAY), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA
    )
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), _PIXEL_BLUR)
    strengths, angles = cv2.cartToPolar(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1))
    steps = (angles * np.float32(DIRECTIONS / np.pi))[..., None] - np.arange(DIRECTIONS, dtype=np.float32)
    turns = np.abs(steps - DIRECTIONS * np.rint(steps / DIRECTIONS))
    field = cv2.resize(strengths[..., None] * np.maximum(1 - turns, 0), (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    field = np.sqrt(cv2.GaussianBlur(field, (0, 0), _CELL_BLUR))  # Or the strongest edges would decide alone.
    return np.array([(np.rint(field * (255 / max(field.max(), 1))), lines is not None)], _LAYOUT)


EDGES = Section(name="edges", dtype=_LAYOUT, extract=_extract)
