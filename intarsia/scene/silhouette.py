"""Which pixels of a picture are its figure, whatever their colour."""

import cv2
import numpy as np

from intarsia.common.arrays import Integers, Mask, Picture

# Raising either takes fewer pictures for a figure on a ground: the share of clear pixels, and of an edge of one colour.
_SIGNIFICANT_TRANSPARENCY, _PLAIN_EDGE_SHARE = 0.02, 0.6
# Bounds on the contrast that parts a figure from its ground. Raising them leaves more of a pale figure out.
_LEAST_CONTRAST, _MOST_CONTRAST = 8, 64
# A cut-out is laid on grey, not white, if this share of it is lighter than this. Raising either does so less often.
_VANISHING_SHARE, _NEARLY_WHITE = 0.8, 230
_FRAME = 1.1  # Times the figure's size.


def silhouette(picture: Picture) -> Mask:
    """The opaque pixels of a cut-out, or else those unlike the edge. A plain picture is all figure."""
    opacity = picture[..., 3]
    figure = np.asarray(opacity > opacity.max() // 2) if is_cut_out(picture) else _unlike_ground(picture)
    return figure if figure.any() else np.ones_like(figure)


def is_cut_out(picture: Picture) -> bool:
    return bool(np.count_nonzero(picture[..., 3] < 128) > _SIGNIFICANT_TRANSPARENCY * picture[..., 3].size)


def has_plain_ground(picture: Picture, noise: int = 1) -> bool:
    """Whether the figure stands on nothing, or on one colour that is flat to within so many levels."""
    rim = _rim(picture)
    return is_cut_out(picture) or bool(np.mean(np.abs(rim - _ground(rim)).max(axis=1) <= noise) > _PLAIN_EDGE_SHARE)


def _rim(picture: Picture) -> Integers:
    """The edge's pixels. A tightly cropped figure can cover most of them, so corners count as much again."""
    edge = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    corners = picture[[0, 0, -1, -1], [0, -1, 0, -1]]
    return np.concatenate([edge, np.repeat(corners, len(edge) // 4, axis=0)], dtype=np.int16)


def _ground(rim: Integers) -> Integers:
    return np.asarray(np.sort(rim, axis=0, kind="stable")[len(rim) // 2])


def _unlike_ground(picture: Picture) -> Mask:
    red, green, blue, _ = cv2.split(cv2.absdiff(picture, _ground(_rim(picture)).astype(np.float64)))
    contrast = cv2.max(cv2.max(red, green), blue)
    threshold, _ = cv2.threshold(contrast, 0, 1, cv2.THRESH_OTSU)
    # Otsu alone would split a figure of two colours, or find one in the noise of a plain picture.
    return contrast > min(max(int(threshold), _LEAST_CONTRAST), _MOST_CONTRAST)


def figure_framed(picture: Picture, squareness: float = 1) -> Picture:
    """A figure in the middle of its plain ground, whatever its margin was. The frame goes from its box to a square."""
    left, top, width, height = cv2.boundingRect(silhouette(picture).view(np.uint8))
    ground = np.zeros(4) if is_cut_out(picture) else _ground(_rim(picture))
    across, down = (round(_FRAME * side * (max(width, height) / side) ** squareness) - side for side in (width, height))
    margins = down // 2, down - down // 2, across // 2, across - across // 2
    figure = picture[top : top + height, left : left + width]
    return np.asarray(cv2.copyMakeBorder(figure, *margins, cv2.BORDER_CONSTANT, value=ground.tolist()), np.uint8)


def flattened(picture: Picture) -> Picture:
    """RGB. A cut-out lies on white, or on grey if it would vanish there."""
    rgb = picture[..., :3]
    if not is_cut_out(picture):
        return rgb
    opacity = picture[..., 3:] / np.float32(255)
    vanishes = np.average(is_nearly_white(picture), weights=opacity[..., 0] + 1e-9) > _VANISHING_SHARE
    return np.rint(rgb * opacity + (128 if vanishes else 255) * (1 - opacity)).astype(np.uint8)


def is_nearly_white(picture: Picture) -> Mask:
    return np.asarray(cv2.inRange(picture, (_NEARLY_WHITE + 1,) * 3 + (0,), (255,) * 4) > 0)
