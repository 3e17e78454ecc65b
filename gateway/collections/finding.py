"""Finds and creates collections."""

from collections.abc import Sequence
from contextlib import suppress

from intarsia.errors import AlreadyExistsError, NotFoundError, name_taken
from intarsia.gateway.checks.validation import MAX_NAME_BYTES, check_range, check_text
from intarsia.gateway.collections.fencing import earlier_answer, edit_catalog, mark_for
from intarsia.rpc.contracts import ExtractorService, IndexerService
from intarsia.search.features import Features, set_models
from intarsia.search.registry import Registry
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import CatalogEdit

_MAX_PREVIEW_SIZE = 256
_DEFAULT_PARTITIONS, _MAX_PARTITIONS = 8, 4096


class Collections:
    def __init__(self, registry: Registry, extractor: ExtractorService, indexer: IndexerService) -> None:
        self._registry = registry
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
        self.give_features(collection, self.resolve_models(request.model))
        return edit_catalog(self._indexer, CatalogEdit(mark=mark, create=collection)).collection

    def check_new(self, collection: api.Collection) -> None:
        """Refuse bad settings or a taken name before any model is fetched."""
        check_text("the name", collection.name, MAX_NAME_BYTES)
        check_range("preview_size", collection.preview_size, 0, _MAX_PREVIEW_SIZE)
        check_range("partitions", collection.partitions, 1, _MAX_PARTITIONS)
        with suppress(NotFoundError):
            self.find(collection.name)
            raise name_taken(collection.name)

    def features(self, collection: api.Collection) -> Features:
        return Features(self._registry, collection)

    def resolve_models(self, name: str) -> list[api.Model]:
        """The model, and its companions."""
        first = self._extractor.resolve_model(api.Model(name=name))
        companions = self._registry.companions_of(first.name)
        for companion in companions:
            self._extractor.resolve_model(companion)  # It must be there to be had.
        return [first, *companions]

    def give_features(self, collection: api.Collection, models: Sequence[api.Model]) -> None:
        """Give a new collection its models, and every section that this program makes."""
        set_models(collection, models)
        collection.feature_versions.update(self.features(collection).current_versions)
