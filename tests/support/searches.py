"""What tests of searches share."""

import cv2
import numpy as np

from intarsia import Upload
from intarsia.search.registry import BUILT_IN

MODES = [mode.name for mode in BUILT_IN.modes if "image" in mode.queries]


def png(picture):
    return cv2.imencode(".png", cv2.cvtColor(np.ascontiguousarray(picture), cv2.COLOR_RGBA2BGRA))[1].tobytes()


def store(client, name, **pictures):
    list(client.upsert_many(name, [Upload(image_id, png(picture)) for image_id, picture in pictures.items()]))


def ids(response):
    return [result.id for result in response.results]
