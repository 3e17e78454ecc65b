"""Extracts the regions section from a scene's merge tree."""

import cv2
import numpy as np

from intarsia.arrays import Floats, Integers, Mask, Rows
from intarsia.compiling import compiled
from intarsia.extractor.merging import MergeTree
from intarsia.extractor.scene import Scene
from intarsia.records.regions import FULL, OBJECTS, OPACITY, PIECES, REGIONS, TEXTURE, TONE, assemble, border, to_tones

# Joins that add less squared error than this only undo rounding and JPEG noise.
_NOISE = 4.0
# An object stands out from its neighbours by at least this much squared error.
_LEAST_PROMINENCE = 200.0
# Of two nested regions this close in area, only one is an object.
_SAME_OBJECT = 0.7
# Texture is stored coarsely, which compresses well. This much detail is half of its range.
_TEXTURE_STEP, _HALF_TEXTURE = 10, 12.0
_BACKDROP_DETAIL = 8.0
_DARK = 20.0
_BACKDROP_TOLERANCE = 8.0
_BACKDROP_BORDER_SHARE = 0.6
# Surely artwork up to the first, surely a photo from the second.
_ARTWORK_ROUGHNESS = 0.08, 0.18


def regions(scene: Scene) -> Rows:
    """The pieces and objects of a scene, as one row."""
    tree = scene.tree
    count = min(PIECES, 1 + int((np.maximum.accumulate(tree.added_error) > _NOISE).sum()))
    labels, runs, prominence = _nested_pieces(tree, count)
    texture = cv2.resize(_detail(scene), labels.shape[::-1], interpolation=cv2.INTER_AREA)
    areas = np.bincount(labels.ravel())
    planes = (*np.moveaxis(scene.cells, 2, 0), texture)
    means = np.array([np.bincount(labels.ravel(), plane.ravel()) for plane in planes]) / areas
    colours, opacity, grain = means[:3].T, means[3], means[4]

    row = REGIONS.blank()
    pieces = row["pieces"][0, :, :count]
    pieces[TONE] = np.rint(to_tones(colours)).T
    pieces[TEXTURE] = _TEXTURE_STEP * np.rint(FULL / _TEXTURE_STEP * grain / (grain + _HALF_TEXTURE))
    pieces[OPACITY] = np.rint(opacity)
    visible = pieces[OPACITY] > FULL // 2
    backdrop = _backdrop(labels, colours, visible, grain)
    row["backdrop"][0, :count] = backdrop
    is_dark = bool(backdrop.any() and colours[backdrop, 0].max() < _DARK)
    row["artwork"] = round(255 * _artwork(tree, (visible & ~backdrop)[labels], is_dark))
    chosen = _chosen_runs(runs, prominence, labels, visible, backdrop)
    row["count"], row["runs"][0, :, : len(chosen)] = len(chosen), chosen.T
    return assemble(row, labels)


def _nested_pieces(tree: MergeTree, count: int) -> tuple[Integers, Integers, Floats]:
    """Cut the tree into pieces, numbered so that every coarser region is a run of them.

    Returns the labels, and each region's run and prominence: how much more error the join that ends it adds
    than the one that made it.
    """
    labels = tree.cut(count).ravel()
    steps = slice(len(labels) - count, None)
    members = [[piece] for piece in range(count)]
    made_at = [0.0] * count
    found = []
    joins = labels[tree.kept[steps]].tolist(), labels[tree.absorbed[steps]].tolist()
    root = 0
    for root, absorbed, error in zip(*joins, tree.added_error[steps].tolist(), strict=True):
        found += [(side, len(members[side]), error - made_at[side]) for side in (root, absorbed)]
        members[root] += members[absorbed]
        made_at[root] = error
    heads, lengths, prominence = map(np.array, zip(*found or [(root, 1, np.inf)], strict=True))
    numbers = np.argsort(members[root])
    runs = np.column_stack([numbers[heads], numbers[heads] + lengths])
    return numbers[labels].reshape(tree.shape), runs, prominence


