"""A decoded picture and the intermediate results that several sections share."""

from collections.abc import Mapping
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np

from intarsia.common.arrays import Floats, Picture
from intarsia.scene.merging import MergeTree, merge_cells

PICTURE_SIDE = 256
"""The longer side of the picture that a section is made from, unless it asks for another."""
GRID_SIDE = 64
# Opacity is a channel of its own, on the scale of lightness.
OPAQUE = 100.0


class ImageEncoder(Protocol):
    """Safe to share among threads."""

    def embed(self, picture: Picture, zoom: float = 0) -> Floats:
        """One vector. `zoom` scales the input of a model that takes any size; by default it suits the picture."""


class Scene:
    """Each property is computed when first asked for, so a query pays only for its mode."""

    def __init__(self, picture: Picture, encoders: Mapping[str, ImageEncoder] = {}) -> None:
        self.picture = picture
        self.encoders = encoders
        """By the identities of their models."""
        self._smaller: dict[int, Scene] = {}

    def at(self, side: int) -> "Scene":
        """The same scene, with a picture of at most this many pixels a side."""
        if max(self.picture.shape[:2]) <= side:
            return self
        if side not in self._smaller:
            self._smaller[side] = Scene(resized(self.picture, side), self.encoders)
        return self._smaller[side]

    @cached_property
    def cells(self) -> Floats:
        """(rows, columns, 4): L*, u*, v* and opacity of equal blocks, GRID_SIDE along the longer side."""
        unit = resized(self.picture, GRID_SIDE).astype(np.float32) / 255
        return np.dstack([cv2.cvtColor(unit[..., :3], cv2.COLOR_RGB2Luv), unit[..., 3] * OPAQUE])

    @cached_property
    def tree(self) -> MergeTree:
        return merge_cells(self.cells)


def fitted_size(picture: Picture, side: int) -> tuple[int, int]:
    """Its width and height, with the longer brought to `side`."""
    height, width = picture.shape[:2]
    scale = side / max(height, width)
    return max(1, round(width * scale)), max(1, round(height * scale))


def resized(picture: Picture, side: int) -> Picture:
    """Colour that is hidden under transparent pixels counts for nothing."""
    weighted = cv2.resize(
        cv2.cvtColor(picture, cv2.COLOR_RGBA2mRGBA), fitted_size(picture, side), interpolation=cv2.INTER_AREA
    )
    return np.asarray(cv2.cvtColor(weighted, cv2.COLOR_mRGBA2RGBA), np.uint8)
