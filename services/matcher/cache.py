"""The matcher's records, kept by revision. A revision never changes, so nothing here goes stale."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from intarsia.common.arrays import Integers, Mask, Rows
from intarsia.records.packing import Batch, unpack
from intarsia.records.section import Section
from intarsia.v1.indexer_pb2 import FetchRecordsResponse


class RecordCache:
    """A ring of rows for some sections. The oldest are overwritten."""

    def __init__(self, sections: Sequence[Section], size_bytes: int) -> None:
        capacity = max(1, size_bytes // (sum(section.most_bytes for section in sections) + 128))
        self._rows = {section: section.blank(capacity) for section in sections}
        self._revisions = np.zeros(capacity, np.uint64)
        self._slots: dict[int, int] = {}
        self._next = 0
        self._lock = threading.Lock()

    def resolve(
        self, ids: Sequence[str], revisions: Integers, fetch: Callable[[list[str]], FetchRecordsResponse]
    ) -> tuple[Batch, Mask]:
        """The rows of those images that still exist, and which they are."""
        with self._lock:
            slots = np.array([self._slots.get(revision, -1) for revision in revisions.tolist()], np.intp)
            batch = {section: rows.take(slots) for section, rows in self._rows.items()}
        exists = slots >= 0
        if exists.all():
            return batch, exists
        missing = np.flatnonzero(~exists)
        reply = fetch([ids[place] for place in missing.tolist()])
        current = np.frombuffer(reply.revisions, "<u8")
        fetched, places = unpack(reply.records, batch), missing[current > 0]
        self._keep(current[current > 0], fetched)
        exists[places] = True
        for section, rows in fetched.items():
            _as_bytes(batch[section])[places] = _as_bytes(rows)
        return batch if exists.all() else {section: rows[exists] for section, rows in batch.items()}, exists

    def _keep(self, revisions: Integers, batch: Batch) -> None:
        count = min(len(revisions), len(self._revisions))
        with self._lock:
            slots = (self._next + np.arange(count)) % len(self._revisions)
            self._next += count
            for revision in self._revisions[slots].tolist():
                self._slots.pop(revision, None)
            self._revisions[slots] = revisions[:count]
            self._slots.update(zip(revisions[:count].tolist(), slots.tolist(), strict=True))
            for section, rows in batch.items():
                _as_bytes(self._rows[section])[slots] = _as_bytes(rows)[:count]


def _as_bytes(rows: Rows) -> Rows:
    """NumPy copies structured rows field by field, and plain ones at once."""
    return rows if rows.dtype.hasobject else rows.view((np.void, rows.dtype.itemsize))
