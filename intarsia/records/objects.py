"""The objects of one image in plain units, whichever section they were stored in."""

from typing import NamedTuple

import numpy as np

from intarsia.common.arrays import Floats, Integers, Mask
from intarsia.common.boxes import to_message
from intarsia.common.colours import to_hex
from intarsia.v1 import intarsia_pb2 as api


class Objects(NamedTuple):
    """One row per object; an object's id is its row number."""

    colours: Floats
    """(n, 3): L*, u*, v*."""
    boxes: Floats
    """(n, 4): left, top, right, bottom, as shares of the image's width and height."""
    areas: Floats
    """(n,): shares of the image's area."""
    invariants: Floats
    """(n, m): the first m Hu invariants of each mask. m may be 0."""

    def messages(self) -> list[api.ImageObject]:
        columns = to_hex(self.colours), *(column.tolist() for column in self)
        return [
            api.ImageObject(id=number, color=colour, box=to_message(box), area=area, luv=luv, hu_invariants=hu)
            for number, (colour, luv, box, area, hu) in enumerate(zip(*columns, strict=True))
        ]


NO_OBJECTS = Objects(np.empty((0, 3)), np.empty((0, 4)), np.empty(0), np.empty((0, 0)))


def label_masks(labels: Integers) -> Mask:
    """(objects, rows, columns), from a grid of object ids with -1 for none."""
    return np.asarray(labels == np.arange(labels.max() + 1)[:, None, None])
