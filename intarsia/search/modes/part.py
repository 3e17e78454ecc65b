"""The query's figure anywhere in a larger image, moved and scaled."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.common.boxes import WHOLE
from intarsia.compare.alignment import Alignment, Method, frames_of
from intarsia.compare.borderline import BORDERLINE
from intarsia.compare.explanation import Explanation, with_model_costs
from intarsia.compare.placement import place
from intarsia.compare.terms import Terms
from intarsia.compare.verification import Tolerance
from intarsia.records import mosaic
from intarsia.records.packing import Batch
from intarsia.search.mode import Budget, Codes, Mode
from intarsia.search.ranking import Aligned, Asked, Stored
from intarsia.search.views import ShadeView, learned_view
from intarsia.sections.learned import knows_words, model_distances
from intarsia.sections.regions import REGIONS

_WEIGHTS = Terms(colour=1.0, shape=3.0, texture=0.1, layout=1.0)
# Raising it looks for the place more by contrasts, and less by colours.
_CONTRAST_PER_SHAPE_WEIGHT = 0.25
# A model's cosine distances, and their costs. It is never sure, so a copy that the mosaic finds comes first.
_MODEL_RAMP = (0, 0.58, 1, 2), (0.35, BORDERLINE, 0.75, 1)
# Raising the first believes a model less on flat artwork. Raising the second takes less for that.
_FLAT_PENALTY, _FLATNESS_POWER = 0.2, 4
# Raising it lets the lower of two costs decide more alone.
_SHARPNESS = 8
_LEAST_COST = 1e-9
# The model's candidates, as a share of the budget. Raising it is slower and misses less.
_MODEL_PICKS = 0.4


def _anywhere(query: Rows, stored: Rows, weights: Terms) -> Iterator[Alignment]:
    """The figure without its backdrop, wherever it fits best."""
    figure = mosaic.without(query, query["backdrop"][0] > 0)
    colour_share = (
        weights.colour / (weights.colour + _CONTRAST_PER_SHAPE_WEIGHT * weights.shape) if weights.colour else 0.0
    )
    yield Alignment(figure, figure["figure"][0].astype(np.float64), place(figure, stored, colour_share))
    # An image with objects of the very same sizes is likely a copy, which a search fits only roughly.
    likely_copy = (stored["extents"] == query["extents"]).all(axis=1)
    yield Alignment(query, frames_of(query)[0], frames_of(stored) * likely_copy[:, None])


METHOD = Method(
    _WEIGHTS,
    _anywhere,
    Tolerance(patches=16, half_colour=20.0, slip=0, rarity=0.25, exaggeration=0.0, clear_weight=1.0, open_ground=True),
    borderline=Terms(colour=0.45, shape=0.3, texture=0.2, layout=0.3),
    locates=True,
)


class Part(Aligned):
    method = METHOD

    def check_query(self) -> None:
        self.require_figure()

    def distances(self, stored: Stored) -> Floats:
        """Either sign will do: the mosaic knows a copy of the query, and a model what it is a picture of."""
        placed, visual = super().distances(stored), self.weights.visual.sum()
        if not self.weights.model:
            return placed
        shares = np.array([visual, self.weights.model]) / max(visual, self.weights.model)
        costs = np.maximum([placed, self._model_costs(stored)], _LEAST_COST, dtype=np.float64)
        return np.asarray((shares @ costs**-_SHARPNESS) ** (-1 / _SHARPNESS), np.float32)

    def explain(self, stored: Stored) -> list[Explanation]:
        found = super().explain(stored)
        return with_model_costs(found, self._model_costs(stored)) if self.weights.model else found

    def _model_costs(self, stored: Stored) -> Floats:
        """Between two pieces of flat artwork the mosaic sees all there is, and a model misses a swap of places."""
        gaps = model_distances(next(filter(knows_words, self.query)), self.query, stored)
        flatness = (mosaic.artwork(self.query[REGIONS]) * mosaic.artwork(stored[REGIONS])) ** _FLATNESS_POWER
        return np.asarray(np.minimum(np.interp(gaps, *_MODEL_RAMP) + _FLAT_PENALTY * flatness, 1))

    def of_example(self, example: Batch, number: int) -> Self:
        """What is judged is the place where the query was found, not the scene around it."""
        (found,) = self.explain(Stored(example))
        return super().of_example(example | {REGIONS: mosaic.within(example[REGIONS], found.box or WHOLE)}, number)


_SHADES = ShadeView(name="shades", section=REGIONS)


def _pick(codes: Codes, asked: Asked, budget: Budget) -> Integers:
    """The codes know a copy only by its colours. The model's candidates come on top of those."""
    if asked.weights.visual.any() and not asked.weights.colour:
        return codes.everything()
    picked = [codes.lowest(codes.lacking(_SHADES, asked.query), budget.picks)]
    if asked.weights.model:
        gaps = codes.squared_gaps(learned_view(next(filter(knows_words, asked.query))), asked.query)
        picked.append(codes.lowest(gaps, math.ceil(_MODEL_PICKS * budget.picks)))
    return np.unique(np.concatenate(picked))


PART = Mode(
    name="part",
    title="Part",
    description="The query anywhere in a larger image, at any size.",
    sections=(REGIONS,),
    also_reads=knows_words,
    views=lambda sections: (_SHADES, *map(learned_view, filter(knows_words, sections))),
    pick=_pick,
    budget=250,
    weights=_WEIGHTS,
    model_weight=lambda query: float(_WEIGHTS.visual.sum()) * any(map(knows_words, query)),
    scorer=Part,
    mirrors=True,
    examples_pick=False,
    widening_rounds=3,  # A small part can hide behind many images that have its colours.
)
