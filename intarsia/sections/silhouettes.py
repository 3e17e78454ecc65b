"""A figure's upright silhouette, which is all that a mark keeps when it is printed in one colour."""

import math

import cv2
import numpy as np

from intarsia.common.arrays import Floats, Mask, Picture, Rows
from intarsia.records.section import Section
from intarsia.records.vectors import unit
from intarsia.scene.scene import Scene
from intarsia.scene.silhouette import has_plain_ground, is_nearly_white, silhouette

_SIDE = 24
COVER_CELLS = _SIDE * _SIDE
_LAYOUT = np.dtype([("covers", "u1", (2, COVER_CELLS)), ("stretches", "i1", (2,)), ("one_colour", "u1")])
"""White details may be printed or left out, so one cover is the whole figure, and one all that is not white."""
_STRETCH_STEPS = 32
# Raising it takes rougher grounds for plain.
_JPEG_NOISE = 8
# Raising it takes more shades for one colour.
_SAME_COLOUR = 24
# A figure is one-coloured from the second share on, and not at all up to the first. Raising them asks for purer ones.
_ONE_COLOUR_SHARES = 0.96, 0.99
# Raising it keeps figures of other proportions further apart.
_STRETCH_PENALTY = 0.3


def one_colour(rows: Rows) -> Floats:
    """For each row, from 0 to 1."""
    return np.asarray(rows["one_colour"] / 255)


def silhouette_distances(query: Rows, stored: Rows) -> Floats:
    """1 less the best correlation between covers, with a charge for other proportions."""
    correlations = np.einsum("ijk,lk->ijl", _centred(stored["covers"]), _centred(query["covers"][0]))
    stretches = np.abs(stored["stretches"][..., None] - query["stretches"][0].astype(np.float32)) / _STRETCH_STEPS
    return np.asarray((1 - correlations + _STRETCH_PENALTY * stretches).min(axis=(1, 2)))


def silhouette_vectors(rows: Rows) -> Floats:
    return unit(_centred(rows["covers"]).sum(axis=1))


def figure_only(rows: Rows) -> Rows:
    """For the codes of a one-coloured query. On a dark ground, what is not white is the ground."""
    alone = rows.copy()
    alone["covers"][:, 1] = rows["covers"][:, 0]
    return alone


def _centred(covers: Rows) -> Floats:
    return unit(covers - covers.mean(axis=-1, keepdims=True, dtype=np.float32))


def _extract(scene: Scene) -> Rows:
    """A photo is all figure."""
    row, picture = np.zeros(1, _LAYOUT), scene.picture
    figure, inked = np.ones(picture.shape[:2], bool), (picture[..., 3] > 127) & ~is_nearly_white(picture)
    if has_plain_ground(picture, _JPEG_NOISE):
        figure = silhouette(picture)
        row["one_colour"] = np.interp(_main_colour_share(picture, figure), _ONE_COLOUR_SHARES, (0, 255))
    row["covers"], row["stretches"] = zip(_cover(figure), _cover(inked if inked.any() else figure), strict=True)
    return row


def _cover(figure: Mask) -> tuple[Floats, float]:
    """Stretched over its box, and by how much. A margin gives even a filled box some form."""
    left, top, width, height = cv2.boundingRect(figure.view(np.uint8))
    box = figure[top : top + height, left : left + width] * np.float32(255)
    cover = np.pad(cv2.resize(box, (_SIDE - 2, _SIDE - 2), interpolation=cv2.INTER_AREA), 1)
    return np.rint(cover).ravel(), np.clip(round(_STRETCH_STEPS * math.log(width / height)), -127, 127)


def _main_colour_share(picture: Picture, figure: Mask) -> float:
    """The figure's edge is mixed with its ground, so it is left out."""
    inside = cv2.erode(figure.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    colours = picture[inside if inside.any() else figure][::7, :3]
    return float(np.mean(np.abs(colours - np.median(colours, axis=0)).max(axis=1) <= _SAME_COLOUR))


SILHOUETTE = Section(name="silhouette", dtype=_LAYOUT, extract=_extract)
