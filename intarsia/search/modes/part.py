"""The query's figure anywhere in a larger image, moved and scaled."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from intarsia.common.arrays import Integers, Rows
from intarsia.common.boxes import WHOLE
from intarsia.compare.alignment import Alignment, Method, frames_of
from intarsia.compare.placement import place
from intarsia.compare.terms import Terms
from intarsia.compare.verification import Tolerance
from intarsia.records import mosaic
from intarsia.records.packing import Batch
from intarsia.search.mode import Budget, Codes, Mode
from intarsia.search.ranking import Aligned, Asked, Stored
from intarsia.search.views import ShadeView
from intarsia.sections.regions import REGIONS

_WEIGHTS = Terms(colour=1.0, shape=3.0, texture=0.1, layout=1.0)
# Raising it looks for the place more by contrasts, and less by colours.
_CONTRAST_PER_SHAPE_WEIGHT = 0.25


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

    def of_example(self, example: Batch, number: int) -> Self:
        """What is judged is the place where the query was found, not the scene around it."""
        (found,) = self.explain(Stored(example))
        return super().of_example(example | {REGIONS: mosaic.within(example[REGIONS], found.box or WHOLE)}, number)


_SHADES = ShadeView(name="shades", section=REGIONS)


def _pick(codes: Codes, asked: Asked, budget: Budget) -> Integers:
    """The codes know a part only by its colours."""
    return (
        codes.lowest(codes.lacking(_SHADES, asked.query), budget.picks) if asked.weights.colour else codes.everything()
    )


PART = Mode(
    name="part",
    title="Part",
    description="The query anywhere in a larger image, at any size.",
    sections=(REGIONS,),
    views=lambda _: (_SHADES,),
    pick=_pick,
    budget=250,
    weights=_WEIGHTS,
    scorer=Part,
    mirrors=True,
    examples_pick=False,
    widening_rounds=3,  # A small part can hide behind many images that have its colours.
)
