"""Scores a search's candidates: by the query, by the liked and disliked examples, and then by each other."""

import numpy as np

from intarsia.common.arrays import Floats, Integers
from intarsia.compare import neighbours
from intarsia.compare.borderline import centred
from intarsia.matcher.pool import Pool
from intarsia.records.packing import rows_of, unpack
from intarsia.search.ranking import Ranking, Reranked, Stored
from intarsia.v1.matcher_pb2 import RankRequest
from intarsia.v1.records_pb2 import Records


class Scorer:
    def __init__(self, ranking: Ranking, request: RankRequest) -> None:
        self._ranking = ranking
        self._liked = [ranking, *self._examples(request.liked, first=1)]
        self._disliked = self._examples(request.disliked, first=len(self._liked))
        self._has_feedback = bool(request.liked.count or request.disliked.count)

    def scores(self, pool: Pool, places: Integers) -> Floats:
        """For one round's candidates: from 0 to 1, or minus infinity for one that has been deleted."""
        distances = pool.measure(self._distances)[places]
        ranking = self._ranking
        if isinstance(ranking, Reranked) and ranking.reranking_weight and len(distances) >= neighbours.SHORTLIST:
            nearest = np.lexsort((pool.revisions[places], distances))[: neighbours.REORDERED]
            stored, exists = pool.records(places[nearest])
            if len(nearest := nearest[exists]) >= neighbours.SHORTLIST:
                keys = distances[nearest] + ranking.reranking_weight * self._reranking_costs(
                    ranking, ranking.vectors(stored)
                )
                distances[nearest] = neighbours.traded(distances[nearest], keys)
        return 1 - centred(distances, ranking.borderline)

    def _examples(self, records: Records, first: int) -> list[Ranking]:
        examples = rows_of(unpack(records, self._ranking.query))
        return [self._ranking.of_example(example, number) for number, example in enumerate(examples, first)]

    def _distances(self, stored: Stored) -> Floats:
        """An image should be near one liked example and not far from the rest, and nearer still than to a disliked."""
        liked = np.array([example.distances(stored) for example in self._liked])
        distances: Floats = (liked.min(axis=0) + liked.mean(axis=0)) / 2
        if self._disliked:
            disliked = np.min([example.distances(stored) for example in self._disliked], axis=0)
            distances += (1 - distances) * np.maximum(1 - disliked / np.maximum(liked.min(axis=0), 1e-6), 0)
        return distances

    def _reranking_costs(self, ranking: Reranked, vectors: Floats) -> Floats:
        if not self._has_feedback:
            return ranking.reranking_costs(vectors)
        examples = np.vstack([ranking.vectors(example.query) for example in self._liked + self._disliked])
        return -neighbours.appeal(vectors, *np.split(examples, [len(self._liked)]))
