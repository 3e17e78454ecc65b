"""What the table of modes says about each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from intarsia.common.arrays import Floats, Integers, Mask, Picture, Rows
from intarsia.compare.terms import Terms
from intarsia.errors import InvalidArgumentError
from intarsia.records.packing import Batch
from intarsia.records.section import Section
from intarsia.search.ranking import Asked, Ranking
from intarsia.search.views import ClusterView, LabelView, PartitionView, ShadeView, VectorView, View
from intarsia.v1 import intarsia_pb2 as api

QUERIES = "image", "id", "sketch", "palette"
TEXT = "text"
"""As a kind of query, words alone."""


class Budget(NamedTuple):
    picks: int
    """How many candidates to pick for one query or example."""
    whole: int
    """The round's budget."""
    is_open: bool
    """Whether that is the mode's default, of which a share may do."""


class Takeover(NamedTuple):
    """Some queries of another mode that this one answers better. They are told by one section."""

    mode: str
    section: Section
    applies: Callable[[Rows], bool]


class Codes(Protocol):
    """The views of the images that a search may return. Each array has one number for each of them."""

    def __len__(self) -> int: ...

    def only(self, candidates: Integers) -> "Codes": ...

    def squared_gaps(self, view: VectorView, query: Batch) -> Floats: ...

    def products(self, view: VectorView, *probes: Floats) -> Floats:
        """The greatest of the dot products with the probes."""

    def labels(self, view: LabelView) -> Integers: ...

    def lacking(self, view: ShadeView, query: Batch) -> Floats:
        """How much of the colours of the query's figure each image lacks."""

    def differences(self, view: ClusterView, queries: Batch) -> Mask:
        """(images, queries, 14): which codes differ."""

    def near(self, view: PartitionView, query: Batch, count: int) -> "Codes":
        """Only the images of the nearest lists: at least so many."""

    def refined(self, rough: Floats, closer: Callable[["Codes", Integers], Floats]) -> Floats:
        """A closer estimate for the images that are best by a rough one, given with their places. The others follow."""

    def lowest(self, estimates: Floats, count: int) -> Integers:
        """The candidates with the lowest estimates."""

    def everything(self) -> Integers:
        """Every image as a candidate."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Mode:
    name: str
    title: str
    description: str
    queries: tuple[str, ...] = QUERIES
    """The fields of Query that it takes."""
    examples: tuple[str, ...] = ()
    """Those that it takes as liked or disliked examples only."""
    default_for: tuple[str, ...] = ()
    sections: tuple[Section, ...]
    """Those that a collection must have. Explanations refer to the objects of the first."""
    also_reads: Callable[[Section], bool] = lambda section: False
    """Which others it reads where a collection has them, such as its models'."""
    reads_text: bool = False
    words_replace: Callable[[Section], bool] = lambda section: False
    """Sections that need not be made of a query that has words."""
    takes_over: Takeover | None = None
    shown_to_models: Callable[[Picture], Picture] = lambda picture: picture
    """What they see of a query's picture."""
    views: Callable[[Sequence[Section]], Iterable[View]]
    """Its sources of candidates, given the sections that it reads."""
    pick: Callable[[Codes, Asked, Budget], Integers]
    budget: int
    """Raising it is slower and misses less."""
    weights: Terms
    """The defaults. It has no use for a term whose default is 0."""
    model_weight: Callable[[Batch], float] = lambda query: 0.0
    scorer: type[Ranking]
    mirrors: bool = False
    keeps_canvas: bool = False
    """Whether a query that is narrowed to some objects keeps its whole frame."""
    examples_pick: bool = True
    """Whether liked examples bring candidates of their own."""
    widening_rounds: int = 0
    """Up to so many rounds give out nothing until one holds a sure match."""
    notes: Callable[[Codes, Batch], Mask] | None = None
    """For a mode that ranks by codes: what it needs of each candidate, given the query and then the examples."""

    def message(self) -> api.ModeDescription:
        return api.ModeDescription(
            name=self.name,
            title=self.title,
            description=self.description,
            queries=self.queries,
            default_for=self.default_for,
            sections=[section.name for section in self.sections],
            weights=api.Weights(**self.weights.by_api_name()),
            candidate_budget=self.budget,
            mirrors=self.mirrors,
        )

    def used_weights(self, search: api.SearchRequest, query: Batch) -> api.Weights:
        """Those that the search has a use for, the largest being 1."""
        given = {field.name: value for field, value in search.weights.ListFields()}
        for name, value in given.items():
            if not 0 <= value < np.inf:
                raise InvalidArgumentError(
                    f"the {name} weight is {value:g}; it must be finite and at least 0", "BAD_WEIGHT"
                )
        defaults = self.weights._replace(model=self.model_weight(query), text=0).by_api_name()
        used = {name: given.get(name, default) for name, default in defaults.items()}
        if self.reads_text:
            used["text"] = given.get("text", sum(used.values()) or 1.0)
        if not any(used.values()):
            raise InvalidArgumentError(f"one of the weights {', '.join(used)} must be above 0", "BAD_WEIGHT")
        return api.Weights(**{name: weight / max(used.values()) for name, weight in used.items()})


def by_estimates(estimate: Callable[[Codes, Asked], Floats]) -> Callable[[Codes, Asked, Budget], Integers]:
    """The usual `pick`: the images with the lowest estimates."""
    return lambda codes, asked, budget: codes.lowest(estimate(codes, asked), budget.picks)
