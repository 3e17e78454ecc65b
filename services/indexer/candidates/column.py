"""An array that grows at its end."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


class Column:
    def __init__(self, dtype: DTypeLike) -> None:
        self._room: NDArray[Any] = np.empty(0, dtype)  # A subarray dtype makes a table.
        self.values = self._room

    def extend(self, values: ArrayLike) -> None:
        added = np.asarray(values, self._room.dtype)
        start, end = len(self.values), len(self.values) + len(added)
        if end > len(self._room):
            self._room = np.empty((end + end // 4, *self._room.shape[1:]), self._room.dtype)
            self._room[:start] = self.values
        self._room[start:end] = added
        self.values = self._room[:end]
