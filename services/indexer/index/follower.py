"""Keeps one collection's index current and its codebooks trained, without holding up its readers."""

import hashlib
import heapq
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from intarsia.indexer.candidates.codebooks import SAMPLE_SIZE, Codebooks
from intarsia.indexer.index.index import Index
from intarsia.indexer.store.base import Store
from intarsia.indexer.stored.catalog import Catalog
from intarsia.indexer.stored.images import StoredImages
from intarsia.records.packing import unpack
from intarsia.rpc.call import check_deadline
from intarsia.rpc.shards import Shard
from intarsia.search.features import Features
from intarsia.search.registry import Registry
from intarsia.v1.indexer_pb2 import SelectCandidatesRequest
from intarsia.v1.intarsia_pb2 import Collection
from intarsia.v1.records_pb2 import Candidates

# Training waits for a pause in the writes, so that a bulk load pays for it once, but not for ever.
_QUIET_SECONDS = 1.5
_PATIENCE_SECONDS = 120


class Follower:
    """An index has one version of the codebooks for life. New codebooks get a new index, which replaces it whole."""

    def __init__(
        self, store: Store, catalog: Catalog, registry: Registry, collection: Collection, shard: Shard
    ) -> None:
        self._registry = registry
        self._store = store
        self._catalog = catalog
        self.collection = collection
        self._shard = shard
        self._reading, self._maintaining = threading.Lock(), threading.Lock()
        self._index = self._new_index()
        self._fitted_at = time.monotonic()

    @property
    def codebooks(self) -> Codebooks:
        return self._index.codebooks

    def notice(self, collection: Collection) -> None:
        """An upgrade changes a collection's sections, and an import ends with a change of its name."""
        if collection.feature_epoch > self.collection.feature_epoch:
            self.collection = Collection.FromString(collection.SerializeToString())
        self.collection.name = collection.name

    @contextmanager
    def current(self) -> Iterator[Index]:
        """The index, with every write acknowledged before this call."""
        with self._reading:
            self._index.catch_up()
            yield self._index

    def candidates(self, request: SelectCandidatesRequest) -> Candidates:
        mode = self._registry.mode_of(request.search)
        views = mode.views(Features(self._registry, request.collection).of_mode(mode)) if mode.notes else ()
        needed = {view.key for view in views if view.least_images == 1}
        while True:
            with self.current() as index:
                if needed <= index.codebooks.coders.keys() or not len(index):
                    return index.candidates(request)
            check_deadline()
            with self._maintaining:  # This mode cannot rank without its codes, so it waits for the first.
                self._catalog.current(self.collection)
                self._renew()
                if not needed <= self.codebooks.coders.keys():
                    self._train()
                    self._renew()

    def maintain(self, *, patient: bool) -> None:
        with self._maintaining:
            self._renew()
            with self.current() as index:
                now = time.monotonic()
                if not index.views_due:
                    self._fitted_at = now
                    return
            if patient and now < min(index.changed_at + _QUIET_SECONDS, self._fitted_at + _PATIENCE_SECONDS):
                return
            if self._catalog.take_lease(self.collection):
                self._train()
                self._renew()

    def _train(self) -> None:
        with self.current() as index:
            ids, count, views = index.ids(), index.whole_count, index.views_due
        sections = list(dict.fromkeys(section for view in views for section in view.sections))
        chosen = heapq.nsmallest(SAMPLE_SIZE, ids, key=_shuffled) if views else []
        sample = StoredImages(self._store, self.collection).records(chosen, [each.name for each in sections]).records
        if sample.count:
            self._catalog.publish(self.collection, index.codebooks.successor(views, unpack(sample, sections), count))

    def _renew(self) -> None:
        is_outdated = self._catalog.codebook_version(self.collection) != self.codebooks.version
        if is_outdated or self._index.is_wasteful or self._index.feature_epoch != self.collection.feature_epoch:
            fresh = self._new_index()
            fresh.catch_up()
            with self._reading:
                self._index = fresh

    def _new_index(self) -> Index:
        collection = self.collection
        codebooks = Codebooks(Features(self._registry, collection).views(), self._catalog.codebooks(collection))
        return Index(self._store, self._registry, collection, codebooks, self._shard)


def _shuffled(image_id: str) -> bytes:
    """An order that owes nothing to the ids' spelling or to when they came."""
    return hashlib.blake2b(image_id.encode(), digest_size=8).digest()
