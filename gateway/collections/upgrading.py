"""Adds sections to a collection while it serves.

They are first listed as pending, so that every write makes them. Then each image gets what it lacks, in a write of
its own, and only then do searches use them. What is left to do is read from the store, so any step can be repeated.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from intarsia.common.batches import BATCH_IMAGES
from intarsia.common.files import content_hash
from intarsia.common.identity import is_same_picture
from intarsia.common.pipeline import Workers, batched
from intarsia.errors import FailedPreconditionError, error_from, naming
from intarsia.gateway.collections.fencing import edit_catalog, write_images
from intarsia.gateway.collections.finding import Collections
from intarsia.records.formats import FORMAT_VERSION
from intarsia.rpc.contracts import ExtractorService, IndexerService
from intarsia.rpc.paging import all_images
from intarsia.search.features import models_of, set_models, stored_versions
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.extractor_pb2 import ExtractRequest, Source
from intarsia.v1.indexer_pb2 import CatalogEdit, Gap, ImageWrite

_BATCH = 8


class Upgrader(NamedTuple):
    extractor: ExtractorService
    indexer: IndexerService
    collections: Collections
    workers: Workers

    def finish(self, request: api.UpgradeCollectionRequest) -> Iterator[api.UpgradeProgress]:
        collection = self._begin(request.collection, request.model)
        total = self.indexer.count_images(api.CountImagesRequest(collection=collection.name)).count
        done = from_previews = 0
        for images in batched(
            all_images(self.indexer, api.ListImagesRequest(collection=collection.name)), BATCH_IMAGES
        ):
            gaps = [
                gap for gap in self._gaps(collection, [image.id for image in images]) if gap.sections or gap.is_bundled
            ]
            from_previews += sum(self.workers.map(partial(self._from_previews, collection), batched(gaps, _BATCH)))
            done += len(images)
            yield api.UpgradeProgress(done=done, total=max(done, total), from_previews=from_previews)
        if collection.pending_versions or collection.format_version != FORMAT_VERSION:
            collection.feature_versions.update(collection.pending_versions)
            collection.ClearField("pending_versions")
            collection.format_version = FORMAT_VERSION
            if self._store(collection).pending_versions:  # Another upgrade has asked for more meanwhile.
                yield from self.finish(request)

    def take_originals(self, request: api.UpgradeImagesRequest) -> api.UpgradeImagesResponse:
        collection = self._begin(request.collection, request.model)
        files = {image.id: image.data for image in request.images}
        gaps = [gap for gap in self._gaps(collection, list(files)) if gap.sections or gap.image.from_preview]
        given = [gap for gap in gaps if content_hash(files[gap.image.id]) == gap.image.content_hash]
        for _ in self.workers.map(
            partial(self.from_originals, collection, files), batched([gap.image for gap in given], _BATCH // 2)
        ):
            pass
        return api.UpgradeImagesResponse(wanted_ids=[gap.image.id for gap in gaps if gap not in given])

    def from_originals(self, collection: api.Collection, files: Mapping[str, bytes], images: list[api.Image]) -> None:
        """Fill the gaps of those images that are still stored so."""
        by_id = {image.id: image for image in images}
        gaps = [gap for gap in self._gaps(collection, list(by_id)) if is_same_picture(gap.image, by_id[gap.image.id])]
        is_rough = any(gap.image.from_preview for gap in gaps)
        names = set(stored_versions(collection)) if is_rough else {name for gap in gaps for name in gap.sections}
        writes = [ImageWrite(image=gap.image) for gap in gaps]
        for write in writes:
            write.image.from_preview = False
        add_sections(
            self.extractor,
            collection,
            writes,
            names,
            [api.Query(image=files[gap.image.id], box=gap.image.box) for gap in gaps],
        )
        self._write(collection, writes)

    def _from_previews(self, collection: api.Collection, gaps: list[Gap]) -> int:
        """Returns how many needed their previews. A bundle only has to be written again."""
        lacking = [gap.image.id for gap in gaps if gap.sections]
        if lacking and not collection.preview_size:
            raise FailedPreconditionError(
                f"collection {collection.name!r} keeps no previews, so the file of {lacking[0]!r} is needed; "
                "give `intarsia upgrade` the folders that hold the originals",
                "NO_PREVIEWS",
            )
        writes = list(
            self.indexer.read_whole(api.BatchGetImagesRequest(collection=collection.name, ids=lacking)).writes
        )
        add_from_previews(self.extractor, collection, writes, {name for gap in gaps for name in gap.sections})
        writes += [ImageWrite(image=gap.image) for gap in gaps if not gap.sections]
        self._write(collection, writes)
        return len(lacking)

    def _write(self, collection: api.Collection, writes: list[ImageWrite]) -> None:
        for write in writes:
            write.amends, write.preview = True, b""
            write.image.ClearField("metadata")
        for result in write_images(self.indexer, collection, writes):
            if result.error.status not in ("", "NOT_FOUND"):  # Whoever replaced it has made every section.
                raise error_from(result.error)

    def _begin(self, name: str, model_name: str) -> api.Collection:
        collection = self.indexer.find_collection(api.GetCollectionRequest(name=name))
        added = self.collections.resolve_models(model_name) if model_name else []
        while True:
            wanted, models = api.Collection.FromString(collection.SerializeToString()), models_of(collection)
            known = {model.identity for model in models}
            set_models(wanted, [*models, *(model for model in added if model.identity not in known)])
            stored, features = stored_versions(collection), self.collections.features(wanted)
            newer = {
                name: version for name, version in features.current_versions.items() if version > stored.get(name, 0)
            }
            if not newer:
                return collection
            wanted.pending_versions.update(newer)
            for section in newer:
                wanted.feature_versions.pop(section, None)
            collection = self._store(wanted)

    def _store(self, collection: api.Collection) -> api.Collection:
        collection.feature_epoch += 1
        return edit_catalog(self.indexer, CatalogEdit(upgrade=collection)).collection

    def _gaps(self, collection: api.Collection, ids: list[str]) -> Sequence[Gap]:
        return self.indexer.find_gaps(api.BatchGetImagesRequest(collection=collection.name, ids=ids)).gaps


def add_sections(
    extractor: ExtractorService,
    collection: api.Collection,
    writes: Sequence[ImageWrite],
    names: set[str],
    sources: list[api.Query],
) -> None:
    """Put the named sections, made from one source each, into the writes' records."""
    if not (writes and names):
        return
    request = ExtractRequest(
        collection=collection, sources=[Source(query=each) for each in sources], sections=sorted(names)
    )
    for write, extraction in zip(writes, extractor.extract(request).extractions, strict=True):
        if extraction.HasField("error"):
            with naming(write.image.id):
                raise error_from(extraction.error)
        write.record.MergeFrom(extraction.record)


def add_from_previews(
    extractor: ExtractorService, collection: api.Collection, writes: Sequence[ImageWrite], names: set[str]
) -> None:
    add_sections(extractor, collection, writes, names, [api.Query(image=write.preview) for write in writes])
    for write in writes:
        write.image.from_preview = True
