"""Finds and creates collections."""

from contextlib import suppress

from intarsia.contracts import ExtractorService, IndexerService
from intarsia.errors import AlreadyExistsError, NotFoundError, name_taken
from intarsia.gateway.fencing import earlier_answer, edit_catalog, mark_for
from intarsia.gateway.validation import MAX_NAME_BYTES, check_range, check_text
from intarsia.records.features import current_versions
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import CatalogEdit

_MAX_PREVIEW_SIZE = 256
_DEFAULT_PARTITIONS, _MAX_PARTITIONS = 8, 4096


class Collections:
    def __init__(self, extractor: ExtractorService, indexer: IndexerService) -> None:
        self._extractor = extractor
        self._indexer = indexer

    def find(self, name: str) -> api.Collection:
        """Its `aliases` hold only the one that it was found by, if any."""
        collection = self._indexer.find_collection(api.GetCollectionRequest(name=name))
        if collection.name != name:
            collection.aliases.append(name)
        return collection

    def create(self, request: api.CreateCollectionRequest) -> api.Collection:
        collection = api.Collection(
            name=request.name,
            model=request.model,
            preview_size=request.preview_size if request.HasField("preview_size") else _MAX_PREVIEW_SIZE,
            partitions=request.partitions or _DEFAULT_PARTITIONS,
        )
        mark = mark_for(request)
        try:
            self.check_new(collection)
        except AlreadyExistsError:
            if answer := earlier_answer(self._indexer, mark):
                return answer.collection
            raise
        return edit_catalog(self._indexer, CatalogEdit(mark=mark, create=self.with_features(collection))).collection

    def check_new(self, collection: api.Collection) -> None:
        """Refuse bad settings or a taken name before any model is fetched."""
        check_text("the name", collection.name, MAX_NAME_BYTES)
        check_range("preview_size", collection.preview_size, 0, _MAX_PREVIEW_SIZE)
        check_range("partitions", collection.partitions, 1, _MAX_PARTITIONS)
        with suppress(NotFoundError):
            self.find(collection.name)
            raise name_taken(collection.name)

    def with_features(self, collection: api.Collection) -> api.Collection:
        """A new collection with its model's identity and today's feature versions."""
        resolved = self._extractor.resolve_model(collection)
        resolved.feature_versions.update(current_versions(resolved.model))
        return resolved
