"""Applies writes to the images of one collection: each once, and none over a later one.

Every write, even one that changes nothing, leaves its mark and its outcome on its id's trail. A repeat finds its mark
there and gets the same answer. A write is made only while the trail still ends in the fence that its sender read.
"""

import secrets
from collections import defaultdict
from typing import TypeAlias

from intarsia.common.boxes import from_message
from intarsia.common.identity import is_same_picture
from intarsia.errors import AbortedError, IntarsiaError, NotFoundError, unknown_collection, unknown_image
from intarsia.indexer.candidates.codebooks import Codebooks
from intarsia.indexer.candidates.layouts import NO_CODES
from intarsia.indexer.store.base import (
    MARK_BYTES,
    Change,
    Shelf,
    Store,
    partition_of,
    section_shelf,
    shelves_of,
    trail_of,
)
from intarsia.indexer.stored.catalog import Catalog
from intarsia.indexer.stored.images import StoredImages
from intarsia.indexer.stored.schema import Schema
from intarsia.metadata import merge_metadata
from intarsia.records.packing import join, unpack
from intarsia.search.features import Features, stored_versions
from intarsia.v1.indexer_pb2 import ImageWrite, WriteRequest
from intarsia.v1.intarsia_pb2 import Image, UpsertResult
from intarsia.v1.records_pb2 import Entry

Values = dict[str, bytes]
Outcome: TypeAlias = UpsertResult.Outcome.ValueType


