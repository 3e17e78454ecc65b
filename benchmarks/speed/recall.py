"""How much of the exact top 10 the default search returns."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from intarsia import Client
from intarsia.common.pipeline import Workers
from intarsia.v1.intarsia_pb2 import SearchResult
from speed.queries import MODES, Queries
from speed.rig import Rig, table

_SIZE = 100_000
_QUERIES = 20
_GOOD = 0.6


def recall(rig: Rig) -> None:
    with rig.served(_SIZE) as server, server.client() as client:
        header = "Query", "Recall@10", "Best result found", f"Recall of those that score {_GOOD} or more"
        table(header, _rows(client, Queries(rig, _SIZE)))


def _rows(client: Client, queries: Queries) -> Iterator[tuple[str, ...]]:
    for kind, mode in MODES.items():

        def compare(query, mode=mode) -> list[tuple[SearchResult, bool]]:
            found = {result.id for result in client.search("bench", query, mode=mode).results}
            exact = client.search("bench", query, mode=mode, exact=True).results
            return [(result, result.id in found) for result in exact]

        with closing(Workers(2)) as workers:
            rankings = list(workers.map(compare, queries.of(kind, _QUERIES)))
        judged = [each for ranking in rankings for each in ranking]
        good = [is_found for result, is_found in judged if result.score >= _GOOD]
        overall, best = np.mean([is_found for _, is_found in judged]), np.mean([ranking[0][1] for ranking in rankings])
        yield kind, f"{overall:.2f}", f"{best:.2f}", f"{sum(good)} of {len(good)}"