def _chosen_runs(runs: Integers, prominence: Floats, labels: Integers, visible: Mask, backdrop: Mask) -> Integers:
    """The most prominent regions, largest first."""
    areas = np.bincount(labels.ravel())
    totals = np.pad(np.cumsum([areas, areas * visible, areas * backdrop], axis=1), ((0, 0), (1, 0)))
    area, seen, plain = totals[:, runs[:, 1]] - totals[:, runs[:, 0]]
    unmixed = (seen > 0.8 * area) & ((plain < 0.2 * area) | (plain > 0.98 * area))
    # The soft rim of a shape is no object, but a line that stands out strongly is.
    least = np.where(_thickness(runs, labels) > 0.15 * area, _LEAST_PROMINENCE, 0.2 * prominence.max())
    eligible = unmixed & (prominence >= least)
    candidates = np.flatnonzero(eligible if eligible.any() else unmixed)
    chosen = _distinct(candidates[np.argsort(-prominence[candidates], kind="stable")], runs, area)
    return np.asarray(runs[chosen[np.argsort(-area[chosen], kind="stable")]])


@compiled
def _distinct(regions: Integers, runs: Integers, areas: Integers) -> Integers:
    """The first regions that are not nearly the same as an earlier one."""
    chosen, count = np.empty(OBJECTS, np.intp), 0
    for region in regions:
        for earlier in chosen[:count]:
            is_nested = runs[region, 0] < runs[earlier, 1] and runs[earlier, 0] < runs[region, 1]
            if is_nested and min(areas[region] / areas[earlier], areas[earlier] / areas[region]) >= _SAME_OBJECT:
                break
        else:
            chosen[count] = region
            count += 1
            if count == OBJECTS:
                break
    return chosen[:count]


def _thickness(runs: Integers, labels: Integers) -> Integers:
    """How many blocks of 2 × 2 cells lie wholly inside each run."""
    corners = np.array([labels[:-1, :-1], labels[:-1, 1:], labels[1:, :-1], labels[1:, 1:]])
    spans = np.bincount((corners.min(axis=0) * PIECES + corners.max(axis=0)).ravel(), minlength=PIECES**2)
    inside = spans.reshape(PIECES, PIECES)[::-1].cumsum(axis=0)[::-1].cumsum(axis=1)
    return np.asarray(inside[runs[:, 0], runs[:, 1] - 1])


def _detail(scene: Scene) -> Integers:
    """How far each pixel's grey lies from its neighbours'. Flat paint and smooth gradients both give 0."""
    grey = cv2.cvtColor(scene.picture, cv2.COLOR_RGBA2GRAY)
    return np.asarray(cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S)), np.uint8)


def _backdrop(labels: Integers, colours: Floats, visible: Mask, grain: Floats) -> Mask:
    """The pieces in the colour of a plain background: one that is smooth and takes most of the border."""
    rim = border(labels)
    commonest = np.bincount(rim).argmax()
    alike = visible & (np.linalg.norm(colours - colours[commonest], axis=1) < _BACKDROP_TOLERANCE)
    return np.asarray(alike & (alike[rim].mean() >= _BACKDROP_BORDER_SHARE) & (grain[commonest] < _BACKDROP_DETAIL))


def _artwork(tree: MergeTree, figure: Mask, is_dark: bool) -> float:
    """In artwork most cells join at almost no cost, next to the contrast between its main regions."""
    cells = int(figure.sum())
    errors = np.sort(tree.added_error)[::-1]
    if cells < 2 or errors[0] < _NOISE:
        return 1.0
    roughness = np.sqrt(errors[int(0.45 * (cells - 1))] * cells / errors[:10].mean())
    # A clear or plain ground all round is a sign of artwork in itself, and makes up for JPEG noise.
    # A dark one is not: many photos have it.
    allowance = 1 if is_dark else np.interp(border(figure).mean(), (0.15, 0.6), (2.5, 1))
    return float(np.interp(roughness / allowance, _ARTWORK_ROUGHNESS, (1, 0)))
