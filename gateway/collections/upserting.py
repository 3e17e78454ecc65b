"""Stores images: validate, skip the unchanged, extract, write."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from intarsia.common.batches import image_batches
from intarsia.common.boxes import WHOLE, from_message
from intarsia.common.files import check_size, content_hash
from intarsia.common.identity import needs_extraction
from intarsia.common.pipeline import Workers
from intarsia.common.settings import Settings
from intarsia.errors import InvalidArgumentError
from intarsia.gateway.checks.validation import check_image
from intarsia.gateway.collections.fencing import mark_for, write_images
from intarsia.gateway.collections.switching import confirm_write
from intarsia.gateway.collections.upgrading import Upgrader
from intarsia.rpc.contracts import ExtractorService, IndexerService
from intarsia.rpc.telemetry import stage
from intarsia.search.features import stored_versions
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.extractor_pb2 import ExtractRequest, Source
from intarsia.v1.indexer_pb2 import ImageWrite


@dataclass
class _Job:
    image: api.ImageInput
    write: ImageWrite
    result: api.UpsertResult | None = None

    def fail(self, error: api.Error) -> None:
        self.result = api.UpsertResult(id=self.image.id, outcome=api.UpsertResult.FAILED, error=error)

    @property
    def has_file(self) -> bool:
        return bool(self.write.image.content_hash) and not self.image.content_hash


class Upserter:
    def __init__(
        self,
        settings: Settings,
        extractor: ExtractorService,
        indexer: IndexerService,
        upgrader: Upgrader,
        workers: Workers,
    ) -> None:
        self._settings = settings
        self._extractor = extractor
        self._indexer = indexer
        self._upgrader = upgrader
        self._workers = workers

    def one(self, collection: api.Collection, image: api.ImageInput) -> api.UpsertResult:
        return self._write(collection, self._prepare(collection, [self._job(image, 0)]))[0]

    def many(
        self, collection: api.Collection, groups: Iterable[Sequence[api.ImageInput]]
    ) -> Iterator[api.UpsertResult]:
        """Batches are extracted in parallel and written in order, so an id's last image is the one that stays."""
        places = itertools.count()
        batches = (
            [(image, next(places)) for image in batch] for images in groups for batch in image_batches(images) if batch
        )
        for jobs in self._workers.map(
            lambda batch: self._prepare(collection, [self._job(*each) for each in batch]), batches
        ):
            yield from self._write(collection, jobs)

    def update(self, collection: api.Collection, updates: Sequence[api.MetadataUpdate]) -> list[api.UpsertResult]:
        jobs = [self._job(api.ImageInput(id=each.id, metadata=each.metadata), at) for at, each in enumerate(updates)]
        for job in jobs:
            job.write.image.ClearField("content_hash")
        return self._write(collection, jobs)

    def _job(self, image: api.ImageInput, place: int) -> _Job:
        job, data = _Job(image, ImageWrite()), image.data
        try:
            check_image(image)
            check_size(len(data), self._settings.max_image_bytes)
        except InvalidArgumentError as error:
            job.fail(error.as_message())
        else:
            box = None if from_message(image.box) == WHOLE else image.box
            job.write.image.MergeFrom(api.Image(id=image.id, metadata=image.metadata, box=box))
            job.write.image.content_hash = image.content_hash or content_hash(data)
            job.write.keeps_box = not image.HasField("box")
            job.write.mark = mark_for(job.write, place)
        return job

    def _prepare(self, collection: api.Collection, jobs: list[_Job]) -> list[_Job]:
        """Settle each image's box, and extract those that the store does not hold so."""
        waiting = [job for job in jobs if not job.result]
        request = api.BatchGetImagesRequest(collection=collection.name, ids=[job.image.id for job in waiting])
        known = {image.id: image for image in self._indexer.batch_get_images(request).images}
        changed = []
        for job in waiting:
            image, stored = job.write.image, known.get(job.image.id, api.Image())
            if job.write.keeps_box:
                image.ClearField("box")
                if stored.HasField("box"):
                    image.box.CopyFrom(stored.box)
            if job.has_file and needs_extraction(stored, image.content_hash, image.box):
                changed.append(job)
        if changed:
            self._extract(collection, changed)
        return jobs

    def _extract(self, collection: api.Collection, jobs: list[_Job]) -> None:
        request = ExtractRequest(
            collection=collection,
            sources=[Source(query=api.Query(image=job.image.data, box=job.write.image.box)) for job in jobs],
            sections=stored_versions(collection),
            with_previews=True,
        )
        with stage("extract"):
            extractions = self._extractor.extract(request).extractions
        for job, extraction in zip(jobs, extractions, strict=True):
            if extraction.HasField("error"):
                job.fail(extraction.error)
            else:
                job.write.image.width, job.write.image.height = extraction.width, extraction.height
                job.write.record.CopyFrom(extraction.record)
                job.write.preview = extraction.preview

    def _write(self, collection: api.Collection, jobs: list[_Job]) -> list[api.UpsertResult]:
        limit = 1024 * self._settings.max_metadata_kib
        while firsts := {job.image.id: job for job in reversed(jobs) if not job.result}:
            turn = list(firsts.values())
            results = write_images(self._indexer, collection, [job.write for job in turn], limit)
            outdated = []
            for job, result in zip(turn, results, strict=True):
                if result.error.status == "NOT_FOUND" and job.has_file:  # What it was prepared by has changed since.
                    job.write.ClearField("record")
                    outdated.append(job)
                else:
                    job.result = result
            if outdated:
                self._prepare(collection, outdated)
        self._follow_upgrade(collection, [job for job in jobs if job.write.HasField("record")])
        confirm_write(self._indexer, collection)
        return [job.result for job in jobs if job.result]

    def _follow_upgrade(self, collection: api.Collection, jobs: list[_Job]) -> None:
        """One that began during this write may have passed these images already, and they lack what it adds."""
        current = self._indexer.find_collection(api.GetCollectionRequest(name=collection.name)) if jobs else collection
        if current.uid == collection.uid and stored_versions(current) != stored_versions(collection):
            files = {job.image.id: job.image.data for job in jobs}
            self._upgrader.from_originals(current, files, [job.write.image for job in jobs])
