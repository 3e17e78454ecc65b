"""The methods that the two papers compare themselves with. Not part of the product.

Each takes pictures and gives a (queries, gallery) matrix of distances. Both get the scaling that the
product's methods get, so that a comparison measures the ideas and not the units.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from sklearn.metrics import pairwise_distances

from intarsia.common.arrays import Floats, Integers, Picture
from intarsia.scene.knee import hu_invariants, is_background
from intarsia.scene.scene import OPAQUE, Scene
from intarsia.scene.wavelet_edges import shape_table
from intarsia.sections.pairs import level_invariants

_MAX_CLUSTERS = 12
_CLUSTER_RADIUS = 25.0
_LEAST_CLUSTER = 0.03
_MEHTRE_WEIGHTS = (0.6, 0.1, 0.3)  # Colour, area share and shape.

_HUES, _SATURATIONS, _VALUES = 12, 3, 3
_COLOURS = _HUES * _SATURATIONS * _VALUES
_COHERENT_SHARE = 0.01
_CORRELOGRAM_STEPS = (1, 3, 5, 7)
_VECTOR_WEIGHTS = (1.0, 1.0, 0.5)  # Coherence vector, autocorrelogram and wavelet moments.

_Features = TypeVar("_Features")


class _Clusters(NamedTuple):
    colours: Floats
    shares: Floats
    shapes: Floats


def mehtre(queries: list[Picture], gallery: list[Picture]) -> Floats:
    """Mehtre's colour and shape method: colour clusters, their area shares and Hu invariants, no layout.

    Each query cluster is compared with the stored cluster nearest in colour.
    """
    asked, stored = _describe(_colour_clusters, queries, gallery)
    # Pad to one size by repeating clusters, which changes nobody's nearest.
    colours, shares, shapes = (
        np.stack([np.resize(values, (_MAX_CLUSTERS, *values.shape[1:])) for values in field])
        for field in zip(*stored, strict=True)
    )
    images = np.arange(len(gallery))
    table = np.zeros((len(queries), len(gallery)))
    for row, clusters in zip(table, asked, strict=True):
        for colour, share, shape in zip(*clusters, strict=True):
            gaps = np.linalg.norm(colours - colour, axis=2)
            nearest = images, gaps.argmin(axis=1)
            differences = [
                gaps[nearest] / 20,
                np.abs(shares[nearest] - share) / 0.2,
                np.linalg.norm(shapes[nearest] - shape, axis=1) / 0.3,
            ]
            row += share * (_MEHTRE_WEIGHTS @ (1 - np.exp(-np.array(differences))))
    return table


def feature_vectors(queries: list[Picture], gallery: list[Picture]) -> Floats:
    """Euclidean distance over a colour coherence vector, a colour autocorrelogram and 42 wavelet moments.

    Each of the three is divided by its spread over the gallery, so that none drowns the others.
    """
    asked, stored = (
        [np.stack(part) for part in zip(*described, strict=True)]
        for described in _describe(_vector_parts, queries, gallery)
    )
    spreads = np.array([np.sqrt(part.var(axis=0).sum()) or 1.0 for part in stored])
    scales = np.repeat(_VECTOR_WEIGHTS / spreads, [part.shape[1] for part in stored])
    return np.asarray(pairwise_distances(np.hstack(asked) * scales, np.hstack(stored) * scales))


def _describe(
    extract: Callable[[Picture], _Features], queries: list[Picture], gallery: list[Picture]
) -> tuple[list[_Features], list[_Features]]:
    stored = [extract(picture) for picture in gallery]
    return stored if queries is gallery else [extract(picture) for picture in queries], stored


def _colour_clusters(picture: Picture) -> _Clusters:
    """The commonest colours that lie apart each gather the cells nearest to them, wherever those are."""
    grid = Scene(picture).cells
    cells = grid.reshape(-1, 4)
    is_figure = (cells[:, 3] > OPAQUE / 2) & ~is_background(grid, cells)
    if not is_figure.any():
        is_figure[:] = True
    colours = cells[:, :3]
    bins, counts = np.unique(np.rint(colours[is_figure] / 10), axis=0, return_counts=True)
    candidates = 10 * bins[np.argsort(-counts, kind="stable")]
    seeds: list[Floats] = []
    while len(candidates) and len(seeds) < _MAX_CLUSTERS:
        seeds.append(candidates[0])
        candidates = candidates[np.linalg.norm(candidates - candidates[0], axis=1) > _CLUSTER_RADIUS]
    gaps = np.linalg.norm(colours[:, None] - seeds, axis=2)
    labels = np.where(is_figure & (gaps.min(axis=1) < _CLUSTER_RADIUS), gaps.argmin(axis=1), -1)
    sizes = np.bincount(labels[labels >= 0])
    kept = np.flatnonzero(sizes > _LEAST_CLUSTER * sizes.sum())
    masks = [(labels == label).reshape(grid.shape[:2]) for label in kept]
    return _Clusters(
        np.array([grid[mask, :3].mean(axis=0) for mask in masks]),
        sizes[kept] / sizes[kept].sum(),
        level_invariants(np.array([hu_invariants(mask.view(np.uint8)) for mask in masks])),
    )


def _vector_parts(picture: Picture) -> tuple[Floats, Floats, Floats]:
    alpha = picture[..., 3:] / 255
    on_white = np.rint(picture[..., :3] * alpha + 255 * (1 - alpha)).astype(np.uint8)
    hsv = cv2.cvtColor(on_white, cv2.COLOR_RGB2HSV_FULL).astype(np.int32)
    levels = _HUES, _SATURATIONS, _VALUES
    colours = np.ravel_multi_index(tuple((hsv * levels // 256).transpose(2, 0, 1)), levels)
    # Square roots keep the commonest colours from deciding alone.
    return (
        np.sqrt(_coherence_vector(colours)),
        np.sqrt(_autocorrelogram(colours)),
        shape_table(picture).ravel().astype(np.float64),
    )


def _coherence_vector(colours: Integers) -> Floats:
    """For each colour, the share of the image in its large connected patches, and in its small ones."""
    shares = np.zeros((_COLOURS, 2))
    for colour in np.unique(colours):
        mask = (colours == colour).view(np.uint8)
        patches = np.bincount(cv2.connectedComponents(mask)[1][mask > 0]) / colours.size
        shares[colour] = np.bincount(patches < _COHERENT_SHARE, patches, minlength=2)
    return shares.ravel()


def _autocorrelogram(colours: Integers) -> Floats:
    """For each colour and step, the chance that a pixel that far across or down has the same colour."""
    totals = 2 * np.bincount(colours.ravel(), minlength=_COLOURS).clip(1)
    return np.ravel(
        [
            sum(
                np.bincount(grid[step:][grid[step:] == grid[:-step]], minlength=_COLOURS)
                for grid in (colours, colours.T)
            )
            / totals
            for step in _CORRELOGRAM_STEPS
        ]
    )
