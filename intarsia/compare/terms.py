"""The sides of a match, which have a weight and a cost each."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from intarsia.common.arrays import Floats
from intarsia.v1 import intarsia_pb2 as api

COLOUR_TERM, SHAPE_TERM, TEXTURE_TERM, LAYOUT_TERM = range(4)
VISUAL_TERMS = 4
"""Those are the places of the visual terms in an array, for compiled loops."""


class Terms(NamedTuple):
    """A number for each thing that two images are compared by: a query's weights, or a match's costs.

    Weights are finite, not negative, and only their ratios matter. Costs lie in 0..1, before weighing.
    """

    colour: float = 0.0
    shape: float = 0.0
    texture: float = 0.0
    layout: float = 0.0
    model: float = 0.0
    text: float = 0.0

    @property
    def visual(self) -> Floats:
        """Those that objects are compared by, each at its place."""
        return np.array([self.colour, self.shape, self.texture, self.layout], np.float64)

    @classmethod
    def of_visual(cls, values: Iterable[float]) -> Self:
        colour, shape, texture, layout = values
        return cls(colour=colour, shape=shape, texture=texture, layout=layout)

    @classmethod
    def of_message(cls, weights: api.Weights) -> Self:
        return cls(**{term: getattr(weights, name) for term, name in API_NAMES.items()})

    def by_api_name(self) -> dict[str, float]:
        """Those that are not 0."""
        return {API_NAMES[term]: value for term, value in self._asdict().items() if value}


API_NAMES = {term: term for term in Terms._fields} | {"colour": "color"}
