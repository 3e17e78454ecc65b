"""An inverted file of whole images: slots by the list that they lie in, so that a search can skip the far lists."""

from typing import cast

import numpy as np

from intarsia.common.arrays import Floats, Integers, Mask
from intarsia.indexer.candidates.centroids import Nearest, train_centroids
from intarsia.indexer.candidates.coder import Chunk, Coder, Coders
from intarsia.indexer.candidates.column import Column
from intarsia.indexer.candidates.projection import VectorCoder
from intarsia.records.packing import Batch
from intarsia.search.views import PartitionView

# More lists are shorter, and more of them must be read.
_MOST_LISTS, _IMAGES_PER_LIST = 1024, 8
# New slots are simply all looked at, until there are this many.
_MOST_UNLISTED = 2048


class PartitionCoder(Coder[PartitionView]):
    dtype = np.dtype("<u2")

    def __init__(self, view: PartitionView, table: Floats, earlier: Coders) -> None:
        super().__init__(view, table, earlier)
        self._parts = {part.key: earlier[part.key] for part, _ in view.parts}
        self._centroids = Nearest(table.reshape(-1, sum(part.kept for part, _ in view.parts))[:_MOST_LISTS])

    @classmethod
    def train(cls, view: PartitionView, sample: Chunk, earlier: Coders) -> Floats:
        points = _points(view, sample, earlier)
        return train_centroids(points, min(len(points) // _IMAGES_PER_LIST + 1, _MOST_LISTS))

    def encode(self, chunk: Chunk) -> Integers:
        return self._centroids.of(_points(self.view, chunk, self._parts))

    def holder(self) -> "Lists":
        return Lists()

    def order(self, query: Batch) -> Integers:
        """Every list, nearest first."""
        return np.argsort(self._centroids.gaps(_points(self.view, Chunk(query, {}), self._parts))[0])


def _points(view: PartitionView, chunk: Chunk, coders: Coders) -> Floats:
    return np.hstack([gain * cast(VectorCoder, coders[part.key]).shortened(chunk) for part, gain in view.parts])


class Lists:
    def __init__(self) -> None:
        self._numbers = Column(np.uint16)
        self._listed = np.empty(0, np.intp)
        self._starts = np.zeros(2**16 + 1, np.intp)

    def extend(self, numbers: Integers) -> None:
        self._numbers.extend(numbers)

    def nearest(self, order: Integers, matching: Mask, count: int, guess: float) -> Integers:
        """The matching slots of the first lists in `order`: at least `count`, or all.

        `guess` is how many slots may have to be read for that.
        """
        numbers = self._numbers.values
        if len(numbers) > len(self._listed) + _MOST_UNLISTED:
            self._listed = np.argsort(numbers, kind="stable")
            self._starts[1:] = np.bincount(numbers, minlength=2**16).cumsum()
        starts, ends = self._starts[order], self._starts[order + 1]
        reached = (ends - starts).cumsum()
        while True:
            taken = int(np.searchsorted(reached, guess)) + 1
            lists = [self._listed[start:end] for start, end in zip(starts[:taken], ends[:taken], strict=True)]
            slots = np.concatenate([*lists, np.arange(len(self._listed), len(numbers))])
            if len(slots := slots[matching[slots]]) >= count or taken >= len(order):
                return np.asarray(slots)
            guess *= 2
