"""The picture of a source: decoded or painted, then narrowed to its box or objects."""

import math

import cv2
import numpy as np

from intarsia.common.arrays import Picture
from intarsia.common.boxes import WHOLE, Box, from_message
from intarsia.common.settings import Settings
from intarsia.errors import InvalidArgumentError
from intarsia.extractor.decoding.decode import Decoded, decode
from intarsia.extractor.sketching import paint, paint_palette
from intarsia.records.mosaic import object_masks
from intarsia.records.packing import unpack
from intarsia.scene.scene import Scene
from intarsia.search.mode import Mode
from intarsia.sections.regions import REGIONS
from intarsia.v1.extractor_pb2 import Source


def source_picture(source: Source, mode: Mode, side: int, settings: Settings) -> tuple[Decoded, Box]:
    """Also returns the part of the source that the picture shows."""
    query, box = source.query, from_message(source.query.box)
    if query.HasField("image"):
        decoded = decode(query.image, box, settings.max_pixels, side=side, svg_seconds=settings.svg_seconds)
    else:
        canvas = paint(query.sketch) if query.HasField("sketch") else paint_palette(query.palette)
        decoded = Decoded(_cropped(canvas, box), canvas.shape[1], canvas.shape[0])
    if not query.object_ids:
        return decoded, box
    picture, box = _only_objects(decoded.picture, source, mode)
    if mode.keeps_canvas:
        box = WHOLE
    return decoded._replace(picture=_cropped(picture, box)), box


def _only_objects(picture: Picture, source: Source, mode: Mode) -> tuple[Picture, Box]:
    """The picture with all else made transparent, and the box around what is left."""
    if source.HasField("stored"):
        masks = object_masks(unpack(source.stored, [REGIONS])[REGIONS])
    else:
        section = next(iter(mode.sections), REGIONS)
        masks = section.masks(Scene(picture).at(section.side))
    if (last := max(source.query.object_ids)) >= len(masks):
        raise InvalidArgumentError(f"the query has no object {last}; it has {len(masks)}, from 0", "UNKNOWN_OBJECT")
    height, width = picture.shape[:2]
    cells = np.asarray(masks[list(source.query.object_ids)].any(axis=0), np.float32)
    kept = cv2.resize(cells, (width, height)) >= 0.5
    left, top, across, down = cv2.boundingRect(kept.view(np.uint8))
    box = left / width, top / height, (left + across) / width, (top + down) / height
    return np.asarray(picture * kept[..., None], np.uint8), box if across else WHOLE


def _cropped(picture: Picture, box: Box) -> Picture:
    height, width = picture.shape[:2]
    left, top, right, bottom = np.multiply(box, (width, height, width, height))
    return np.ascontiguousarray(picture[int(top) : math.ceil(bottom), int(left) : math.ceil(right)])
