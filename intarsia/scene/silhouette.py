"""Which pixels of a picture are its figure, whatever their colour."""

import cv2
import numpy as np

from intarsia.common.arrays import Integers, Mask, Picture

# Raising either takes fewer pictures for a figure on a ground: the share of clear pixels, and of an edge of one colour.
_SIGNIFICANT_TRANSPARENCY, _PLAIN_EDGE_SHARE = 0.02, 0.6
# Bounds on the contrast that parts a figure from its ground. Raising them leaves more of a pale figure out.
_LEAST_CONTRAST, _MOST_CONTRAST = 8, 64


def silhouette(picture: Picture) -> Mask:
    """The opaque pixels of a cut-out, or else those unlike the edge. A plain picture is all figure."""
    opacity = picture[..., 3]
    figure = np.asarray(opacity > opacity.max() // 2) if is_cut_out(picture) else _unlike_ground(picture)
    return figure if figure.any() else np.ones_like(figure)


def is_cut_out(picture: Picture) -> bool:
    return bool(np.count_nonzero(picture[..., 3] < 128) > _SIGNIFICANT_TRANSPARENCY * picture[..., 3].size)


def has_plain_ground(picture: Picture) -> bool:
    """Whether the figure stands on nothing, or on one flat colour."""
    rim = _rim(picture)
    return is_cut_out(picture) or bool(np.mean(np.abs(rim - _ground(rim)).max(axis=1) <= 1) > _PLAIN_EDGE_SHARE)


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
