"""Reads the images of one collection."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from intarsia.common.arrays import Rows
from intarsia.errors import ResourceExhaustedError
from intarsia.indexer.candidates.codebooks import Codebooks
from intarsia.indexer.store.base import Change, Shelf, Store, section_shelf
from intarsia.models.model import NO_MODEL
from intarsia.records.packing import unpack
from intarsia.search.features import stored_versions
from intarsia.search.views import View
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import FetchRecordsResponse, Gap, ImageWrite
from intarsia.v1.records_pb2 import Entry, Records, StoredRecord

_HEAD = struct.Struct("<QH")
"""Before a stored section: its picture's revision, and its own version."""


class Sections(NamedTuple):
    revision: int
    """0 if there are none."""
    frames: dict[str, bytes]
    is_bundled: bool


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

    def sections(self, ids: Sequence[str], names: Iterable[str]) -> list[Sections]:
        """Those of the named sections that each image has, all from one and the same picture."""
        versions, names = stored_versions(self.collection), list(names)
        # An upgrade moves a bundle's sections to their shelves, so the bundle is read first.
        bundled = [Shelf.BUNDLES] if self.collection.format_version == 1 else []
        columns = self._store.read_shelves(self.collection, [*bundled, *map(section_shelf, names)], ids)
        found = []
        for image_id, values in zip(ids, zip(*columns, strict=True), strict=True):
            frames, revisions = {}, set()
            if bundled and values[0]:
                bundle = StoredRecord.FromString(values[0])
                frames = {
                    name: bundle.sections[name] for name in names if name in bundle.sections and versions[name] == 1
                }
                revisions.add(bundle.revision)
            for name, value in zip(names, values[len(bundled) :], strict=True):
                if value:
                    revision, version = _HEAD.unpack_from(value)
                    revisions.add(revision)
                    if version == versions.get(name):
                        frames[name] = value[_HEAD.size :]
            if len(revisions) > 1:  # Replaced between two of the reads.
                found += self.sections([image_id], names)
            else:
                found.append(Sections(max(revisions, default=0), frames, is_bundled=bool(bundled and values[0])))
        return found

    def records(self, ids: Sequence[str], names: Iterable[str]) -> FetchRecordsResponse:
        """An image that lacks one of the sections counts as absent."""
        names = list(names)
        found = self.sections(ids, names)
        revisions = [each.revision if len(each.frames) == len(names) else 0 for each in found]
        present = [each.frames for each, revision in zip(found, revisions, strict=True) if revision]
        frames = {name: b"".join([record[name] for record in present]) for name in names}
        return FetchRecordsResponse(
            revisions=np.array(revisions, "<u8").tobytes(), records=Records(count=len(present), sections=frames)
        )

    def entries(self, stored: Mapping[str, bytes], codebooks: Codebooks) -> dict[str, Entry]:
        """Parse stored entries, and give each the codes of these codebooks. Only those that it lacks are made."""
        entries = {image_id: self.parse(entry) for image_id, entry in stored.items() if entry}
        by_layout = defaultdict(list)
        for image_id, entry in entries.items():
            if (layout := codebooks.layout_of(entry)) != codebooks.layout:
                by_layout[layout].append(image_id)
        for layout, ids in by_layout.items():
            codes, lacking = codebooks.reused(layout, [entries[image_id].codes for image_id in ids])
            revisions = self._make_codes(ids, codes, lacking, codebooks) if lacking else [0] * len(ids)
            renewed = []
            for image_id, row, revision in zip(ids, codes, revisions, strict=True):
                entry = entries[image_id]
                is_progress = entry.codebook_version <= codebooks.version and revision == entry.revision
                entry.codebook_version, entry.layout, entry.codes = codebooks.version, codebooks.layout, row.tobytes()
                if is_progress:
                    renewed.append(Change(image_id, stored[image_id], {Shelf.ENTRIES: entry.SerializeToString()}))
            if renewed:
                with suppress(ResourceExhaustedError):  # Storing them only spares the next reader this work.
                    self._store.raise_format()
                    self._store.write(self.collection, renewed, logged=False)
        return entries

    def whole(self, ids: Sequence[str]) -> list[ImageWrite]:
        """All that is stored of those that exist, each from one and the same picture."""
        while True:
            # The preview is read in between, so equal revisions on both sides vouch for it.
            entries, previews = self._store.read_shelves(self.collection, [Shelf.ENTRIES, Shelf.PREVIEWS], ids)
            found = list(
                zip(
                    map(self.parse, entries),
                    previews,
                    self.sections(ids, stored_versions(self.collection)),
                    strict=True,
                )
            )
            if all(entry.revision == record.revision for entry, _, record in found):
                return [
                    ImageWrite(image=entry.image, record=Records(count=1, sections=record.frames), preview=preview)
                    for entry, preview, record in found
                    if entry.revision
                ]

    def gaps(self, ids: Sequence[str]) -> list[Gap]:
        names = stored_versions(self.collection)
        return [
            Gap(image=self.parse(entry).image, sections=names.keys() - found.frames.keys(), is_bundled=found.is_bundled)
            for entry, found in zip(self.read(Shelf.ENTRIES, ids), self.sections(ids, names), strict=True)
            if entry
        ]

    def shelved(self, revision: int, frames: Mapping[str, bytes]) -> dict[str, bytes]:
        """What stores these sections of one picture. A bundle, if there is one, goes."""
        versions = stored_versions(self.collection)
        values = {section_shelf(name): _HEAD.pack(revision, versions[name]) + frame for name, frame in frames.items()}
        return values | {Shelf.BUNDLES: b""}

    def _make_codes(self, ids: list[str], codes: Rows, views: list[View], codebooks: Codebooks) -> list[int]:
        """In place. Returns the revision that each was made from, or 0 where it could not be."""
        sections = list(dict.fromkeys(section for view in views for section in view.sections))
        fetched = self.records(ids, [section.name for section in sections])
        revisions = np.frombuffer(fetched.revisions, "<u8")
        made = codes[revisions > 0]
        codebooks.encode(unpack(fetched.records, sections), views, made)
        codes[revisions > 0] = made
        return list(revisions.tolist())