class Writer:
    """For one request. A deletion's outcome is UPDATED if the image existed."""

    def __init__(
        self, store: Store, catalog: Catalog, request: WriteRequest, features: Features, codebooks: Codebooks
    ) -> None:
        self._store, self._catalog, self._request, self._codebooks = store, catalog, request, codebooks
        self._collection = request.collection
        self._images = StoredImages(store, request.collection)
        self._is_copying = request.verbatim and bool(request.collection.source_uid)
        self._marks = {_mark_of(write) for write in request.writes}
        self._results: dict[str, UpsertResult] = {}
        self._codes: dict[str, bytes] = {}
        alike: dict[frozenset[str], list[ImageWrite]] = defaultdict(list)
        for write in request.writes:
            if write.HasField("record"):
                alike[frozenset(write.record.sections)].append(write)
        for names, writes in alike.items():
            store.raise_format()
            batch = unpack(join([write.record for write in writes]), features.readable(names))  # Refuses the malformed.
            self._codes.update(zip([write.image.id for write in writes], codebooks.codes_of(batch), strict=False))

    def run(self) -> list[UpsertResult]:
        waiting = list(self._request.writes)
        while waiting:
            waiting = self._attempt(waiting)
        return [self._results[write.image.id] for write in self._request.writes]

    def _attempt(self, writes: list[ImageWrite]) -> list[ImageWrite]:
        """Returns those to try again, since something changed between reading and writing."""
        ids = [write.image.id for write in writes]
        trails, entries = self._store.trails(self._collection, ids), self._images.read(Shelf.ENTRIES, ids)
        tombstones = self._images.read(Shelf.TOMBSTONES, ids) if self._is_copying else [b""] * len(ids)
        has_fields = any(write.image.metadata or write.converted_fields for write in writes)
        schema = Schema(self._store, self._collection) if has_fields else None
        changes: list[Change] = []
        last_marks: dict[tuple[int, str], bytes] = {}
        for write, image_id, trail, stored, tombstone in zip(writes, ids, trails, entries, tombstones, strict=True):
            result = self._results[image_id] = UpsertResult(id=image_id, outcome=_earlier_outcome(write, trail))
            if result.outcome:
                changes.append(Change(image_id, stored, {}))  # The first attempt may not have reached a replica.
                continue
            last = trail[-MARK_BYTES:]
            try:
                if last != write.fence and last[:-1] not in self._marks:
                    raise AbortedError(f"another write has come before this one to {image_id!r}")
                result.outcome, values = self._effect(write, stored, bool(tombstone), schema)
            except IntarsiaError as error:
                result.MergeFrom(UpsertResult(outcome=result.FAILED, error=error.as_message()))
                continue
            shared = partition_of(self._collection, image_id), trail_of(image_id)
            mark = _mark_of(write) + bytes([result.outcome])
            changes.append(Change(image_id, stored, values, last_marks.get(shared, last), mark))
            last_marks[shared] = mark
        if schema and (swaps := schema.swaps()) and not self._catalog.swap_if_exists(self._collection, *swaps):
            if not self._catalog.exists(self._collection):
                raise unknown_collection(self._collection.name)
            return writes
        made = self._store.write(self._collection, changes) if changes else []
        overtaken = {change.id for change, is_made in zip(changes, made, strict=True) if not is_made}
        return [write for write in writes if write.image.id in overtaken]

    def _effect(
        self, write: ImageWrite, stored: bytes, has_tombstone: bool, schema: Schema | None
    ) -> tuple[Outcome, Values]:
        old = self._images.parse(stored)
        if write.amends:
            return UpsertResult.UPDATED, self._amendment(old, write)
        if self._is_copying and (old.origin != Entry.COPY if stored else has_tombstone):
            return UpsertResult.UNCHANGED, {}
        was_copied = old.origin in (Entry.COPY, Entry.EDITED_COPY) and not self._is_copying
        if write.deletes:
            gone = dict.fromkeys(shelves_of(self._collection), b"") | {Shelf.TOMBSTONES: b"1" if was_copied else b""}
            return (UpsertResult.UPDATED, gone) if stored or self._is_copying else (UpsertResult.UNCHANGED, {})
        entry = Entry() if self._request.verbatim else self._images.parse(stored)
        values = self._put_picture(entry, write)
        if schema:
            self._put_metadata(entry.image, write, schema)
        entry.origin = Entry.COPY if self._is_copying else Entry.EDITED_COPY if was_copied else Entry.DIRECT
        written: Values = {Shelf.ENTRIES: entry.SerializeToString()}
        if values or entry.image != old.image:
            return UpsertResult.UPDATED if stored else UpsertResult.CREATED, values | written
        return UpsertResult.UNCHANGED, written if old.origin == Entry.COPY else {}  # It is the writer's own now.

    def _put_picture(self, entry: Entry, write: ImageWrite) -> Values:
        """If the write has a new one, or the original of one that was made from its preview."""
        image, stored = write.image, entry.image
        is_same_box, is_same = from_message(image.box) == from_message(stored.box), is_same_picture(image, stored)
        has_record = write.HasField("record") and (is_same_box or not write.keeps_box)
        if entry.revision and (not image.content_hash or (is_same and not (stored.from_preview and has_record))):
            return {}
        if not has_record:
            if not entry.revision:
                raise unknown_image(image.id)
            raise NotFoundError(f"{image.id!r} is stored with other content or another box", "UNKNOWN_IMAGE")
        kept = Image(metadata=stored.metadata)
        kept.picture_time.CopyFrom(stored.picture_time if is_same else image.picture_time)
        if not (is_same or image.HasField("picture_time")):
            kept.picture_time.GetCurrentTime()
        stored.CopyFrom(image)
        stored.ClearField("metadata")
        stored.MergeFrom(kept)
        return self._new_revision(entry, write) | {Shelf.PREVIEWS: write.preview}

    def _new_revision(self, entry: Entry, write: ImageWrite) -> Values:
        """No section of the last revision stays, even one that this write lacks."""
        entry.revision = secrets.randbits(64) | 1
        entry.codebook_version, entry.codes = self._codebooks.version, self._codes.get(write.image.id, b"")
        entry.layout = self._codebooks.layout if entry.codes else NO_CODES
        cleared = dict.fromkeys(map(section_shelf, stored_versions(self._collection)), b"")
        return cleared | self._images.shelved(entry.revision, write.record.sections)

    def _amendment(self, entry: Entry, write: ImageWrite) -> Values:
        """Sections are added under the same revision, unless the original replaces all that a preview gave."""
        if not (entry.revision and is_same_picture(write.image, entry.image)):
            raise unknown_image(write.image.id)
        names = stored_versions(self._collection)
        if entry.image.from_preview and not write.image.from_preview and names.keys() <= write.record.sections.keys():
            entry.image.from_preview, values = False, self._new_revision(entry, write)
        else:
            (stored,) = self._images.sections([write.image.id], names)
            added = {name: frame for name, frame in write.record.sections.items() if name not in stored.frames}
            entry.image.from_preview |= write.image.from_preview and bool(added)
            self._store.raise_format()
            values = self._images.shelved(entry.revision, added | (stored.frames if stored.is_bundled else {}))
        entry.origin = entry.origin or Entry.DIRECT
        return values | {Shelf.ENTRIES: entry.SerializeToString()}

    def _put_metadata(self, image: Image, write: ImageWrite, schema: Schema) -> None:
        changes = {name: image.metadata[name] for name in write.converted_fields if name in image.metadata}
        changes = (
            dict(write.image.metadata) if self._request.verbatim else schema.read({**changes, **write.image.metadata})
        )
        merge_metadata(image, changes, self._request.max_metadata_bytes)
        (schema.admit if self._request.verbatim else schema.learn)(changes)


def _mark_of(write: ImageWrite) -> bytes:
    """A mark on a trail is this, and a byte for the outcome."""
    return write.mark[: MARK_BYTES - 1]


def _earlier_outcome(write: ImageWrite, trail: bytes) -> Outcome:
    for end in range(MARK_BYTES, len(trail) + 1, MARK_BYTES):
        if trail[end - MARK_BYTES : end - 1] == _mark_of(write):
            return Outcome(trail[end - 1])
    return UpsertResult.OUTCOME_UNSPECIFIED
