"""Holds the codes of an index's slots, and picks those that a search should rank."""

import math

import numpy as np

from intarsia.arrays import Floats, Integers, Mask, Rows
from intarsia.indexer.candidates.cells import Cells
from intarsia.indexer.candidates.estimates import Estimates
from intarsia.indexer.candidates.shades import Shades
from intarsia.indexer.codebooks import Codebooks
from intarsia.indexer.column import Column
from intarsia.records.elements import ELEMENTS
from intarsia.records.features import mode_sections
from intarsia.records.packing import Batch, join, rows_of, unpack
from intarsia.records.regions import REGIONS
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import SelectCandidatesRequest
from intarsia.weights import Terms, as_terms, used_weights

# In the similar mode, only the nearest cells are estimated: enough of them for this many images per candidate.
_ESTIMATED_PER_CANDIDATE = 50
# Among many close matches the estimates are good and no result is in doubt, so a share of the default budget will do.
_CLOSE, _MANY_SHARE, _ENOUGH_SHARE = 0.33, 0.125, 0.3


class Selector:
    def __init__(self, codebooks: Codebooks) -> None:
        self._codebooks = codebooks
        names = set(codebooks.dtype.names or ()) - {"shades", "cell"}
        self._codes = {name: Column(codebooks.dtype[name]) for name in names}
        self._cells = Cells()
        self._shades = codebooks.coder and Shades(codebooks.coder)

    def extend(self, codes: Rows) -> None:
        for name, column in self._codes.items():
            column.extend(codes[name])
        if self._shades:
            self._shades.extend(codes["shades"])
            self._cells.extend(codes["cell"])

    def choose(
        self, request: SelectCandidatesRequest, matching: Mask, count: int, budget: int, tiebreak: Integers
    ) -> Integers:
        """The most promising of the `count` matching slots. Liked examples share a second budget."""
        search = request.search
        if search.exact or not self._codebooks.coder or count <= budget:
            return np.flatnonzero(matching)
        sections = mode_sections(request.collection, search.mode)
        query, liked = unpack(request.query, sections), rows_of(unpack(request.liked, sections))
        weights = as_terms(used_weights(search, query))
        if search.mode == api.PART:
            if not weights.colour:  # The codes know a part only by its colours.
                return np.flatnonzero(matching)
            liked = []

        def best(example: Batch, wanted: int) -> Integers:
            slots = self._worth_estimating(search, example, matching, count, budget * _ESTIMATED_PER_CANDIDATE)
            orders = self._estimates(search, example, weights, slots)
            is_open = search.mode == api.SIMILAR and request.is_budget_open
            if is_open and np.count_nonzero(orders[0] < _CLOSE) >= _MANY_SHARE * wanted:
                wanted = math.ceil(_ENOUGH_SHARE * wanted)
            return np.concatenate(
                [_lowest(slots, order, math.ceil(wanted / len(orders)), tiebreak) for order in orders]
            )

        others = [best(example, math.ceil(budget / len(liked))) for example in liked]
        return np.unique(np.concatenate([best(query, budget), *others]))

    def element_differences(self, request: SelectCandidatesRequest, slots: Integers) -> Mask:
        own = self._codebooks.element_codes(unpack(join([request.query, request.liked, request.disliked]), [ELEMENTS]))
        return np.asarray(self._codes["elements"].values[slots, None] != own)

    def _worth_estimating(
        self, search: api.SearchRequest, query: Batch, matching: Mask, count: int, most: int
    ) -> Integers:
        """Cells are drawn for the default weights, and would mislead under others."""
        coder = self._codebooks.coder
        if coder and search.mode == api.SIMILAR and count > most and not (search.mirror or search.weights.ByteSize()):
            return self._cells.nearest(coder.cells_near(query), matching, most, most * len(matching) / count)
        return np.flatnonzero(matching)

    def _estimates(self, search: api.SearchRequest, query: Batch, weights: Terms, slots: Integers) -> list[Floats]:
        """Where there are several, each gets an equal share of the budget."""
        assert self._codebooks.coder and self._shades
        estimates = Estimates(self._codebooks.coder, self._codes, slots, query, weights, search.mirror)
        match search.mode:
            case api.PART:
                return [self._shades.lacking(query[REGIONS], slots)]
            case api.SKETCH:
                return estimates.sketch()
            case api.SHAPE:
                return [estimates.shape()]
            case api.COLORS:
                return [estimates.colours()]
            case api.OBJECT_PAIRS:
                return [estimates.object_pairs()]
            case api.FEATURE_ELEMENTS:
                return [estimates.feature_elements(self._codebooks.element_codes(query))]
        return [estimates.similar()]


def _lowest(slots: Integers, estimates: Floats, count: int, tiebreak: Integers) -> Integers:
    """Every replica breaks ties alike, whatever slots it has given the images."""
    last = min(count, len(slots)) - 1
    places = np.flatnonzero(estimates <= np.partition(estimates, last)[last])
    return slots[places[np.lexsort((tiebreak[slots[places]], estimates[places]))[:count]]]
