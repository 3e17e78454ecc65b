"""What the ranking of every mode offers, and what several modes share."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

from intarsia.arrays import Floats, Integers
from intarsia.errors import InvalidArgumentError
from intarsia.matcher import alignment
from intarsia.matcher.explanation import Explanation
from intarsia.matcher.pool import Pool, rows_among
from intarsia.records import regions
from intarsia.records.objects import Objects
from intarsia.records.packing import Batch
from intarsia.records.regions import REGIONS
from intarsia.v1.matcher_pb2 import RankRequest
from intarsia.weights import Terms


def blank_query() -> InvalidArgumentError:
    return InvalidArgumentError("the query is blank, so there is nothing to look for", "BAD_QUERY")


class Ranking(ABC):
    """One query in one mode. `places` are those of the stored rows among the search's candidates."""

    def __init__(self, request: RankRequest, pool: Pool, query: Batch, weights: Terms, number: int = 0) -> None:
        """`number` counts the query, then the liked examples, then the disliked."""
        self.request, self.pool, self.query, self.weights, self.number = request, pool, query, weights, number

    @abstractmethod
    def distances(self, stored: Batch, places: Integers) -> Floats: ...

    @abstractmethod
    def explain(self, stored: Batch, places: Integers) -> list[Explanation]: ...

    def check_query(self) -> None:
        """Raises if the query gives this mode nothing to go by."""
        return

    def require_figure(self) -> None:
        """An object that the user has picked out is a figure, even if it is one flat rectangle."""
        if regions.is_blank(self.query[REGIONS]) and not self.request.search.query.object_ids:
            raise blank_query()

    def of_example(self, example: Batch, number: int) -> Self:
        return type(self)(self.request, self.pool, example, self.weights, number)

    def objects(self, batch: Batch) -> list[Objects]:
        return regions.objects_by_row(batch[REGIONS])

    def query_objects(self) -> Objects:
        return self.objects(self.query)[0]


class Aligned(Ranking):
    """Pair, align, verify."""

    mode: ClassVar[alignment.Mode]

    _last: tuple[Integers, alignment.Matches] | None = None
    """The places and matches of the last `distances`, which `explain` then need not find again."""

    def distances(self, stored: Batch, places: Integers) -> Floats:
        self._last = places, self._match(stored)
        return self._last[1].distances

    def explain(self, stored: Batch, places: Integers) -> list[Explanation]:
        rows = rows_among(self._last[0], places) if self._last else None
        matches = self._last[1].take(rows) if self._last and rows is not None else self._match(stored)
        return alignment.explain(matches, stored[REGIONS], self.mode)

    def _match(self, stored: Batch) -> alignment.Matches:
        return alignment.match(
            self.query[REGIONS], stored[REGIONS], self.weights, self.mode, self.request.search.mirror
        )


class GroupedRanking(Ranking):
    """A ranking that also places images as vectors, so that its results can vouch for each other."""

    @property
    @abstractmethod
    def group_say(self) -> float:
        """How much `group_costs` count beside the distance from the query."""

    @abstractmethod
    def vectors(self, batch: Batch) -> Floats:
        """About 1 long, to compare by Euclidean distance."""

    @abstractmethod
    def group_costs(self, vectors: Floats) -> Floats:
        """For the vectors of the nearest results, in order: lower for those in the query's group."""
