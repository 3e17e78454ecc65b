"""The record of the feature-elements method, and the codes that codebooks make of its shape table."""

import cv2
import numpy as np
from numpy.typing import NDArray

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.records.objects import Objects, label_masks
from intarsia.records.section import Section
from intarsia.scene.hue_regions import MAX_REGIONS, hue_labels
from intarsia.scene.scene import Scene
from intarsia.scene.wavelet_edges import INVARIANTS, SCALES, shape_table

UNITS = 255
"""A region's lightness, box and parameters run from 0 to this."""
HUE_UNITS = 256
"""A full turn."""
PARAMETERS = ("root_area", "x", "y", "spread_x", "spread_y", "coherence")

Clusters = NDArray[np.uint8]
"""(n, 14): for each image, the cluster of each of its vectors."""
Centroids = NDArray[np.float32]
"""(k, CODEBOOK_WIDTH): row j is the j-th centroid of each of the 14 codebooks, side by side."""

_ENTRIES = np.arange(SCALES * INVARIANTS).reshape(SCALES, INVARIANTS)
VECTORS = (*_ENTRIES, *_ENTRIES.T, _ENTRIES.ravel())
"""Which entries of the flattened table make each vector: its rows, its columns and the whole."""
VECTOR_NAMES = (
    *(f"scale {scale + 1}" for scale in range(SCALES)),
    *(f"invariant {invariant + 1}" for invariant in range(INVARIANTS)),
    "whole table",
)
_ENDS = np.cumsum([len(entries) for entries in VECTORS])
CODEBOOK_WIDTH = int(_ENDS[-1])

_SQUARE = np.ones((3, 3), np.uint8)
_LAYOUT = np.dtype(
    [
        ("table", "u1", (SCALES, INVARIANTS)),
        ("count", "u1"),
        ("colours", "u1", (MAX_REGIONS, 3)),  # Lightness, chroma and hue of L*u*v*.
        ("parameters", "u1", (MAX_REGIONS, len(PARAMETERS))),
        ("boxes", "u1", (MAX_REGIONS, 4)),
    ]
)


def objects(row: np.void) -> Objects:
    """The hue regions. One may be in several pieces; its box holds them all."""
    count = row["count"]
    lightness, chroma, hue = row["colours"][:count].T.astype(np.float64)
    angle = hue * 2 * np.pi / HUE_UNITS
    return Objects(
        colours=np.column_stack([lightness * 100 / UNITS, chroma * np.cos(angle), chroma * np.sin(angle)]),
        boxes=row["boxes"][:count] / UNITS,
        areas=(row["parameters"][:count, 0] / UNITS) ** 2,
        invariants=np.empty((count, 0)),
    )


def vectors(rows: Rows) -> list[Floats]:
    """The 14 vectors of each image, as 14 arrays of (n, 7), (n, 6) or (n, 42)."""
    tables = rows["table"].reshape(len(rows), _ENTRIES.size).astype(np.float64)
    return [tables[:, entries] for entries in VECTORS]


def encode(rows: Rows, codebooks: Centroids) -> Clusters:
    """Name each vector by its nearest centroid. Only codes from the same codebooks can be compared.

    Codebooks read back from bytes need no reshaping.
    """
    books = np.split(codebooks.reshape(-1, CODEBOOK_WIDTH).astype(np.float64), _ENDS[:-1], axis=1)
    codes = np.empty((len(rows), len(VECTORS)), np.uint8)
    for index, (points, centroids) in enumerate(zip(vectors(rows), books, strict=True)):
        codes[:, index] = ((centroids**2).sum(axis=1) - 2 * points @ centroids.T).argmin(axis=1)
    return codes


def _extract(scene: Scene) -> Rows:
    rows = ELEMENTS.blank()
    row = rows[0]
    row["table"] = shape_table(scene.picture)
    labels = hue_labels(scene.cells)
    row["count"] = count = labels.max() + 1
    for label in range(count):
        mask = (labels == label).view(np.uint8)
        row["colours"][label] = _colour(scene.cells, mask)
        row["parameters"][label], row["boxes"][label] = _geometry(mask)
    return rows


def _colour(cells: Floats, mask: Integers) -> tuple[int, int, int]:
    lightness, u, v, _ = cv2.mean(cells, mask)
    hue = round(np.arctan2(v, u) * HUE_UNITS / (2 * np.pi)) % HUE_UNITS
    return round(lightness * UNITS / 100), int(np.hypot(u, v)), hue


def _geometry(mask: Integers) -> tuple[Floats, Floats]:
    """A region's parameters and its box, in stored units."""
    height, width = mask.shape
    moments = cv2.moments(mask)
    area = moments["m00"]
    parameters = (
        (area / mask.size) ** 0.5,
        (moments["m10"] / area + 0.5) / width,
        (moments["m01"] / area + 0.5) / height,
        2 * (max(moments["mu20"], 0) / area) ** 0.5 / width,
        2 * (max(moments["mu02"], 0) / area) ** 0.5 / height,
        cv2.countNonZero(cv2.erode(mask, _SQUARE)) / area,  # The share of cells surrounded by their like.
    )
    left, top, across, down = cv2.boundingRect(mask)
    box = left / width, top / height, (left + across) / width, (top + down) / height
    return np.rint(np.multiply(parameters, UNITS)), np.rint(np.multiply(box, UNITS))


ELEMENTS = Section(
    name="elements",
    dtype=_LAYOUT,
    extract=_extract,
    is_sound=lambda rows: bool((rows["count"] <= MAX_REGIONS).all()),
    objects=lambda rows: list(map(objects, rows)),
    masks=lambda scene: label_masks(hue_labels(scene.cells)),
)
