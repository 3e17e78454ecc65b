"""Queries of every kind. None of the pictures is in the collection, and no query comes twice."""

import io
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from generated_tasks import sketches
from PIL import Image

from intarsia.client.walking import find_images
from intarsia.common.arrays import Picture
from intarsia.v1 import intarsia_pb2 as api
from speed.rig import Rig, image_id

MODES = {
    "`similar`, stored id": "similar",
    "`similar`, uploaded photo": "similar",
    "`words`": "words",
    "`colors` with words": "colors",
    "`sketch`": "sketch",
    "`sketch`, a line drawing": "sketch",
    "`shape`": "shape",
    "`part`, a crop": "part",
    "`part`, an emblem": "part",
    "`colors`": "colors",
    "`object-pairs`": "object-pairs",
    "`feature-elements`": "feature-elements",
}
BY_ID, UPLOAD, WORDS, WORDED_COLOURS, SKETCH, LINES, SHAPE, CROP, EMBLEM, COLOURS, *PUBLISHED = MODES

_THINGS = "a horse", "a red bus", "two people", "a shoe", "a flower", "a logo", "a milk carton", "a flag", "a tower"
_PLACES = "", "outdoors", "at night", "close up", "on a table", "by the sea"
_LEAST_DEVIATION = 5


class Queries(NamedTuple):
    rig: Rig
    size: int

    def of(self, kind: str, count: int, seed: int = 0) -> list[Any]:
        chance = np.random.default_rng([seed, list(MODES).index(kind)])
        if kind == CROP:
            stored = map(self.rig.corpus.picture, chance.permutation(min(self.size, self.rig.real_count)).tolist())
            crops = (_crop(picture, chance) for picture in stored)
            return list(map(_webp, islice(filter(_shows_something, crops), count)))
        if kind == COLOURS:
            return [_palette(chance) for _ in range(count)]
        if kind in (WORDS, WORDED_COLOURS):
            texts = chance.permutation([f"{thing} {place}" for thing in _THINGS for place in _PLACES])[:count]
            return [api.Query(text=text, palette=None if kind == WORDS else _palette(chance)) for text in texts]
        if kind in (BY_ID, *PUBLISHED):
            return [api.Query(id=image_id(number)) for number in chance.choice(self.size, count, replace=False)]
        folder = {LINES: "lines/queries", SHAPE: "shapes/gallery", EMBLEM: "parts/queries"}.get(kind, "photos/gallery")
        paths = chance.permutation(_files(self.rig.tasks / folder))[:count]
        return [sketches(path, chance)["sketch.png"] if kind == SKETCH else path.read_bytes() for path in paths]


@cache
def _files(folder: Path) -> list[Any]:
    return find_images([folder])


def _crop(picture: Picture, chance: np.random.Generator) -> Picture:
    """Half of each side of a stored picture."""
    height, width = picture.shape[0] // 2, picture.shape[1] // 2
    top, left = chance.integers([height + 1, width + 1])
    return picture[top : top + height, left : left + width]


def _shows_something(picture: Picture) -> bool:
    """A blank query is refused."""
    return bool(picture.std(axis=(0, 1)).max() > _LEAST_DEVIATION)


def _webp(picture: Picture) -> bytes:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "WEBP", quality=85)
    return file.getvalue()


def _palette(chance: np.random.Generator) -> api.Palette:
    colours = [f"#{chance.bytes(3).hex()}" for _ in range(chance.integers(1, 4))]
    return api.Palette(colors=[api.ColorShare(color=colour, share=chance.uniform(0.3, 1)) for colour in colours])
