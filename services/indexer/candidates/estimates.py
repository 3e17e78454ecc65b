"""Answers a mode's questions about some images from their codes alone. intarsia.search.mode.Codes describes each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from intarsia.common.arrays import Floats, Integers, Mask
from intarsia.indexer.candidates.coder import Chunk
from intarsia.indexer.candidates.projection import Projection, VectorCoder
from intarsia.records.packing import Batch
from intarsia.search.mode import Codes
from intarsia.search.views import ClusterView, LabelView, PartitionView, ShadeView, VectorView

# Raising it is slower and misses less: how many images get the closer of two estimates.
_MOST_REFINED = 30_000


@dataclass(frozen=True)
class SlotCodes:
    coders: Mapping[str, Any]
    holders: Mapping[str, Any]
    tiebreak: Integers
    """By slot. Every replica breaks ties alike, whatever slots it has given the images."""
    matching: Mask
    count: int
    narrowed: Integers | None = None

    @cached_property
    def _slots(self) -> Integers:
        return np.flatnonzero(self.matching) if self.narrowed is None else self.narrowed

    def __len__(self) -> int:
        return self.count

    def only(self, slots: Integers) -> Self:
        return replace(self, narrowed=slots, count=len(slots))

    def squared_gaps(self, view: VectorView, query: Batch) -> Floats:
        vector = view.vectors(query[view.section])[0]
        return self._projection(view).squared_gaps(vector, self.holders[view.key].values, self._slots)

    def products(self, view: VectorView, *probes: Floats) -> Floats:
        projection, codes = self._projection(view), self.holders[view.key].values
        best, *others = (projection.products(probe, codes, self._slots) for probe in probes)
        for other in others:
            np.maximum(best, other, out=best)
        return best

    def labels(self, view: LabelView) -> Integers:
        return np.asarray(self.holders[view.key].values[self._slots])

    def lacking(self, view: ShadeView, query: Batch) -> Floats:
        return np.asarray(self.holders[view.key].lacking(query[view.section], self._slots))

    def differences(self, view: ClusterView, queries: Batch) -> Mask:
        own = self.coders[view.key].encode(Chunk(queries, {}))
        return np.asarray(self.holders[view.key].values[self._slots, None] != own)

    def near(self, view: PartitionView, query: Batch, count: int) -> Self:
        if self.count <= count or self.narrowed is not None:
            return self
        order, guess = self.coders[view.key].order(query), count * len(self.matching) / self.count
        return self.only(self.holders[view.key].nearest(order, self.matching, count, guess))

    def refined(self, rough: Floats, closer: Callable[[Codes, Integers], Floats]) -> Floats:
        places = _lowest_and_ties(rough, _MOST_REFINED)
        refined = closer(self.only(self._slots[places]), places)
        rough += refined.max() - rough.min()
        rough[places] = refined
        return rough

    def lowest(self, estimates: Floats, count: int) -> Integers:
        places = _lowest_and_ties(estimates, count)
        slots = self._slots[places]
        return slots[np.lexsort((self.tiebreak[slots], estimates[places]))[:count]]

    def everything(self) -> Integers:
        return self._slots

    def _projection(self, view: VectorView) -> Projection:
        return cast(VectorCoder, self.coders[view.key]).projection


def _lowest_and_ties(estimates: Floats, count: int) -> Integers:
    last = min(count, len(estimates)) - 1
    return np.flatnonzero(estimates <= np.partition(estimates, last)[last])
