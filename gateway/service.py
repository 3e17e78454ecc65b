"""The gateway service: the public API."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from intarsia.common.files import check_size
from intarsia.common.pipeline import Workers
from intarsia.common.settings import Settings
from intarsia.errors import InvalidArgumentError, error_from, unknown_image
from intarsia.gateway.checks.filters import resolve_filter
from intarsia.gateway.checks.validation import MAX_ITEMS, MAX_NAME_BYTES, check_range, check_text
from intarsia.gateway.collections.declaring import declare_fields
from intarsia.gateway.collections.deleting import delete_images
from intarsia.gateway.collections.fencing import edit_catalog, mark_for
from intarsia.gateway.collections.finding import Collections
from intarsia.gateway.collections.reindexing import Reindexer
from intarsia.gateway.collections.transfer import export_collection, import_collection
from intarsia.gateway.collections.upgrading import Upgrader
from intarsia.gateway.collections.upserting import Upserter
from intarsia.gateway.search.searching import Searcher
from intarsia.rpc.contracts import ExtractorService, IndexerService, MatcherService
from intarsia.search.registry import load_registry
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import CatalogEdit

_DEFAULT_PAGE_SIZE = 100
_MAX_SEARCHES = 1000


class Gateway:
    """Owns the services that it is given, and closes them."""

    def __init__(
        self, settings: Settings, extractor: ExtractorService, indexer: IndexerService, matcher: MatcherService
    ) -> None:
        self._settings = settings
        self._extractor = extractor
        self._indexer = indexer
        self._matcher = matcher
        self._registry = load_registry(settings)
        self._searcher = Searcher(settings, self._registry, extractor, indexer, matcher)
        self._collections = Collections(self._registry, extractor, indexer)
        # Shared by all streams, so that bulk work takes a bounded share of the machine.
        self._bulk = Workers(settings.workers)
        self._batches = Workers(settings.workers)
        self._upgrader = Upgrader(extractor, indexer, self._collections, self._bulk)
        self._upserter = Upserter(settings, extractor, indexer, self._upgrader, self._bulk)

    def create_collection(self, request: api.CreateCollectionRequest) -> api.Collection:
        return self._collections.create(request)

    def list_collections(self, request: api.ListCollectionsRequest) -> api.ListCollectionsResponse:
        return self._indexer.list_collections(request)

    def get_collection(self, request: api.GetCollectionRequest) -> api.Collection:
        return self._indexer.get_collection(request)

    def delete_collection(self, request: api.DeleteCollectionRequest) -> api.DeleteCollectionResponse:
        edit_catalog(self._indexer, CatalogEdit(mark=mark_for(request), delete=request))
        return api.DeleteCollectionResponse()

    def set_alias(self, request: api.SetAliasRequest) -> api.SetAliasResponse:
        check_text("the alias", request.alias, MAX_NAME_BYTES)
        return edit_catalog(self._indexer, CatalogEdit(mark=mark_for(request), alias=request)).alias

    def list_fields(self, request: api.ListFieldsRequest) -> api.ListFieldsResponse:
        return self._indexer.list_fields(self._collections.find(request.collection))

    def declare_fields(self, request: api.DeclareFieldsRequest) -> api.ListFieldsResponse:
        check_range("the number of fields", len(request.fields), 0, MAX_ITEMS)
        collection = self._collections.find(request.collection)
        declare_fields(self._indexer, collection, request)
        return self._indexer.list_fields(collection)

    def reindex(self, request: api.ReindexRequest) -> Iterator[api.ReindexProgress]:
        return Reindexer(self._extractor, self._indexer, self._collections, self._bulk).run(request)

    def upgrade_collection(self, request: api.UpgradeCollectionRequest) -> Iterator[api.UpgradeProgress]:
        return self._upgrader.finish(request)

    def upgrade_images(self, request: api.UpgradeImagesRequest) -> api.UpgradeImagesResponse:
        check_range("the number of images", len(request.images), 0, MAX_ITEMS)
        return self._upgrader.take_originals(request)

    def export_collection(self, request: api.ExportCollectionRequest) -> Iterator[api.ExportPiece]:
        return export_collection(self._indexer, self._collections.find(request.collection))

    def import_collection(self, requests: Iterable[api.ImportCollectionRequest]) -> api.Collection:
        return import_collection(self._indexer, self._collections, requests)

    def upsert_image(self, request: api.UpsertImageRequest) -> api.UpsertResult:
        result = self._upserter.one(self._collections.find(request.collection), request.image)
        if result.HasField("error"):
            raise error_from(result.error)
        return result

    def upsert_images(self, requests: Iterable[api.UpsertImagesRequest]) -> Iterator[api.UpsertResult]:
        stream = iter(requests)
        if (first := next(stream, None)) is not None:
            groups = (_images_of(request, first.collection) for request in itertools.chain([first], stream))
            yield from self._upserter.many(self._collections.find(first.collection), groups)

    def update_metadata(self, request: api.UpdateMetadataRequest) -> api.UpdateMetadataResponse:
        check_range("the number of updates", len(request.updates), 0, MAX_ITEMS)
        results = self._upserter.update(self._collections.find(request.collection), request.updates)
        return api.UpdateMetadataResponse(results=results)

    def get_image(self, request: api.GetImageRequest) -> api.Image:
        found = self.batch_get_images(api.BatchGetImagesRequest(collection=request.collection, ids=[request.id]))
        if not found.images:
            raise unknown_image(request.id)
        return found.images[0]

    def batch_get_images(self, request: api.BatchGetImagesRequest) -> api.BatchGetImagesResponse:
        check_range("the number of ids", len(request.ids), 0, MAX_ITEMS)
        return self._indexer.batch_get_images(request)

    def get_preview(self, request: api.GetImageRequest) -> api.Preview:
        return self._indexer.get_preview(request)

    def list_images(self, request: api.ListImagesRequest) -> api.ListImagesResponse:
        listing = api.ListImagesRequest(page_size=_DEFAULT_PAGE_SIZE)
        listing.MergeFrom(request)
        check_range("page_size", listing.page_size, 1, MAX_ITEMS)
        resolve_filter(listing.filter, self._settings)
        return self._indexer.list_images(listing)

    def count_images(self, request: api.CountImagesRequest) -> api.CountImagesResponse:
        resolve_filter(request.filter, self._settings)
        return self._indexer.count_images(request)

    def delete_images(self, request: api.DeleteImagesRequest) -> api.DeleteImagesResponse:
        check_range("the number of ids", len(request.ids), 0, MAX_ITEMS)
        if request.HasField("filter"):
            resolve_filter(request.filter, self._settings)
            if request.ids or not request.filter.WhichOneof("kind"):
                raise InvalidArgumentError("give either ids or a filter that is not empty", "BAD_FILTER")
        return delete_images(self._indexer, self._collections.find(request.collection), request)

    def list_modes(self, request: api.ListModesRequest) -> api.ListModesResponse:
        return api.ListModesResponse(modes=[mode.message() for mode in self._registry.modes])

    def search(self, request: api.SearchRequest) -> api.SearchResponse:
        return self._searcher.search(request)

    def batch_search(self, request: api.BatchSearchRequest) -> api.BatchSearchResponse:
        check_range("the number of searches", len(request.searches), 0, _MAX_SEARCHES)
        return api.BatchSearchResponse(responses=self._batches.map(self._searcher.attempt, request.searches))

    def find_duplicates(self, request: api.FindDuplicatesRequest) -> Iterator[api.DuplicateGroup]:
        return self._matcher.find_duplicates(self._collections.find(request.collection))

    def analyze_image(self, request: api.AnalyzeImageRequest) -> api.Analysis:
        check_size(len(request.image), self._settings.max_image_bytes)
        return self._extractor.analyze(request)

    def check(self) -> None:
        for service in self._indexer, self._extractor, self._matcher:
            service.check()

    def close(self) -> None:
        self._bulk.close()
        self._batches.close()
        for service in self._matcher, self._extractor, self._indexer:
            service.close()


def _images_of(request: api.UpsertImagesRequest, collection: str) -> Sequence[api.ImageInput]:
    if request.collection not in ("", collection):
        raise InvalidArgumentError(f"this stream writes to {collection!r}; open another for {request.collection!r}")
    return request.images
