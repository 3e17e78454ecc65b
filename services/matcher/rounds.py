"""The order of a search's results, which is the same however it is cut into pages.

A round ranks a pool of candidates and gives out the best quarter of it, less what has been given out before. The rest
compete again in the next round's larger pool. A page token lists what has been given out, so nothing comes twice, and
since the last round holds every image, nothing is skipped, whatever is written meanwhile.
"""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from intarsia.common.arrays import Floats, Integers
from intarsia.errors import InvalidArgumentError
from intarsia.matcher.pool import Pool
from intarsia.matcher.scoring import Scorer
from intarsia.rpc.call import check_deadline
from intarsia.rpc.contracts import IndexerService
from intarsia.rpc.paging import KEY_BYTES, from_token, result_key, to_token
from intarsia.rpc.telemetry import stage
from intarsia.search.mode import Mode
from intarsia.v1.indexer_pb2 import SelectCandidatesRequest
from intarsia.v1.matcher_pb2 import RankRequest
from intarsia.v1.records_pb2 import Candidates, SearchCursor

# Raising it makes later rounds larger, and each give out a smaller part of its pool.
_GROWTH = 4
_LAST_GROWING_ROUND = 20
_LEAST_GIVEN_OUT = 30  # A usual page takes one round.
# Groups that have been given out leave the pool, so it need only grow with their number.
_CANDIDATES_PER_GROUP = 16
# A score that ends the widening of a mode that widens. Raising it is slower and misses less.
_SURE = 0.8


class Result(NamedTuple):
    place: int
    """In the pool."""
    score: float


class Rounds:
    """For one page."""

    def __init__(self, indexer: IndexerService, request: RankRequest, mode: Mode, pool: Pool, scorer: Scorer) -> None:
        self._indexer, self._request, self._pool, self._scorer = indexer, request, pool, scorer
        self._mode = mode
        self._search = search = request.search
        self._cursor = SearchCursor(search=_checksum(request), score=1)
        if search.page_token:
            checksum, self._cursor = self._cursor.search, from_token(search.page_token, SearchCursor)
            if self._cursor.search != checksum or not self._cursor.seen or len(self._cursor.seen) % KEY_BYTES:
                raise InvalidArgumentError("page_token belongs to another search", "BAD_PAGE_TOKEN")
        self._seen: list[int] = np.frombuffer(self._cursor.seen, "<u8").tolist()
        self.candidates = Candidates()
        """Of the last round."""

    def page(self) -> tuple[list[Result], str]:
        """The results, and the next page's token."""
        results: list[Result] = []
        while True:
            due, is_last = self._round()
            for result, key in due:
                if len(results) == self._search.top_k:
                    return results, self._token()
                results.append(self._given_out(result, key))
            if is_last:
                return results, ""
            self._cursor.round, self._cursor.seen_before_round = self._cursor.round + 1, len(self._seen)
            if len(results) == self._search.top_k:
                return results, self._token()

    def _round(self) -> tuple[Iterator[tuple[Result, int]], bool]:
        """What the present round has yet to give out, with each one's key, and whether no other need follow."""
        check_deadline()
        search = self._search
        with stage("candidates"):
            candidates = self.candidates = self._indexer.select_candidates(self._selection())
        with stage("rank"):
            places = self._pool.admit(candidates)
            scores = self._scorer.scores(self._pool, places)
        if self._is_widening(scores):
            return iter(()), False
        passing = np.flatnonzero(scores >= search.score_threshold)
        is_whole = candidates.exhaustive or search.candidate_budget
        count = len(scores) if is_whole else max(len(scores) // _GROWTH, _LEAST_GIVEN_OUT)
        # Once most candidates fall under the threshold, a less promising round is not worth ranking.
        has_run_dry = len(passing) <= count and 2 * len(passing) < np.isfinite(scores).sum()
        order = passing[np.argsort(-scores[passing], kind="stable")]
        return self._unseen(order, count, places, scores), candidates.exhaustive or bool(has_run_dry)

    def _unseen(self, order: Integers, count: int, places: Integers, scores: Floats) -> Iterator[tuple[Result, int]]:
        """Equal scores go by id, and are never split between rounds."""
        ids, seen = self.candidates.ids, set(self._seen)
        groups = np.frombuffer(self.candidates.groups, "<u8")
        falling, start = -scores[order], 0
        while start < min(count, len(order)):
            end = int(np.searchsorted(falling, falling[start], "right"))
            for number in sorted(order[start:end].tolist(), key=ids.__getitem__):
                key = int(groups[number]) if len(groups) else result_key(ids[number])
                if key not in seen:
                    seen.add(key)
                    yield Result(int(places[number]), float(scores[number])), key
            start = end

    def _given_out(self, result: Result, key: int) -> Result:
        """A match that only a later round found is scored just under the result before it, so scores never rise."""
        cursor, image_id = self._cursor, self._pool.ids[result.place]
        if result.score > cursor.score or (result.score == cursor.score and image_id < cursor.id):
            lowest = np.float32(self._search.score_threshold)
            result = result._replace(score=float(np.nextafter(np.float32(cursor.score), lowest)))
        cursor.id, cursor.score = image_id, result.score
        self._seen.append(key)
        return result

    def _selection(self) -> SelectCandidatesRequest:
        request, search, cursor = self._request, self._search, self._cursor
        first = search.candidate_budget or self._mode.budget
        selection = SelectCandidatesRequest(
            collection=request.collection,
            search=search,
            query=request.query,
            liked=request.liked,
            disliked=request.disliked,
            budget=first * _GROWTH ** min(cursor.round, _LAST_GROWING_ROUND),
            is_budget_open=not (search.candidate_budget or cursor.round),
        )
        selection.search.ClearField("page_token")
        if search.group_by and (spent := self._seen[: cursor.seen_before_round]):
            selection.budget = max(first, _CANDIDATES_PER_GROUP * len(spent))
            selection.spent_groups = np.array(spent, "<u8").tobytes()
        return selection

    def _is_widening(self, scores: Floats) -> bool:
        is_early = self._cursor.round < self._mode.widening_rounds and not (self._seen or self.candidates.exhaustive)
        return is_early and not self._search.candidate_budget and not (scores >= _SURE).any()

    def _token(self) -> str:
        self._cursor.seen = np.array(self._seen, "<u8").tobytes()
        return to_token(self._cursor)


def _checksum(request: RankRequest) -> int:
    same = RankRequest(search=request.search, query=request.query, liked=request.liked, disliked=request.disliked)
    for name in "top_k", "page_token", "max_explained":
        same.search.ClearField(name)
    return zlib.crc32(same.SerializeToString(deterministic=True))
