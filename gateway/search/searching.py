"""One search: the query's record, then candidates, then their ranking."""

from typing import Any

from intarsia.common.boxes import place_within
from intarsia.common.settings import Settings
from intarsia.errors import IntarsiaError, InvalidArgumentError
from intarsia.gateway.checks.filters import resolve_filter
from intarsia.gateway.checks.validation import MAX_ITEMS, check_query, check_range
from intarsia.gateway.search.queries import QueryReader
from intarsia.records.packing import join
from intarsia.rpc.contracts import ExtractorService, IndexerService, MatcherService
from intarsia.rpc.telemetry import stage
from intarsia.search.mode import TEXT, Mode
from intarsia.search.registry import Registry
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.matcher_pb2 import RankRequest

_DEFAULT_TOP_K = 10
_MAX_EXAMPLES = 50
_DEFAULT_MAX_EXPLAINED = 100
_MAX_BUDGET = 100_000


class Searcher:
    def __init__(
        self,
        settings: Settings,
        registry: Registry,
        extractor: ExtractorService,
        indexer: IndexerService,
        matcher: MatcherService,
    ) -> None:
        self._settings = settings
        self._registry = registry
        self._extractor = extractor
        self._indexer = indexer
        self._matcher = matcher

    def search(self, request: api.SearchRequest) -> api.SearchResponse:
        mode = self._checked_mode(request)
        search = _with_defaults(request)
        resolve_filter(search.filter, self._settings)

        with stage("query"):
            collection = self._indexer.find_collection(api.GetCollectionRequest(name=request.collection))
            reader = QueryReader(self._extractor, self._indexer, self._registry, collection, mode)
            reader, query = reader.read_main(request.query)
            search.mode, search.mode_name = api.MODE_UNSPECIFIED, reader.mode.name
            asked: dict[str, Any] = {"collection": collection, "search": search, "query": query.record}
            for side in "liked", "disliked":
                asked[side] = join([reader.read(example) for example in getattr(request, side)])
        ranked = self._matcher.rank(RankRequest(**asked))
        response = ranked.page
        response.mode_name = search.mode_name
        if ranked.have_details:
            with stage("describe"):
                self._add_details(collection, response)
        if query.HasField("box"):
            for found in response.query_objects:
                place_within(found.box, query.box)
        return response

    def attempt(self, request: api.SearchRequest) -> api.SearchResponse:
        try:
            return self.search(request)
        except IntarsiaError as error:
            return api.SearchResponse(error=error.as_message())

    def _checked_mode(self, request: api.SearchRequest) -> Mode:
        queries = request.query, *request.liked, *request.disliked
        for query in queries:
            check_query(query, self._settings)
        mode = self._registry.mode_of(request, _kind_of(request.query))
        for query in queries:
            if query.text and not request.query.text:
                raise InvalidArgumentError("an example can have words only if the query has", "BAD_QUERY")
            taken = mode.queries if query is request.query else mode.queries + mode.examples
            if (kind := _kind_of(query)) not in taken:
                what = "text alone" if kind == TEXT else kind
                raise InvalidArgumentError(
                    f"the mode {mode.name} takes no {what}, only: {', '.join(taken)}", "BAD_QUERY"
                )
        return mode

    def _add_details(self, collection: api.Collection, response: api.SearchResponse) -> None:
        results = {result.id: result for result in response.results}
        for image in self._indexer.batch_get_images(
            api.BatchGetImagesRequest(collection=collection.name, ids=results)
        ).images:
            result = results[image.id]
            result.metadata.MergeFrom(image.metadata)
            if image.HasField("box"):
                result.indexed_box.CopyFrom(image.box)
                if result.HasField("box"):
                    place_within(result.box, image.box)
                for pair in result.explanation.pairs:
                    place_within(pair.image_object.box, image.box)


def _kind_of(query: api.Query) -> str:
    return query.WhichOneof("source") or TEXT


def _with_defaults(request: api.SearchRequest) -> api.SearchRequest:
    """The checked request, without its images."""
    search = api.SearchRequest(top_k=_DEFAULT_TOP_K, max_explained=_DEFAULT_MAX_EXPLAINED)
    search.MergeFrom(request)
    for images in "query", "liked", "disliked":
        search.ClearField(images)
    search.query.MergeFrom(api.Query(object_ids=request.query.object_ids, text=request.query.text))
    check_range("the number of liked examples", len(request.liked), 0, _MAX_EXAMPLES)
    check_range("the number of disliked examples", len(request.disliked), 0, _MAX_EXAMPLES)
    check_range("top_k", search.top_k, 1, MAX_ITEMS)
    check_range("max_explained", search.max_explained, 0, MAX_ITEMS)
    check_range("candidate_budget", search.candidate_budget, 0, _MAX_BUDGET)
    check_range("score_threshold", search.score_threshold, 0, 1)
    return search
