"""Whether two mosaics show one picture: lay one over the other, match their brightness, and compare each cell.

A fit is five numbers: where the first mosaic's left, right, top and bottom edges lie on the second, less where
the second's own do, as shares of its sides; and the gain that brings the first to the second's brightness.
"""

from functools import cached_property

import cv2
import numpy as np

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.common.compiling import compiled
from intarsia.records.mosaic import FULL, OPACITY, PIECES, TONE, label_grid, to_colours

# From red, green, blue and alpha to luma, two chromas and alpha.
_OPPONENT = np.array(
    [[0.299, 0.587, 0.114, 0], [-0.169, -0.331, 0.5, 0], [0.5, -0.419, -0.081, 0], [0, 0, 0, 1]], np.float32
)
# Raising any of the numbers down to the corners takes more pairs for copies.
_MOST_CROP, _MOST_STRETCH, _MOST_GAIN = 0.1, 0.05, 1.25

# By how many levels of 255 two copies may differ: anywhere; more in a corner, where watermarks go; more for
# each level of an edge's contrast; for each unit of the mosaics' coarseness; and for each level of chroma,
# which records round more coarsely the stronger it is.
_TOLERANCES = np.array(
    [
        [17, 47, 0.01, 1.05, 0.05],  # Luma or alpha, over a cell or two.
        [11, 6, 0.36, 0.08, 0.12],  # Chroma, likewise.
        [11, 32, 0.14, 0.27, 0],  # Luma or alpha, over a wide patch.
        [5, 7, 0.07, 0.1, 0.13],  # Chroma, likewise.
    ]
)
_NARROW_BLUR, _WIDE_BLUR = 0.8, 2.5
_CORNER_WIDTH, _CORNER_HEIGHT = 0.35, 0.15

_UNCHANGED = np.array([0, 0, 0, 0, 1.0])
# Stripes and plain grounds leave some of a fit open. These settle it: no edit, and the same zoom on both axes.
_PRIOR, _EVEN_ZOOM = np.array([1e6, 1e6, 1e6, 1e6, 1e3]), 1e7
# Raising the first lets a changed object pull the fit more. Raising the second lets a fit start from further off.
_OUTLIER_LEVELS, _ROUGH_BLUR = 30, 2.0
_MOST_STEPS, _LEAST_STEP = 6, 1e-3


