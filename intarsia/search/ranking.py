"""What the scorer of every mode offers, and what several modes share."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

import numpy as np

from intarsia.common.arrays import Floats, Integers, Mask, Rows
from intarsia.compare import alignment
from intarsia.compare.borderline import BORDERLINE
from intarsia.compare.explanation import Explanation
from intarsia.compare.terms import Terms
from intarsia.errors import InvalidArgumentError
from intarsia.records.mosaic import is_blank
from intarsia.records.objects import Objects
from intarsia.records.packing import Batch
from intarsia.records.section import Section
from intarsia.sections.regions import REGIONS
from intarsia.v1 import intarsia_pb2 as api


class Asked(NamedTuple):
    """The query of a search, or one of its examples."""

    search: api.SearchRequest
    query: Batch
    weights: Terms
    number: int = 0
    """Counts the query, then the liked examples, then the disliked."""


class Stored(dict[Section, Rows]):
    """The records of some candidates."""

    notes: Mask = np.empty((0, 0), bool)
    """A row for each, if the mode has any."""
    matches: alignment.Matches | None = None
    """How they were aligned with the query, if they have been. Explaining them then need not do it again."""

    def take(self, rows: Integers) -> "Stored":
        taken = Stored({section: column.take(rows) for section, column in self.items()})
        taken.notes = self.notes[rows] if len(self.notes) else self.notes
        taken.matches = self.matches.take(rows) if self.matches else None
        return taken


def blank_query() -> InvalidArgumentError:
    return InvalidArgumentError("the query is blank, so there is nothing to look for", "BAD_QUERY")


class Ranking(ABC):
    """One query in one mode."""

    borderline: ClassVar[float] = BORDERLINE
    """The distance that scores 0.5, which about one unrelated pair in fifty reaches. Raising it raises the scores."""

    def __init__(self, asked: Asked) -> None:
        self.asked = asked
        self.query, self.weights = asked.query, asked.weights

    @abstractmethod
    def distances(self, stored: Stored) -> Floats:
        """From 0 to 1."""

    @abstractmethod
    def explain(self, stored: Stored) -> list[Explanation]: ...

    def check_query(self) -> None:
        """Raises if the query gives this mode nothing to go by."""
        return

    def require_figure(self) -> None:
        """An object that the user has picked out is a figure, even if it is one flat rectangle."""
        if is_blank(self.query[REGIONS]) and not self.asked.search.query.object_ids:
            raise blank_query()

    def of_example(self, example: Batch, number: int) -> Self:
        return type(self)(self.asked._replace(query=example, number=number))

    def objects(self, batch: Batch) -> list[Objects]:
        section = next(iter(self.query))
        return section.objects(batch[section])

    def query_objects(self) -> Objects:
        return self.objects(self.query)[0]


class Aligned(Ranking):
    """Align, verify, pair."""

    method: ClassVar[alignment.Method]

    def distances(self, stored: Stored) -> Floats:
        matches = self.match(stored)
        if not self.asked.number:
            stored.matches = matches
        return matches.distances

    def explain(self, stored: Stored) -> list[Explanation]:
        return alignment.explain(stored.matches or self.match(stored), stored[REGIONS], self.method)

    def match(self, stored: Batch) -> alignment.Matches:
        return alignment.match(
            self.query[REGIONS], stored[REGIONS], self.weights, self.method, self.asked.search.mirror
        )


class Reranked(Ranking):
    """A ranking that also places images as vectors, so that its nearest results can be re-ranked by each other."""

    @property
    @abstractmethod
    def reranking_weight(self) -> float:
        """How much `reranking_costs` count beside the distance from the query."""

    @abstractmethod
    def vectors(self, batch: Batch) -> Floats:
        """About 1 long, to compare by Euclidean distance."""

    @abstractmethod
    def reranking_costs(self, vectors: Floats) -> Floats:
        """For the vectors of the nearest results, in order: lower for those that belong with the first few."""
