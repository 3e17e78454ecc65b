"""An image as a mosaic of flat pieces, and the objects that runs of those pieces form.

Pieces are numbered so that every object is a run of consecutive numbers. Objects come at several
resolutions, largest first: two of them are either apart, or one lies inside the other.
"""

import numpy as np

from intarsia.common.arrays import Floats, Integers, Mask, Rows
from intarsia.records.objects import Objects

SIDE = 64
PIECES = 80
OBJECTS = 24
# Stored lightness, opacity, texture and shape run from 0 to FULL.
FULL = 100
# Rows of `pieces` and of `objects`. A tone is L*, u*, v* with strong chroma compressed.
TONE, TEXTURE = slice(0, 3), 3
OPACITY = 4
SHAPE = slice(4, 7)
# Grounds: a picture fills its frame, or its figure has a plain or a transparent background.
FILLED, PLAIN, CLEAR = range(3)

LAYOUT = np.dtype(
    [
        ("size", "u1", 2),  # Columns and rows of `labels` in use.
        ("labels", "u1", (SIDE, SIDE)),  # The piece that each cell belongs to.
        ("pieces", "i1", (5, PIECES)),
        ("backdrop", "u1", PIECES),  # Not 0 for the pieces of a plain background.
        ("figure", "u1", 4),  # The box of what is neither clear nor backdrop. Boxes are in cells.
        ("artwork", "u1"),  # 0 for a photo to 255 for flat artwork.
        ("count", "u1"),  # Of objects.
        ("runs", "u1", (2, OBJECTS)),  # An object's first piece, and the one after its last.
        ("objects", "i1", (7, OBJECTS)),
        ("extents", "u1", OBJECTS),  # 255 × the square root of an object's share of the image.
        ("boxes", "u1", (4, OBJECTS)),
    ]
)


def is_sound(rows: Rows) -> bool:
    return bool(
        ((rows["size"] >= 1) & (rows["size"] <= SIDE)).all()
        and rows["labels"].max(initial=0) < PIECES
        and (rows["count"] <= OBJECTS).all()
        and (rows["pieces"][:, TEXTURE:].view(np.uint8) <= FULL).all()
        and (rows["figure"][:, :2] < rows["figure"][:, 2:]).all()
        and (rows["figure"][:, 2:] <= rows["size"]).all()
    )


# Tones and opacities this close differ only by noise.
_BLANK_SPAN = 4
# Raising the knee compresses chroma later, and raising the gain makes hue count for more beside lightness.
_CHROMA_KNEE, _CHROMA_GAIN = 5.0, 40.0


def to_tones(colours: Floats) -> Floats:
    """Compress the chroma of (..., 3) L*u*v* colours: two reds differ less than grey and pink do."""
    chroma = np.hypot(colours[..., 1:2], colours[..., 2:3])
    gain = np.sqrt(_CHROMA_GAIN / (chroma + _CHROMA_KNEE))
    return np.concatenate([colours[..., :1], colours[..., 1:] * gain], axis=-1)


def to_colours(tones: Floats) -> Floats:
    """The inverse of `to_tones`."""
    half = np.hypot(tones[..., 1:2], tones[..., 2:3]) / (2 * _CHROMA_GAIN)
    gain = half + np.sqrt(half**2 + _CHROMA_KNEE / _CHROMA_GAIN)
    return np.concatenate([tones[..., :1], tones[..., 1:] * gain], axis=-1)


def artwork(rows: Rows) -> Floats:
    """For each row, from 0 for a photo to 1 for flat artwork."""
    return np.asarray(rows["artwork"] / 255)


