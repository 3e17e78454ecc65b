"""Notices a drawing that is lines and not areas of colour, and redraws it as the thing that it outlines."""

from functools import reduce

import cv2
import numpy as np

from intarsia.common.arrays import Integers, Mask, Picture
from intarsia.scene.scene import PICTURE_SIDE, fitted_size, resized

# In pixels of the picture: what is broader than the first is an area. So is coloured paint broader than the second.
# Raising either takes more paintings for lines.
_BROADEST_LINE, _BROADEST_COLOURED_LINE = 17, 7
# Raising it takes more inks for black, grey or white.
_NEUTRAL_SPREAD = 60
# Ink differs from its paper by this share of the strongest ink, and by so many levels. Raising them drops faint lines.
_INK_SHARE, _FAINTEST_INK = 0.3, 12
# Raising it takes more for an area than uneven light on the paper.
_AREA_CONTRAST = 50
# Raising the first allows more area beside the lines, and the second a fuller page.
# Raising the third asks for longer lines, measured in their own widths.
_MOST_AREA, _MOST_MARKED, _LEAST_LENGTH = 0.3, 0.3, 25
# Raising it closes wider gaps in an outline before it is filled.
_GAP = 15
_FILL, _MARGIN = 150, 16


def clean_lines(picture: Picture) -> Picture | None:
    """If the picture is line art: its lines in black on white, filling the frame."""
    if (lines := _lines(picture)) is None:
        return None
    left, top, width, height = cv2.boundingRect(lines.view(np.uint8))
    cropped = lines[top : top + height, left : left + width].view(np.uint8) * np.uint8(255)
    ink = np.pad(cv2.resize(cropped, fitted_size(cropped, PICTURE_SIDE - 2 * _MARGIN)), _MARGIN)
    return np.asarray(cv2.cvtColor(255 - ink, cv2.COLOR_GRAY2RGBA), np.uint8)


def filled_in(picture: Picture) -> Picture:
    """Line art as black lines around grey, which a model takes for a thing and not a scribble. Others stay."""
    if (clean := clean_lines(picture)) is None:
        return picture
    ink = 255 - clean[..., 0]
    outline = cv2.dilate(ink, _disc(_GAP))
    outlines, _ = cv2.findContours(outline, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    inside = cv2.erode(cv2.drawContours(outline, outlines, -1, (255,), cv2.FILLED), _disc(_GAP))
    drawn = np.where(inside, _FILL, 255) * (1 - ink / 255)
    return np.asarray(cv2.cvtColor(drawn.astype(np.uint8), cv2.COLOR_GRAY2RGBA), np.uint8)


def _lines(picture: Picture) -> Mask | None:
    """The ink, if the picture is a line drawing."""
    picture = resized(picture, PICTURE_SIDE)
    contrast = _contrast_with_paper(picture)
    unlined = cv2.morphologyEx(contrast, cv2.MORPH_OPEN, np.ones((_BROADEST_LINE,) * 2, np.uint8))
    strength = contrast - unlined
    ink: Mask = strength > max(_INK_SHARE * strength.max(), _FAINTEST_INK)
    amount, area = np.count_nonzero(ink), np.count_nonzero(unlined > _AREA_CONTRAST)
    if area >= _MOST_AREA * amount or np.mean(strength > _FAINTEST_INK) > _MOST_MARKED:
        return None
    length = np.count_nonzero(cv2.morphologyEx(ink.view(np.uint8), cv2.MORPH_GRADIENT, _disc(3))) / 4
    width = amount / length
    is_neutral = np.median(np.ptp(picture[ink][:, :3], axis=1)) < _NEUTRAL_SPREAD
    return ink if length > _LEAST_LENGTH * width and (is_neutral or width < _BROADEST_COLOURED_LINE) else None


def _contrast_with_paper(picture: Picture) -> Integers:
    """The paper is the commonest colour: light, dark or clear."""
    weighted = cv2.cvtColor(picture, cv2.COLOR_RGBA2mRGBA)
    paper = np.median(weighted[::8, ::8].reshape(-1, 4), axis=0)
    return np.asarray(reduce(cv2.max, cv2.split(cv2.absdiff(weighted, paper))))


def _disc(size: int) -> Integers:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size)))
