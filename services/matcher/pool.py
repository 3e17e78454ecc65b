"""The candidates of one search, with their records."""

from collections.abc import Callable

import numpy as np

from intarsia.common.arrays import Floats, Integers, Mask
from intarsia.matcher.cache import RecordCache
from intarsia.rpc.call import check_deadline
from intarsia.search.ranking import Stored
from intarsia.v1.indexer_pb2 import FetchRecordsResponse
from intarsia.v1.records_pb2 import Candidates

_CHUNK = 2048  # Bounds the memory of an exact search, however large the collection.


class Pool:
    """A candidate is named by its place in `ids`, which it keeps from round to round."""

    def __init__(self, cache: RecordCache, fetch: Callable[[list[str]], FetchRecordsResponse]) -> None:
        self.ids: list[str] = []
        self.revisions: Integers = np.empty(0, "<u8")
        self._notes: Mask = np.empty((0, 0), bool)
        self._places: dict[int, int] = {}
        self._distances: Floats = np.empty(0, np.float32)
        self._cache = cache
        self._fetch = fetch
        self._last: tuple[Integers, Stored] = np.empty(0, np.intp), Stored()

    def admit(self, candidates: Candidates) -> Integers:
        """The place of each of a round's candidates."""
        known, revisions = self._places, np.frombuffer(candidates.revisions, "<u8")
        places = np.array([known.setdefault(revision, len(known)) for revision in revisions.tolist()], np.intp)
        new = np.flatnonzero(places >= len(self.ids))
        self.ids += map(list(candidates.ids).__getitem__, new.tolist())
        self.revisions = np.append(self.revisions, revisions[new])
        if candidates.notes:
            added = np.frombuffer(candidates.notes, bool).reshape(len(places), -1)[new]
            self._notes = np.vstack([self._notes.reshape(-1, added.shape[1]), added])
        return places

    def records(self, places: Integers) -> tuple[Stored, Mask]:
        """The rows of those candidates that still exist, and which they are."""
        measured, batch = self._last
        if (
            rows := _rows_among(measured, places)
        ) is not None:  # The very rows that were measured, whatever came since.
            return batch.take(rows), np.ones(len(rows), bool)
        ids = [self.ids[place] for place in places.tolist()]
        fetched, exists = self._cache.resolve(ids, self.revisions[places], self._fetch)
        stored = Stored(fetched)
        stored.notes = self._notes[places[exists]] if len(self._notes) else self._notes
        return stored, exists

    def measure(self, distances: Callable[[Stored], Floats]) -> Floats:
        """Each candidate's distance, measured once, or infinity if it has been deleted."""
        first = len(self._distances)
        self._distances = np.append(self._distances, np.full(len(self.ids) - first, np.inf, np.float32))
        for start in range(first, len(self.ids), _CHUNK):
            check_deadline()
            places = np.arange(start, min(start + _CHUNK, len(self.ids)))
            batch, exists = self.records(places)
            if exists.any():
                self._last = places[exists], batch
                self._distances[places[exists]] = distances(batch)
        return self._distances


def _rows_among(rising: Integers, places: Integers) -> Integers | None:
    """Where each of `places` stands in `rising`, if all do."""
    rows = np.searchsorted(rising, places)
    return rows if len(rows) and rows.max() < len(rising) and (rising[rows] == places).all() else None
