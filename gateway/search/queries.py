"""Gets the record of a query: from the store if it has it, and otherwise from the extractor."""

from collections.abc import Sequence
from typing import NamedTuple

from intarsia.errors import FailedPreconditionError, InvalidArgumentError, error_from, unknown_image
from intarsia.records.section import Section
from intarsia.rpc.contracts import ExtractorService, IndexerService
from intarsia.search.features import Features
from intarsia.search.mode import Mode
from intarsia.search.registry import Registry
from intarsia.sections.regions import REGIONS
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.extractor_pb2 import Extraction, ExtractRequest, Source
from intarsia.v1.indexer_pb2 import FetchRecordsRequest
from intarsia.v1.records_pb2 import Records


class QueryReader(NamedTuple):
    """Reads queries for one search of `collection`."""

    extractor: ExtractorService
    indexer: IndexerService
    registry: Registry
    collection: api.Collection
    mode: Mode
    sections: Sequence[Section]

    def read(self, query: api.Query) -> Extraction:
        if not query.HasField("id"):
            return self._extract(Source(query=query))
        home = self.collection
        if query.collection:
            home = self.indexer.find_collection(api.GetCollectionRequest(name=query.collection))
        is_alike = home is self.collection or all(map(Features(self.registry, home).has_alike, self.sections))
        if query.HasField("box") or query.object_ids or not is_alike:
            return self._extract(self._from_preview(home, query))
        return Extraction(record=self._stored(home, query.id, self._names))

    @property
    def _names(self) -> list[str]:
        return [section.name for section in self.sections]

    def _stored(self, home: api.Collection, image_id: str, sections: list[str]) -> Records:
        request = FetchRecordsRequest(collection=home, ids=[image_id], sections=sections)
        records = self.indexer.fetch_records(request).records
        if not records.count:
            raise unknown_image(image_id)
        return records

    def _from_preview(self, home: api.Collection, query: api.Query) -> Source:
        if not home.preview_size:
            raise FailedPreconditionError(
                f"collection {home.name!r} keeps no previews to take this query from; send the image itself",
                "NO_PREVIEWS",
            )
        source, request = Source(query=query), api.GetImageRequest(collection=home.name, id=query.id)
        source.query.image = self.indexer.get_preview(request).data
        if query.object_ids:
            if self.sections[0] is not REGIONS:
                raise InvalidArgumentError("in this mode, only an image can be narrowed to objects", "BAD_QUERY")
            source.stored.CopyFrom(self._stored(home, query.id, [REGIONS.name]))
        return source

    def _extract(self, source: Source) -> Extraction:
        request = ExtractRequest(
            collection=self.collection, sources=[source], sections=self._names, mode=self.mode.name
        )
        (extraction,) = self.extractor.extract(request).extractions
        if extraction.HasField("error"):
            raise error_from(extraction.error)
        return extraction
