"""Gets the record of a query: from the store if it has it, and otherwise from the extractor."""

from collections.abc import Sequence
from typing import NamedTuple

from intarsia.errors import FailedPreconditionError, InvalidArgumentError, error_from, unknown_image
from intarsia.records.packing import pack, unpack
from intarsia.records.section import Section
from intarsia.rpc.contracts import ExtractorService, IndexerService
from intarsia.search.features import Features
from intarsia.search.mode import Mode
from intarsia.search.registry import Registry
from intarsia.search.with_words import with_words
from intarsia.sections.regions import REGIONS
from intarsia.sections.words import stored_of
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.extractor_pb2 import Extraction, ExtractRequest, ReadTextRequest, Source
from intarsia.v1.indexer_pb2 import FetchRecordsRequest
from intarsia.v1.records_pb2 import Records


class QueryReader(NamedTuple):
    """Reads queries for one search of `collection`."""

    extractor: ExtractorService
    indexer: IndexerService
    registry: Registry
    collection: api.Collection
    mode: Mode
    sections: Sequence[Section] = ()

    def read_main(self, query: api.Query) -> tuple["QueryReader", Extraction]:
        """Another mode may take the query over. The reader that comes back has the mode, and reads the examples."""
        features = Features(self.registry, self.collection)
        reader = self._replace(sections=features.of_query(self.mode))
        rivals = {
            mode.takes_over: mode
            for mode in filter(features.can_answer, self.registry.modes)
            if mode.takes_over and mode.takes_over.mode == self.mode.name
        }
        telling = [takeover.section for takeover in rivals]
        extraction = reader._replace(sections=(*reader.sections, *telling))._picture(query)
        for takeover, rival in rivals.items():
            if takeover.applies(unpack(extraction.record, telling)[takeover.section]):
                return self._replace(mode=with_words(rival) if query.text else rival).read_main(query)
        return reader, reader._completed(extraction, query)

    def read(self, query: api.Query) -> Records:
        return self._completed(self._picture(query), query).record

    def _completed(self, extraction: Extraction, query: api.Query) -> Extraction:
        """With its words. The sections that a query says nothing of are blank."""
        record = extraction.record
        if query.text:
            record.MergeFrom(self.extractor.read_text(ReadTextRequest(collection=self.collection, text=query.text)))
        record.MergeFrom(pack({each: each.blank() for each in self.sections if each.name not in record.sections}))
        return extraction

    def _picture(self, query: api.Query) -> Extraction:
        if not query.WhichOneof("source"):
            return Extraction()
        if not query.HasField("id"):
            return self._extract(Source(query=query))
        home = self.collection
        if query.collection:
            home = self.indexer.find_collection(api.GetCollectionRequest(name=query.collection))
        is_alike = home is self.collection or all(
            map(Features(self.registry, home).has_alike, stored_of(self.sections))
        )
        if query.HasField("box") or query.object_ids or not is_alike:
            return self._extract(self._from_preview(home, query))
        return Extraction(record=self._stored(home, query.id, self._names(query)))

    def _names(self, query: api.Query) -> list[str]:
        return [each.name for each in stored_of(self.sections) if not (query.text and self.mode.words_replace(each))]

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
            collection=self.collection, sources=[source], sections=self._names(source.query), mode=self.mode.name
        )
        (extraction,) = self.extractor.extract(request).extractions
        if extraction.HasField("error"):
            raise error_from(extraction.error)
        return extraction
