"""Copies a collection into one with other features, while it is being written to."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from intarsia.common.pipeline import Workers, batched
from intarsia.errors import FailedPreconditionError, NotFoundError
from intarsia.gateway.checks.validation import MAX_NAME_BYTES, check_text
from intarsia.gateway.collections.declaring import store_fields
from intarsia.gateway.collections.fencing import edit_catalog, write_fenced
from intarsia.gateway.collections.finding import Collections
from intarsia.gateway.collections.switching import end_switch, switching
from intarsia.gateway.collections.upgrading import add_from_previews
from intarsia.records.section import Section
from intarsia.rpc.contracts import ExtractorService, IndexerService
from intarsia.rpc.paging import all_images
from intarsia.search.features import models_of, stored_versions
from intarsia.sections.learned import Learned
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import CatalogEdit, ImageWrite, WriteRequest

_BATCH = 16
_OPEN_PASSES = 2


class Reindexer(NamedTuple):
    extractor: ExtractorService
    indexer: IndexerService
    collections: Collections
    workers: Workers

    def run(self, request: api.ReindexRequest) -> Iterator[api.ReindexProgress]:
        """Each pass copies what differs. During the last, writes through the alias are turned away."""
        check_text("the alias", request.alias or "-", MAX_NAME_BYTES)
        source = self.collections.find(request.source)
        if request.alias and self._has_switched(source, request):
            end_switch(self.indexer, request.alias)
            return
        copying = _Copying(self, source, self._target(source, request))
        for _ in range(_OPEN_PASSES):
            yield from copying.run_pass(copying.fingerprints(copying.target))
        copied = copying.fingerprints(copying.target)
        if not request.alias:
            yield from copying.run_pass(copied)
            return
        with switching(self.indexer, request.alias, source.name, copying.target.name):
            reports = list(copying.run_pass(copied))  # A slow caller must not hold writers up.
        yield from reports

    def _has_switched(self, source: api.Collection, request: api.ReindexRequest) -> bool:
        """Whether an earlier call did all this but for its answer. The source may be named by the alias itself."""
        try:
            live = self.collections.find(request.alias)
        except NotFoundError:
            return False
        is_copy = live.source_uid == source.uid or (request.source == request.alias and bool(live.source_uid))
        return is_copy and live.name == request.target and request.model in ("", live.model)

    def _target(self, source: api.Collection, request: api.ReindexRequest) -> api.Collection:
        wanted = api.Collection(
            name=request.target, preview_size=source.preview_size, partitions=source.partitions, source_uid=source.uid
        )
        models = self.collections.resolve_models(request.model) if request.model else models_of(source)
        # These keep the form of their vectors.
        same = {model.identity: model for model in models_of(source) if not model.photos_only}
        self.collections.give_features(wanted, [same.get(model.identity, model) for model in models])
        if not source.preview_size:
            for section in self.new_sections(source, wanted):
                if isinstance(section, Learned):
                    raise FailedPreconditionError(
                        f"collection {source.name!r} keeps no previews to extract from", "NO_PREVIEWS"
                    )
                del wanted.feature_versions[section.name]
        try:
            target = self.indexer.get_collection(api.GetCollectionRequest(name=request.target))
        except NotFoundError:
            self.collections.check_new(wanted)
            return edit_catalog(self.indexer, CatalogEdit(create=wanted)).collection
        # With an alias it is in use, and its readers would see it follow a source that has been left behind.
        if (
            target.source_uid != source.uid
            or target.aliases
            or [model.identity for model in models_of(target)] != [model.identity for model in models_of(wanted)]
        ):
            raise FailedPreconditionError(
                f"{request.target!r} exists, and is not an unused copy of {source.name!r} with this model", "BAD_TARGET"
            )
        return target

    def new_sections(self, source: api.Collection, target: api.Collection) -> list[Section]:
        """The others are copied as they are: they came from the original, which is better than its preview."""
        has_alike = self.collections.features(source).has_alike
        return [
            section
            for section in self.collections.features(target).named(stored_versions(target))
            if not has_alike(section)
        ]


class _Copying:
    """The indexer passes over every image that someone else has written to the target, or deleted from it."""

    def __init__(self, reindexer: Reindexer, source: api.Collection, target: api.Collection) -> None:
        self._extractor, self._indexer, _, self._workers = reindexer
        self._source, self.target = source, target
        self._copied_sections = set(stored_versions(target)) - {
            each.name for each in reindexer.new_sections(source, target)
        }
        self._progress = api.ReindexProgress()
        self._kept: set[str] = set()

    def run_pass(self, copied: dict[str, bytes]) -> Iterator[api.ReindexProgress]:
        current, progress = self.fingerprints(self._source), self._progress
        self._copy_fields()
        ids = sorted((current.keys() | copied.keys()) - self._kept)
        changed = [image_id for image_id in ids if copied.get(image_id) != current.get(image_id)]
        progress.total += len(changed)
        for results in self._workers.map(self._copy, batched(changed, _BATCH)):
            kept = {result.id for result in results if result.outcome == result.UNCHANGED}
            self._kept |= kept
            progress.total -= len(kept)
            progress.copied += len(results) - len(kept)
            yield api.ReindexProgress(copied=progress.copied, total=progress.total, kept=len(self._kept))

    def fingerprints(self, collection: api.Collection) -> dict[str, bytes]:
        found = {}
        for image in all_images(self._indexer, api.ListImagesRequest(collection=collection.name)):
            image.from_preview = False
            found[image.id] = hashlib.sha256(image.SerializeToString(deterministic=True)).digest()[:16]
        return found

    def _copy_fields(self) -> None:
        known = {field.name for field in self._indexer.list_fields(self.target).fields}
        fields = self._indexer.list_fields(self._source).fields
        store_fields(self._indexer, self.target, [field for field in fields if field.name not in known])

    def _copy(self, ids: list[str]) -> list[api.UpsertResult]:
        return write_fenced(self._indexer, self.target, ids, self._writes)

    def _writes(self, ids: list[str]) -> WriteRequest:
        """An image that the source no longer has is deleted."""
        writes = self._indexer.read_whole(api.BatchGetImagesRequest(collection=self._source.name, ids=ids)).writes
        for write in writes:
            for name in write.record.sections.keys() - self._copied_sections:
                del write.record.sections[name]
        wanted = stored_versions(self.target).keys()
        if lacking := [write for write in writes if wanted - write.record.sections.keys()]:
            names = {name for write in lacking for name in wanted - write.record.sections.keys()}
            add_from_previews(self._extractor, self.target, lacking, names)
        found = {write.image.id: write for write in writes}
        ordered = (found.get(each) or ImageWrite(image=api.Image(id=each), deletes=True) for each in ids)
        return WriteRequest(writes=ordered, verbatim=True)
