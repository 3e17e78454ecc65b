"""A section is one kind of feature: quantised numbers that are made, stored and sent apart from the others."""

import struct
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from intarsia.common.arrays import Mask, Rows
from intarsia.errors import InvalidArgumentError
from intarsia.records.objects import NO_OBJECTS, Objects
from intarsia.scene.scene import PICTURE_SIDE, Scene

_COUNT = struct.Struct("<I")
_ITEMS = np.dtype([("items", object)])


@dataclass(frozen=True, eq=False, kw_only=True)
class Section:
    """Each image has one row of `dtype`. Padding makes a batch one array; the store compresses it away."""

    name: str
    version: int = 1
    """Rows of different versions are never compared."""
    dtype: np.dtype[np.void]
    extract: Callable[[Scene], Rows]
    """The row of one picture."""
    side: int = PICTURE_SIDE
    """That picture has at most this many pixels a side."""
    is_sound: Callable[[Rows], bool] = lambda rows: True
    """Whether every count and index in some rows is in range. Compiled loops check no bounds."""
    objects: Callable[[Rows], list[Objects]] = lambda rows: [NO_OBJECTS] * len(rows)
    """What explanations refer to, for each row."""
    masks: Callable[[Scene], Mask] = lambda scene: np.empty((0, 1, 1), bool)
    """(objects, rows, columns): where those objects lie."""

    @property
    def most_bytes(self) -> int:
        """Of one image."""
        return self.dtype.itemsize

    def blank(self, count: int = 1) -> Rows:
        return np.zeros(count, self.dtype)

    def of(self, scene: Scene) -> Rows:
        """A batch of one."""
        return self.extract(scene.at(self.side))

    def pack(self, rows: Rows) -> bytes:
        return rows.tobytes()

    def unpack(self, packed: bytes, count: int) -> Rows:
        """Refuses anything malformed."""
        if len(packed) == count * self.dtype.itemsize:
            rows = np.frombuffer(packed, self.dtype)
            if not packed or self.is_sound(rows):
                return rows
        raise self.malformed()

    def malformed(self) -> InvalidArgumentError:
        return InvalidArgumentError(f"the packed {self.name!r} records are malformed", "MALFORMED_RECORD")


@dataclass(frozen=True, eq=False, kw_only=True)
class VaryingSection(Section):
    """Each image has any number of items of `dtype`, which `extract` gives. In a batch, `rows["items"]` holds them."""

    most_items: int

    @property
    def most_bytes(self) -> int:
        return _COUNT.size + self.most_items * self.dtype.itemsize

    def blank(self, count: int = 1) -> Rows:
        return np.zeros(count, _ITEMS)

    def of(self, scene: Scene) -> Rows:
        rows = self.blank()
        rows["items"][0] = super().of(scene)[: self.most_items]
        return rows

    def pack(self, rows: Rows) -> bytes:
        return b"".join(_COUNT.pack(len(items)) + items.tobytes() for items in rows["items"])

    def unpack(self, packed: bytes, count: int) -> Rows:
        if len(packed) < count * _COUNT.size:
            raise self.malformed()
        rows, end = self.blank(count), 0
        for image in range(count):
            start = end + _COUNT.size
            if start > len(packed) or (length := _COUNT.unpack_from(packed, end)[0]) > self.most_items:
                raise self.malformed()
            end = start + length * self.dtype.itemsize
            rows["items"][image] = super().unpack(packed[start:end], length)
        if end != len(packed):
            raise self.malformed()
        return rows
