"""An indexer's memory of one collection. It is derived from the store, and follows the change log."""

import bisect
import math
import time
from collections.abc import Iterable, Mapping

import numpy as np

from intarsia.common.arrays import Mask
from intarsia.errors import InvalidArgumentError, suggestion
from intarsia.indexer.candidates.codebooks import Codebooks
from intarsia.indexer.candidates.column import Column
from intarsia.indexer.candidates.selector import Selector
from intarsia.indexer.index.fields import Fields
from intarsia.indexer.store.base import Shelf, Store
from intarsia.indexer.stored.images import StoredImages
from intarsia.indexer.stored.schema import remembered_fields
from intarsia.metadata import BUILT_IN_FIELDS, fields_in
from intarsia.rpc.shards import Shard
from intarsia.search.registry import Registry
from intarsia.search.views import View
from intarsia.v1.indexer_pb2 import SelectCandidatesRequest
from intarsia.v1.intarsia_pb2 import Collection, Filter
from intarsia.v1.records_pb2 import Candidates

_UNREAD = "0"  # No log holds this position.
_SPARE_SLOTS = 1024
_STRIDE = 2048


class Index:
    """Each version of an image takes the next slot of some columns, and its old slot is marked dead.

    Not thread-safe.
    """

    def __init__(
        self, store: Store, registry: Registry, collection: Collection, codebooks: Codebooks, shard: Shard
    ) -> None:
        self._store = store
        self._collection = collection
        self.feature_epoch = collection.feature_epoch
        self._share = shard.share(collection)
        self._images = StoredImages(store, collection)
        self.codebooks = codebooks
        self.changed_at = 0.0
        """When a change last came in, on the monotonic clock."""
        self._positions = dict.fromkeys(shard.partitions(collection), _UNREAD)
        self._slots: dict[str, int] = {}
        self._ids: list[str] = []
        self._revisions = Column("<u8")
        self._partitions = Column(np.uint16)
        self._alive = Column(bool)
        self._from_preview = Column(bool)
        self._selector = Selector(registry, codebooks)
        self._slots_by_id: list[int] = []
        self._fields = Fields(self._ids, self._slots)

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def is_wasteful(self) -> bool:
        return len(self._ids) > 1.5 * len(self) + _SPARE_SLOTS

    @property
    def from_preview_count(self) -> int:
        return int(np.count_nonzero(self._from_preview.values & self._alive.values))

    @property
    def whole_count(self) -> int:
        """About how many images all shards hold."""
        return round(len(self) / self._share) if self._share else 0

    @property
    def views_due(self) -> list[View]:
        return self.codebooks.views_due(self.whole_count)

    def catch_up(self) -> None:
        """Take in every write acknowledged so far. Entries are read after the log, so none is missed."""
        for partition, tail in self._store.read_logs(self._collection, self._positions).items():
            if tail.changed is None:
                for slot in np.flatnonzero(self._alive.values & (self._partitions.values == partition)):
                    self._forget(self._ids[slot])
                for entries in self._store.scan(self._collection, Shelf.ENTRIES, partition):
                    self._take(partition, entries)
            elif tail.changed:
                stored = self._store.read(self._collection, Shelf.ENTRIES, tail.changed)
                self._take(partition, dict(zip(tail.changed, stored, strict=True)))
            self._positions[partition] = tail.position

    def matching(self, where: Filter) -> Mask:
        """The slots of the images that a filter picks."""
        alive = self._alive.values
        if not where.ByteSize():
            return alive
        self._check_known(fields_in(where))
        return alive & self._fields.matching(where, alive)

    def ids_after(self, last: str, count: int, where: Filter) -> list[str]:
        """The next `count` ids that a filter picks, in order."""
        picked = self.matching(where)
        order, id_of = self._slots_by_id, self._ids.__getitem__
        if len(order) < len(self._ids):
            order += range(len(order), len(self._ids))
            order.sort(key=id_of)
        ids: list[str] = []
        for start in range(bisect.bisect_right(order, last, key=id_of), len(order), _STRIDE):
            slots = np.array(order[start : start + _STRIDE])
            ids += map(id_of, slots[picked[slots]])
            if len(ids) >= count:
                break
        return ids[:count]

    def ids(self) -> list[str]:
        return list(self._slots)

    def candidates(self, request: SelectCandidatesRequest) -> Candidates:
        search, revisions = request.search, self._revisions.values
        matching = self.matching(search.filter)
        count = int(np.count_nonzero(matching)) if search.filter.ByteSize() else len(self)
        whole_count = count
        if search.group_by:
            self._check_known([search.group_by])
            if request.spent_groups:
                keys = self._fields.group_keys(search.group_by)
                matching = matching & ~np.isin(keys, np.frombuffer(request.spent_groups, "<u8"))
                count = int(np.count_nonzero(matching))
        slots, notes = self._selector.choose(
            request, matching, count, math.ceil(request.budget * self._share), revisions
        )
        candidates = Candidates(
            ids=list(map(self._ids.__getitem__, slots.tolist())),
            revisions=revisions[slots].tobytes(),
            exhaustive=len(slots) == count,
            notes=notes,
            skipped_groups=count < whole_count,
            have_details=self._fields.have_details,
        )
        if search.group_by:
            candidates.groups = self._fields.group_keys(search.group_by)[slots].tobytes()
        return candidates

    def _check_known(self, names: Iterable[str]) -> None:
        """A misspelt field would pick nothing, or everything, or group nothing."""
        unseen = set(names) - self._fields.names() - set(BUILT_IN_FIELDS)
        if unseen and len(self):
            known = {field.name for field in remembered_fields(self._store, self._collection).fields}
            for name in sorted(unseen - known):
                nearest = suggestion(name, [*known, *BUILT_IN_FIELDS])
                raise InvalidArgumentError(f"the collection has no field {name!r}{nearest}", "BAD_FILTER")

    def _take(self, partition: int, stored: Mapping[str, bytes]) -> None:
        entries = self._images.entries(stored, self.codebooks)
        self.changed_at = time.monotonic()
        for image_id in stored.keys() & self._slots.keys():
            self._forget(image_id)
        self._slots.update(zip(entries, range(len(self._ids), len(self._ids) + len(entries)), strict=True))
        self._fields.extend([entry.image for entry in entries.values()])
        self._ids += entries
        self._revisions.extend([entry.revision for entry in entries.values()])
        self._partitions.extend(np.full(len(entries), partition))
        if self.codebooks.coders:
            codes = b"".join([entry.codes for entry in entries.values()])
            self._selector.extend(np.frombuffer(codes, self.codebooks.dtype))
        self._from_preview.extend([entry.image.from_preview for entry in entries.values()])
        self._alive.extend(np.ones(len(entries)))

    def _forget(self, image_id: str) -> None:
        self._alive.values[self._slots.pop(image_id)] = False
