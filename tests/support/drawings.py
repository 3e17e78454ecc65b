"""Small generated pictures for the tests of regions and of the rankings built on them."""

import cv2
import numpy as np

from intarsia.scene.scene import Scene
from intarsia.sections.regions import REGIONS

RED, GREEN, BLUE, YELLOW = (220, 30, 30, 255), (30, 160, 50, 255), (30, 50, 200, 255), (250, 220, 30, 255)
WHITE, BLACK, GREY, CLEAR = (255, 255, 255, 255), (0, 0, 0, 255), (128, 128, 128, 255), (0, 0, 0, 0)
OUTLINES = {
    "square": [(-1, -1), (1, -1), (1, 1), (-1, 1)],
    "bar": [(-1, -0.3), (1, -0.3), (1, 0.3), (-1, 0.3)],
    "triangle": [(0, -1), (1, 1), (-1, 1)],
    "ell": [(-1, -1), (-0.3, -1), (-0.3, 0.3), (1, 0.3), (1, 1), (-1, 1)],
    "disc": [(np.cos(turn), np.sin(turn)) for turn in np.linspace(0, 2 * np.pi, 40)],
}


def drawing(ground, *shapes, size=(128, 128)):
    """Shapes are (outline, colour, x, y, radius), in pixels, on a colour or on a copy of a picture."""
    picture = np.full((size[1], size[0], 4), ground, np.uint8)
    for outline, colour, x, y, radius in shapes:
        cv2.fillPoly(picture, [np.rint(radius * np.array(OUTLINES[outline]) + (x, y)).astype(np.int32)], colour)
    return picture


def clutter(seed, size=(128, 128)):
    """Blots of colour with grain on top, as a stand-in for a photo."""
    random = np.random.default_rng(seed)
    blots = cv2.resize(random.uniform(30, 200, (7, 7, 3)), size, interpolation=cv2.INTER_CUBIC)
    grain = cv2.resize(random.normal(0, 10, (size[1] // 2, size[0] // 2)), size)
    return cv2.cvtColor(np.clip(blots + grain[..., None], 0, 255).astype(np.uint8), cv2.COLOR_RGB2RGBA)


def as_jpeg(picture):
    encoded = cv2.imencode(".jpg", picture[..., :3], [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    return cv2.cvtColor(cv2.imdecode(encoded, cv2.IMREAD_COLOR), cv2.COLOR_RGB2RGBA)


def rows_of(*pictures):
    return np.concatenate([REGIONS.of(Scene(np.ascontiguousarray(picture))) for picture in pictures])


def degenerate_pictures():
    line = clutter(0, (256, 2))[:1]
    plain = [drawing(ground) for ground in (CLEAR, WHITE, BLACK, (200, 0, 0, 60))]
    return [*plain, drawing(RED, size=(1, 1)), line, line.transpose(1, 0, 2)]
