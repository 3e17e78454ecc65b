"""The matcher service."""

from collections.abc import Iterator

import numpy as np

from intarsia.common.arrays import Integers
from intarsia.common.settings import MIB, Settings
from intarsia.compare.terms import Terms
from intarsia.errors import InvalidArgumentError
from intarsia.matcher.cache import RecordCache
from intarsia.matcher.pool import Pool
from intarsia.matcher.replies import write_explanations
from intarsia.matcher.rounds import Rounds
from intarsia.matcher.scoring import Scorer
from intarsia.records.packing import unpack
from intarsia.records.section import Section
from intarsia.rpc.contracts import IndexerService
from intarsia.search.features import Features
from intarsia.search.ranking import Asked, Ranking
from intarsia.search.registry import load_registry
from intarsia.sections.regions import REGIONS
from intarsia.sections.words import stored_of
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import FetchRecordsRequest, FetchRecordsResponse
from intarsia.v1.matcher_pb2 import RankRequest, RankResponse


class Matcher:
    def __init__(self, settings: Settings, indexer: IndexerService) -> None:
        self._indexer = indexer
        self._registry = load_registry(settings)
        self._cache_bytes = settings.matcher_cache_mib * MIB
        self._caches: dict[tuple[Section, ...], RecordCache] = {}

    def rank(self, request: RankRequest) -> RankResponse:
        search = request.search
        mode = self._registry.mode_of(search)
        sections = Features(self._registry, request.collection).of_query(mode)
        if request.query.count != 1:
            raise InvalidArgumentError("the query is malformed", "MALFORMED_RECORD")
        query = unpack(request.query, sections)
        weights = mode.used_weights(search, query)
        pool = self._pool(request, stored_of(sections))
        ranking = mode.scorer(Asked(search, query, Terms.of_message(weights)))
        ranking.check_query()

        rounds = Rounds(self._indexer, request, mode, pool, Scorer(ranking, request))
        results, token = rounds.page()
        response = RankResponse(have_details=rounds.candidates.have_details)
        page = response.page
        page.query_objects.extend(ranking.query_objects().messages())
        page.weights.CopyFrom(weights)
        page.exhaustive = rounds.candidates.exhaustive and not rounds.candidates.skipped_groups
        page.next_page_token = token
        for place, score in results:
            page.results.add(id=pool.ids[place], score=score)
        _explain(page, ranking, pool, np.array([place for place, _ in results[: search.max_explained]], np.intp))
        return response

    def find_duplicates(self, request: api.Collection) -> Iterator[api.DuplicateGroup]:
        from intarsia.matcher.duplicates.grouping import find_duplicates  # Searches need not wait for FAISS to load.

        Features(self._registry, request).named([REGIONS.name])
        return find_duplicates(self._indexer, request)

    def check(self) -> None:
        self._indexer.check()

    def close(self) -> None:
        pass

    def _pool(self, request: RankRequest, sections: tuple[Section, ...]) -> Pool:
        def fetch(ids: list[str]) -> FetchRecordsResponse:
            names = [section.name for section in sections]
            return self._indexer.fetch_records(
                FetchRecordsRequest(collection=request.collection, ids=ids, sections=names)
            )

        if sections not in self._caches:
            self._caches[sections] = RecordCache(sections, self._cache_bytes)
        return Pool(self._caches[sections], fetch)


def _explain(response: api.SearchResponse, ranking: Ranking, pool: Pool, places: Integers) -> None:
    stored, exists = pool.records(places)
    if exists.any():
        results = [response.results[number] for number in np.flatnonzero(exists).tolist()]
        write_explanations(results, ranking.explain(stored), ranking.objects(stored))