class Mosaic:
    """A regions row, painted in sRGB: images are resized and brightened in sRGB, so those edits are linear here."""

    def __init__(self, row: Rows) -> None:
        self._labels = label_grid(row).astype(np.intp)
        pieces = row["pieces"].T.astype(np.float32)
        self._colours = np.column_stack([to_colours(pieces[:, TONE]), pieces[:, OPACITY]])
        alpha = pieces[:, OPACITY, None] * (255 / FULL)
        paints = np.hstack([cv2.cvtColor(self._colours[None, :, :3], cv2.COLOR_Luv2RGB)[0] * alpha, alpha])
        self.cells: Floats = paints.take(self._labels, axis=0)
        """(rows, columns, 4): premultiplied red, green and blue, and alpha, in 0..255."""

    @cached_property
    def brightness(self) -> float:
        *colour, alpha = cv2.mean(self.cells)
        return sum(colour) / max(alpha, 1)

    @cached_property
    def rough(self) -> Floats:
        return _blurred(self.cells, _ROUGH_BLUR)

    @cached_property
    def smooth(self) -> Floats:
        return _blurred(self.cells, _NARROW_BLUR)

    @cached_property
    def contrast(self) -> Floats:
        """(rows, columns): of the edge, if any, that each cell lies on."""
        spans = cv2.morphologyEx(to_opponent(self.smooth), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        return np.asarray(np.maximum(np.maximum(spans[..., 0], spans[..., 3]), _chroma(spans)))

    @cached_property
    def coarseness(self) -> float:
        return _coarseness(self._labels, self._colours)


def to_opponent(cells: cv2.typing.MatLike) -> Floats:
    return np.asarray(cv2.transform(cells, _OPPONENT), np.float32)


def are_copies(one: Mosaic, other: Mosaic) -> bool:
    if one.brightness > other.brightness:  # Brightening clips, and so cannot be undone.
        one, other = other, one
    fit = _UNCHANGED.copy()
    _refine(fit, one.rough, other.rough, 3)
    _refine(fit, one.smooth, other.smooth, 2)
    rows, columns, _ = one.cells.shape
    height, width, _ = other.cells.shape
    zoom_x, zoom_y = (1 + fit[1] - fit[0]) * width / columns, (1 + fit[3] - fit[2]) * height / rows
    # Sides are whole numbers of cells, which distorts a thin image.
    most_stretch = max(_MOST_STRETCH, 1 / min(rows, columns, height, width))
    if (
        np.abs(fit[:4]).max() > _MOST_CROP
        or abs(zoom_x - zoom_y) > most_stretch * max(zoom_x, zoom_y)
        or not 1 / _MOST_GAIN <= fit[4] <= _MOST_GAIN
    ):
        return False

    warp = np.array([[zoom_x, 0, fit[0] * width + (zoom_x - 1) / 2], [0, zoom_y, fit[2] * height + (zoom_y - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid, contrast = (
        cv2.warpAffine(cells, warp, (columns, rows), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        for cells in (other.cells, other.contrast)
    )
    gains = np.array([fit[4], fit[4], fit[4], 1], np.float32)
    differences = to_opponent(np.minimum(one.cells * gains, one.cells[..., 3:]) - laid)
    x, y = np.arange(columns) * zoom_x + warp[0, 2], np.arange(rows) * zoom_y + warp[1, 2]
    differences[(y < -0.3) | (y > height - 0.7)] = differences[:, (x < -0.3) | (x > width - 0.7)] = 0  # Cropped away.
    return _is_tolerable(
        _blurred(differences, _NARROW_BLUR),
        _blurred(differences, _WIDE_BLUR),
        np.minimum(one.contrast, contrast),
        _chroma(to_opponent(one.smooth)),
        max(one.coarseness, other.coarseness),
    )


def _chroma(opponent: cv2.typing.MatLike) -> Floats:
    return np.asarray(np.sqrt(opponent[..., 1] ** 2 + opponent[..., 2] ** 2), np.float32)


def _blurred(cells: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(cells, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE), np.float32)


@compiled
def _is_tolerable(narrow: Floats, wide: Floats, contrast: Floats, chroma: Floats, coarseness: float) -> bool:
    """The worst cell decides, since a mean would hide one changed object."""
    rows, columns = contrast.shape
    for row in range(rows):
        for column in range(columns):
            is_corner = (
                min(row, rows - 1 - row) + 0.5 < _CORNER_HEIGHT * rows
                and min(column, columns - 1 - column) + 0.5 < _CORNER_WIDTH * columns
            )
            for test in range(len(_TOLERANCES)):
                cell = (narrow if test < 2 else wide)[row, column]
                difference = np.sqrt(cell[1] ** 2 + cell[2] ** 2) if test % 2 else max(abs(cell[0]), abs(cell[3]))
                base, in_corner, by_contrast, by_coarseness, by_chroma = _TOLERANCES[test]
                allowed = base + in_corner * is_corner + by_contrast * contrast[row, column]
                if difference > allowed + by_coarseness * coarseness + by_chroma * chroma[row, column]:
                    return False
    return True


@compiled
def _refine(fit: Floats, one: Floats, other: Floats, stride: int) -> None:
    """Improve a fit in place by damped Gauss-Newton steps (Lucas and Kanade, 1981)."""
    rows, columns, _ = one.shape
    height, width, _ = other.shape
    zoom_x, zoom_y = width / columns, height / rows
    stretching = np.array([-zoom_x, zoom_x, zoom_y, -zoom_y, 0])
    slopes = np.empty(5)
    for _ in range(_MOST_STEPS):
        normal = np.diag(_PRIOR) + _EVEN_ZOOM * np.outer(stretching, stretching)
        pull = _PRIOR * (_UNCHANGED - fit) - _EVEN_ZOOM * stretching * (zoom_x - zoom_y + (stretching * fit).sum())
        for row in range(1, rows - 1, stride):
            down = (row + 0.5) / rows
            y = (down + fit[2] * (1 - down) + fit[3] * down) * height - 0.5
            for column in range(1, columns - 1, stride):
                across = (column + 0.5) / columns
                x = (across + fit[0] * (1 - across) + fit[1] * across) * width - 0.5
                if not (1 <= x < width - 2 and 1 <= y < height - 2):  # Blurring biases the outermost cells.
                    continue
                left, top = int(x), int(y)
                for channel in range(4):
                    a, b = other[top, left, channel], other[top, left + 1, channel]
                    c, d = other[top + 1, left, channel], other[top + 1, left + 1, channel]
                    upper, lower = a + (x - left) * (b - a), c + (x - left) * (d - c)
                    by_x, by_y = (b - a + (y - top) * (d - c - b + a)) * width, (lower - upper) * height
                    level, alpha = one[row, column, channel], one[row, column, 3]
                    is_clipped = channel == 3 or fit[4] * level > alpha
                    error = (alpha if is_clipped else fit[4] * level) - upper - (y - top) * (lower - upper)
                    slopes[0], slopes[1] = by_x * (1 - across), by_x * across
                    slopes[2], slopes[3] = by_y * (1 - down), by_y * down
                    slopes[4] = 0 if is_clipped else -level
                    weight = 1 / (1 + (error / _OUTLIER_LEVELS) ** 2)
                    for i in range(5):
                        pull[i] += weight * slopes[i] * error
                        for j in range(5):
                            normal[i, j] += weight * slopes[i] * slopes[j]
        step = np.linalg.solve(normal, pull)
        fit += step
        if np.abs(step).max() < _LEAST_STEP:
            break


@compiled
def _coarseness(labels: Integers, colours: Floats) -> float:
    """The root of the squared error that the next join of two pieces would add. Fainter detail may be missing."""
    areas = np.bincount(labels.ravel())
    if np.count_nonzero(areas) < PIECES:
        return 0.0
    least = np.inf
    rows, columns = labels.shape
    for row in range(rows):
        for column in range(columns):
            one = labels[row, column]
            for other in labels[max(row - 1, 0), column], labels[row, max(column - 1, 0)]:
                if one != other:
                    error = 0.0
                    for channel in range(4):
                        error += (colours[one, channel] - colours[other, channel]) ** 2
                    least = min(least, error / (1 / areas[one] + 1 / areas[other]))
    return float(np.sqrt(least))
