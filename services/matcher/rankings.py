"""How each mode ranks."""

from functools import cached_property
from typing import Self

import numpy as np

from intarsia.arrays import Floats, Integers, Mask, Rows
from intarsia.boxes import WHOLE
from intarsia.errors import InvalidArgumentError
from intarsia.matcher import alignment, colours, feature_elements, object_pairs
from intarsia.matcher.blended import Shape, Similar
from intarsia.matcher.explanation import Explanation
from intarsia.matcher.ranking import Aligned, Ranking, blank_query
from intarsia.records import elements, pairs
from intarsia.records.objects import Objects
from intarsia.records.packing import Batch
from intarsia.records.palette import Palette, palette, piece_shares
from intarsia.records.regions import REGIONS, within
from intarsia.v1 import intarsia_pb2 as api


class Sketch(Aligned):
    mode = alignment.SKETCH

    def check_query(self) -> None:
        if not piece_shares(self.query[REGIONS]).any():
            raise blank_query()


class Part(Aligned):
    mode = alignment.PART

    def check_query(self) -> None:
        self.require_figure()

    def of_example(self, example: Batch, number: int) -> Self:
        """What is judged is the place where the query was found, not the scene around it."""
        (found,) = alignment.explain(self._match(example), example[REGIONS], self.mode)
        return super().of_example({REGIONS: within(example[REGIONS], found.box or WHOLE)}, number)


class Colours(Ranking):
    @cached_property
    def _wanted(self) -> Palette:
        wanted = palette(self.query[REGIONS])
        if not len(wanted.shares):
            raise InvalidArgumentError("the query is fully transparent, so it has no colours", "BAD_QUERY")
        return wanted

    def distances(self, stored: Batch, places: Integers) -> Floats:
        return colours.distances(self._wanted, stored[REGIONS])

    def explain(self, stored: Batch, places: Integers) -> list[Explanation]:
        return colours.explain(self._wanted, stored[REGIONS])

    def query_objects(self) -> Objects:
        wanted, shares = self._wanted
        return Objects(wanted, np.tile(WHOLE, (len(shares), 1)), shares, np.empty((len(shares), 0)))


class ObjectPairs(Ranking):
    def distances(self, stored: Batch, places: Integers) -> Floats:
        return object_pairs.distances(self.query[pairs.PAIRS], stored[pairs.PAIRS], self.weights)

    def explain(self, stored: Batch, places: Integers) -> list[Explanation]:
        return object_pairs.explain(self.query[pairs.PAIRS], stored[pairs.PAIRS], self.weights)

    def objects(self, batch: Batch) -> list[Objects]:
        return [pairs.objects(row) for row in batch[pairs.PAIRS]]


class FeatureElements(Ranking):
    def distances(self, stored: Batch, places: Integers) -> Floats:
        return feature_elements.distances(*self._compared(stored, places), self.weights)

    def explain(self, stored: Batch, places: Integers) -> list[Explanation]:
        return feature_elements.explain(*self._compared(stored, places))

    def objects(self, batch: Batch) -> list[Objects]:
        return [elements.objects(row) for row in batch[elements.ELEMENTS]]

    def _compared(self, stored: Batch, places: Integers) -> tuple[Rows, Rows, Mask]:
        differs = self.pool.differences[places].reshape(len(places), -1, len(elements.VECTORS))[:, self.number]
        return self.query[elements.ELEMENTS], stored[elements.ELEMENTS], differs


RANKINGS: dict[api.Mode.ValueType, type[Ranking]] = {
    api.SIMILAR: Similar,
    api.SKETCH: Sketch,
    api.PART: Part,
    api.SHAPE: Shape,
    api.COLORS: Colours,
    api.OBJECT_PAIRS: ObjectPairs,
    api.FEATURE_ELEMENTS: FeatureElements,
}
