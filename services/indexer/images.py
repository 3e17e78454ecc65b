"""Reads the images of one collection."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from intarsia.errors import ResourceExhaustedError
from intarsia.indexer.codebooks import Codebooks
from intarsia.indexer.store.base import Change, Shelf, Store
from intarsia.records.features import NO_MODEL
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import FetchRecordsResponse, ImageWrite
from intarsia.v1.records_pb2 import Entry, Records, StoredRecord


class StoredImages:
    def __init__(self, store: Store, collection: api.Collection) -> None:
        self._store = store
        self.collection = collection
        self._may_be_reindexed = bool(collection.source_uid) and collection.model != NO_MODEL

    def parse(self, stored: bytes) -> Entry:
        entry = Entry.FromString(stored)
        if self._may_be_reindexed and stored and not entry.origin:  # Format 1 did not mark what a reindex had made.
            since = self.collection.create_time.ToNanoseconds()
            entry.image.from_preview = entry.image.picture_time.ToNanoseconds() < since
        return entry

    def describe(self, ids: Sequence[str]) -> list[api.Image]:
        """Those that exist, in order."""
        return [self.parse(entry).image for entry in self.read(Shelf.ENTRIES, ids) if entry]

    def read(self, shelf: Shelf, ids: Sequence[str]) -> list[bytes]:
        return self._store.read(self.collection, shelf, ids)

    def records(self, ids: Sequence[str], sections: Iterable[str]) -> FetchRecordsResponse:
        stored = list(map(StoredRecord.FromString, self.read(Shelf.RECORDS, ids)))
        revisions = [record.revision for record in stored]
        present = [record.sections for record, revision in zip(stored, revisions, strict=True) if revision]
        frames = {name: b"".join([record[name] for record in present]) for name in sections}
        return FetchRecordsResponse(
            revisions=np.array(revisions, "<u8").tobytes(), records=Records(count=len(present), sections=frames)
        )

    def entries(self, stored: Mapping[str, bytes], codebooks: Codebooks) -> dict[str, Entry]:
        """Parse stored entries, and give each the codes of these codebooks."""
        entries = {image_id: self.parse(entry) for image_id, entry in stored.items() if entry}
        stale = [image_id for image_id, entry in entries.items() if entry.codebook_version != codebooks.version]
        if not (stale and codebooks.version):
            return entries
        fetched = self.records(stale, self.collection.feature_versions)
        codes = iter(codebooks.encode(fetched.records))
        renewed = []
        for image_id, revision in zip(stale, np.frombuffer(fetched.revisions, "<u8").tolist(), strict=True):
            entry = entries[image_id]
            if not revision:  # Deleted since.
                del entries[image_id]
                continue
            is_progress = entry.codebook_version < codebooks.version and revision == entry.revision
            entry.codebook_version, entry.codes = codebooks.version, next(codes)
            if is_progress:
                renewed.append(Change(image_id, stored[image_id], {Shelf.ENTRIES: entry.SerializeToString()}))
        with suppress(ResourceExhaustedError):  # Storing them only spares the next reader this work.
            self._store.write(self.collection, renewed, logged=False)
        return entries

    def whole(self, ids: Sequence[str]) -> list[ImageWrite]:
        """All that is stored of those that exist, each from one and the same picture."""
        while True:
            # The preview is read in between, so equal revisions on both sides vouch for it.
            entries, previews, records = (
                self.read(shelf, ids) for shelf in (Shelf.ENTRIES, Shelf.PREVIEWS, Shelf.RECORDS)
            )
            found = list(zip(map(self.parse, entries), previews, map(StoredRecord.FromString, records), strict=True))
            if all(entry.revision == record.revision for entry, _, record in found):
                return [
                    ImageWrite(image=entry.image, record=Records(count=1, sections=record.sections), preview=preview)
                    for entry, preview, record in found
                    if entry.revision
                ]
