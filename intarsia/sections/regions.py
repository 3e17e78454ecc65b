"""The mosaic of an image (intarsia.records.mosaic), cut from its scene's merge tree."""

import cv2
import numpy as np

from intarsia.common.arrays import Floats, Integers, Mask, Rows
from intarsia.common.compiling import compiled
from intarsia.records.mosaic import (
    FULL,
    LAYOUT,
    OBJECTS,
    OPACITY,
    PIECES,
    TEXTURE,
    TONE,
    assemble,
    border,
    is_sound,
    object_masks,
    objects_by_row,
    to_tones,
)
from intarsia.records.section import Section
from intarsia.scene.merging import MergeTree
from intarsia.scene.scene import Scene

# Joins that add less squared error than this only undo rounding and JPEG noise.
_NOISE = 4.0
# An object stands out from its neighbours by at least this much squared error.
_LEAST_PROMINENCE = 200.0
# Of two nested regions this close in area, only one is an object.
_SAME_OBJECT = 0.7
# Texture is stored coarsely, which compresses well. This much detail is half of its range.
_TEXTURE_STEP, _HALF_TEXTURE = 10, 12.0
# Raising these takes more for a backdrop: how grainy it may be, and how far its colours may differ.
_BACKDROP_DETAIL, _BACKDROP_TOLERANCE = 8.0, 8.0
# Raising it takes less for one: the share of the border that it must hold.
_BACKDROP_BORDER_SHARE = 0.6
# Raising these gives fewer objects: the share of one that must be visible, the share that makes it all backdrop, the
# share that must be two cells thick, and the part of the greatest prominence that a thinner one needs.
_VISIBLE_SHARE, _ALL_BACKDROP, _THICK_SHARE, _THIN_PROMINENCE = 0.8, 0.98, 0.15, 0.2
# Raising it lets an object take in more of the backdrop.
_LITTLE_BACKDROP = 0.2
# Roughness is the error of a typical join, this far down their list, beside the mean of the largest few.
_TYPICAL_JOIN, _MAIN_JOINS = 0.45, 10
# Raising these takes more pictures for artwork. It is surely so up to the first roughness and surely a photo from the
# second. A figure that touches between these shares of the border may be up to the allowance times rougher.
_ARTWORK_ROUGHNESS, _TOUCHED_SHARES, _GROUND_ALLOWANCE = (0.08, 0.18), (0.15, 0.6), 2.5
# A backdrop below this lightness earns no allowance.
_DARK = 20.0


def _mosaic(scene: Scene) -> Rows:
    """The pieces and objects of a scene, as one row."""
    tree = scene.tree
    count = min(PIECES, 1 + int((np.maximum.accumulate(tree.added_error) > _NOISE).sum()))
    labels, runs, prominence = _nested_pieces(tree, count)
    texture = cv2.resize(_detail(scene), labels.shape[::-1], interpolation=cv2.INTER_AREA)
    areas = np.bincount(labels.ravel())
    planes = (*np.moveaxis(scene.cells, 2, 0), texture)
    means = np.array([np.bincount(labels.ravel(), plane.ravel()) for plane in planes]) / areas
    colours, opacity, grain = means[:3].T, means[3], means[4]

    row = np.zeros(1, LAYOUT)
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
    unmixed = (seen > _VISIBLE_SHARE * area) & ((plain < _LITTLE_BACKDROP * area) | (plain > _ALL_BACKDROP * area))
    # The soft rim of a shape is no object, but a line that stands out strongly is.
    least = np.where(
        _thickness(runs, labels) > _THICK_SHARE * area, _LEAST_PROMINENCE, _THIN_PROMINENCE * prominence.max()
    )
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
    roughness = np.sqrt(errors[int(_TYPICAL_JOIN * (cells - 1))] * cells / errors[:_MAIN_JOINS].mean())
    # A clear or plain ground all round is a sign of artwork in itself, and makes up for JPEG noise.
    # A dark one is not: many photos have it.
    allowance = 1 if is_dark else np.interp(border(figure).mean(), _TOUCHED_SHARES, (_GROUND_ALLOWANCE, 1))
    return float(np.interp(roughness / allowance, _ARTWORK_ROUGHNESS, (1, 0)))


REGIONS = Section(
    name="regions",
    dtype=LAYOUT,
    extract=_mosaic,
    is_sound=is_sound,
    objects=objects_by_row,
    masks=lambda scene: object_masks(_mosaic(scene)),
)
