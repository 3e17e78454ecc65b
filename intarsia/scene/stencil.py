"""A figure redrawn for the model, so that its embedding tells shape and nothing else."""

import cv2
import numpy as np

from intarsia.common.arrays import Picture
from intarsia.scene.silhouette import silhouette

_SIDE = 252
_FILLED_SHARE = 0.9


def stencil(picture: Picture) -> Picture:
    """White on black and filling the frame, with its long axis level and its heavy sides left and up."""
    mask = silhouette(picture).view(np.uint8)
    points = np.asarray(cv2.findNonZero(mask), np.float64).reshape(-1, 2)
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1].T[::-1]
    along = axes @ centred.T
    axes = axes * np.where((along * along * along).sum(axis=1) < 0, -1, 1)[:, None]
    turned = axes @ points.T
    low, high = turned.min(axis=1), turned.max(axis=1)
    scale = _FILLED_SHARE * _SIDE / ((high - low).max() + 1)
    transform = np.column_stack([scale * axes, _SIDE / 2 - scale * (low + high) / 2])
    drawn = cv2.warpAffine(mask * np.uint8(255), transform, (_SIDE, _SIDE))
    return np.asarray(cv2.cvtColor(drawn, cv2.COLOR_GRAY2RGBA), np.uint8)
