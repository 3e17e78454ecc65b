"""Pictures to image files."""

import io

import cv2
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from intarsia.common.arrays import Mask, Picture
from intarsia.common.colours import parse_colour
from intarsia.common.files import DRAWING_MARK
from intarsia.scene.scene import fitted_size
from intarsia.v1.intarsia_pb2 import ImageObject

_QUALITY = 85
_DRAWING_SIDE = 512


def preview(picture: Picture) -> bytes:
    """JPEG, which is thirty times quicker to write, or WebP where there is transparency to keep."""
    pixels = cv2.cvtColor(picture, cv2.COLOR_RGBA2BGRA)
    if pixels[..., 3].min() == 255:
        return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()
    return cv2.imencode(".webp", pixels, [cv2.IMWRITE_WEBP_QUALITY, _QUALITY])[1].tobytes()


def drawing(picture: Picture, masks: Mask, objects: list[ImageObject]) -> bytes:
    """A PNG of each object in its colour, outlined and numbered. Later objects lie over earlier ones."""
    size = fitted_size(picture, _DRAWING_SIDE)
    labels = (masks * np.arange(1, len(masks) + 1)[:, None, None]).max(axis=0, initial=0) - 1
    grid = cv2.resize(labels.astype(np.int32), size, interpolation=cv2.INTER_NEAREST).astype(int)
    canvas = np.array([*(parse_colour(found.color) for found in objects), (0, 0, 0, 0)], np.uint8)[grid]
    canvas[:, 1:][grid[:, 1:] != grid[:, :-1]] = canvas[1:][grid[1:] != grid[:-1]] = 30, 30, 30, 255
    for label in np.unique(grid[grid >= 0]):
        depth = cv2.distanceTransform(np.pad(grid == label, 1).view(np.uint8), cv2.DIST_L2, 3)
        x, y = cv2.minMaxLoc(depth)[3]
        ink = (0, 0, 0, 255) if objects[label].luv[0] > 55 else (255, 255, 255, 255)
        cv2.putText(canvas, str(label), (x - 4 * len(str(label)), y + 4), cv2.FONT_HERSHEY_SIMPLEX, 0.4, ink)
    file, header = io.BytesIO(), PngInfo()
    header.add_text("Comment", DRAWING_MARK)
    Image.fromarray(canvas).save(file, "PNG", pnginfo=header, compress_level=1)
    return file.getvalue()