def grounds(rows: Rows) -> Integers:
    """For each row, what its figure stands on."""
    in_use = np.arange(PIECES) <= rows["labels"].max(axis=(1, 2))[:, None]
    is_clear = (in_use & (rows["pieces"][:, OPACITY] <= FULL // 2)).any(axis=1)
    return np.where(is_clear, CLEAR, np.where(rows["backdrop"].any(axis=1), PLAIN, FILLED))


def is_blank(row: Rows) -> bool:
    """Whether nothing is visible, or one flat colour fills the frame."""
    pieces = row["pieces"].reshape(-1, PIECES)[:, np.unique(label_grid(row))].astype(np.int32)
    spans = np.ptp(pieces, axis=1)
    return not pieces[OPACITY].any() or bool(max(*spans[TONE], spans[OPACITY]) <= _BLANK_SPAN)


def label_grid(row: Rows) -> Integers:
    """(rows, columns): the piece that each cell belongs to."""
    columns, rows = row["size"].reshape(2)
    return np.asarray(row["labels"].reshape(SIDE, SIDE)[:rows, :columns])


def border(grid: Integers | Mask) -> Integers:
    """The values along the four sides of a grid."""
    return np.concatenate([grid[0], grid[-1], grid[:, 0], grid[:, -1]], dtype=np.intp)


def object_masks(row: Rows) -> Mask:
    """(objects, rows, columns): the cells of each object. Paint them in order to draw small over large."""
    return _members(row)[:, label_grid(row)]


def objects(row: Rows) -> Objects:
    """The objects of one row, largest first."""
    return objects_by_row(np.asarray(row).reshape(1))[0]


def objects_by_row(rows: Rows) -> list[Objects]:
    colours = to_colours(rows["objects"][:, TONE].mT.astype(np.float64))
    boxes, areas = rows["boxes"].mT / np.tile(rows["size"], 2)[:, None], (rows["extents"] / 255) ** 2
    return [
        Objects(colours[row, :count], boxes[row, :count], areas[row, :count], invariants=np.empty((count, 0)))
        for row, count in enumerate(rows["count"].tolist())
    ]


def without(query: Rows, pieces: Mask) -> Rows:
    """The query with some of its pieces made transparent, and all the others counted as figure."""
    row = query.reshape(1).copy()
    row["pieces"][0, OPACITY, pieces] = 0
    row["backdrop"] = 0
    return assemble(row, label_grid(row))


def within(query: Rows, box: tuple[float, float, float, float]) -> Rows:
    """The query cropped to left, top, right and bottom, as shares of its sides. Objects keep their ids."""
    labels = label_grid(query)
    size = np.array(labels.shape[::-1])
    start, span = size * box[:2], np.maximum(size * np.subtract(box[2:], box[:2]), 1e-6)
    cells = np.maximum(np.rint(SIDE * span / span.max()), 1).astype(int)
    columns, rows = (
        (start[axis] + (np.arange(cells[axis]) + 0.5) * span[axis] / cells[axis]).astype(int) for axis in range(2)
    )
    return assemble(query.reshape(1).copy(), labels.take(rows, 0, mode="clip").take(columns, 1, mode="clip"))


def mirrored(query: Rows) -> Rows:
    """The query flipped left to right. Objects keep their ids."""
    return assemble(query.reshape(1).copy(), label_grid(query)[:, ::-1])


def read_only(rows: Rows) -> Rows:
    """Rows as they come from the store. Numba would compile every loop again for rows of another kind."""
    view = np.ascontiguousarray(rows).view()
    view.flags.writeable = False
    return view


def assemble(row: Rows, labels: Integers) -> Rows:
    """Complete, in place, a row that has its pieces and runs: lay the labels and measure the objects."""
    height, width = labels.shape
    grid = np.zeros((SIDE, SIDE), np.uint8)
    grid[:height, :width] = labels
    row["labels"], row["size"] = grid, (width, height)
    labels = grid[:height, :width].astype(np.intp)

    y, x = np.indices(labels.shape).reshape(2, -1)
    flat = labels.ravel()
    moments = np.array([np.bincount(flat, power, PIECES) for power in (None, x, y, x * x, y * y, x * y)])
    visible = (row["pieces"][0, OPACITY] > FULL // 2) & (moments[0] > 0)
    figure = visible & (row["backdrop"][0] == 0)
    if not figure.any():
        row["backdrop"], figure = 0, visible
    members = _members(row) & visible
    boxes = _boxes(np.vstack([members, figure if figure.any() else ~figure]), flat, x, y)
    count = len(members)
    areas = members @ moments[0]
    shares = members / np.maximum(areas, 1)[:, None]
    row["objects"][0, : TEXTURE + 1, :count] = np.rint(row["pieces"][0, : TEXTURE + 1] * moments[0] @ shares.T)
    row["objects"][0, SHAPE, :count] = np.rint(FULL * _shapes(moments @ shares.T, areas))
    row["extents"][0, :count] = np.rint(255 * np.sqrt(areas / labels.size))
    row["boxes"][0, :, :count], row["figure"] = boxes[:, :-1], boxes[:, -1]
    return row


def _members(row: Rows) -> Mask:
    """(objects, PIECES): the pieces of each object."""
    first, end = row["runs"].reshape(2, OBJECTS, 1)[:, : row["count"].item()]
    return np.asarray((first <= np.arange(PIECES)) & (np.arange(PIECES) < end))


def _boxes(members: Mask, labels: Integers, x: Integers, y: Integers) -> Integers:
    """(4, groups): the box around each group of pieces, or zeros where a group has no cell."""
    reached = np.zeros((2, PIECES, SIDE), np.float32)
    reached[0, labels, x] = reached[1, labels, y] = 1
    spanned = members.astype(np.float32) @ reached > 0
    return np.vstack([spanned.argmax(2), (SIDE - spanned[..., ::-1].argmax(2)) * spanned.any(2)])


def _shapes(moments: Floats, areas: Floats) -> Floats:
    """(3, objects): how wide, how slanted and how solid each is, in 0..1, from its moments per cell."""
    _, x, y, xx, yy, xy = moments
    across, down, slant = xx - x * x + 1 / 12, yy - y * y + 1 / 12, xy - x * y  # A cell is a unit square.
    ellipse = 4 * np.pi * np.sqrt(across * down - slant**2)
    return np.array([across / (across + down), 0.5 + slant / (across + down), np.minimum(areas / ellipse, 1)])
