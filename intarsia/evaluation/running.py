"""Runs a task's queries as real searches, in a scratch collection."""

import random
import secrets
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple, TypeVar, Unpack

from intarsia.client.client import Client, SearchOptions
from intarsia.client.uploads import Upload
from intarsia.common.pipeline import Workers
from intarsia.errors import InvalidArgumentError, error_from, naming
from intarsia.evaluation.metrics import Judge, Outcome, mean_average_precision
from intarsia.evaluation.task import Task
from intarsia.v1 import intarsia_pb2 as api

Result = TypeVar("Result")
Progress = Callable[[str, int], AbstractContextManager[Callable[[], object]]]
"""Takes a description and a number of steps, and gives a function to call at each."""

JUDGED_RESULTS = 20
_MAX_RESULTS = 10_000
_TIMED_QUERIES = 30
_POLL_SECONDS = 0.1


class Run(NamedTuple):
    outcomes: list[Outcome]
    exhaustive: bool
    """Whether every search ranked every image."""
    modes: list[str]
    """Those that answered."""


class Evaluator:
    """Holds a task's gallery in a collection. An image's id is its place in the gallery, so it gives no label away."""

    def __init__(self, client: Client, task: Task, collection: str, progress: Progress) -> None:
        self._client = client
        self._task = task
        self._collection = collection
        self._progress = progress
        self._judge = Judge(task)
        # Shuffled, since ties are broken by id and files come sorted by label.
        self._paths = random.Random(0).sample(list(task.gallery), len(task.gallery))

    def asking(self, task: Task) -> "Evaluator":
        """For other queries on the same gallery."""
        return Evaluator(self._client, task, self._collection, self._progress)

    def load(self) -> None:
        uploads = [Upload(str(place), path) for place, path in enumerate(self._paths)]
        with self._progress("Indexing", len(uploads)) as step:
            results = self._client.upsert_many(self._collection, uploads, progress=lambda _: step())
        for result in results:
            if result.outcome == result.FAILED:
                with naming(self._paths[int(result.id)]):
                    raise error_from(result.error)
        while self._client.get_collection(self._collection).training:
            time.sleep(_POLL_SECONDS)

    def run(self, **options: Unpack[SearchOptions]) -> Run:
        """Judge each query's whole ranking, up to a given budget or the most results that a search returns."""

        def judge(query: Path) -> tuple[Outcome, bool, str]:
            ranking, response = self._ranking(query, options)
            return self._judge.outcome(query, ranking), response.exhaustive, response.mode_name

        outcomes, exhaustive, modes = zip(*self._each_query(judge), strict=True)
        return Run(list(outcomes), all(exhaustive), sorted(set(modes)))

    def feedback(self, **options: Unpack[SearchOptions]) -> tuple[float, float]:
        """mAP before and after one round on the first results, which are left out of both."""
        ids = {path: api.Query(id=str(place)) for place, path in enumerate(self._paths)}

        def both(query: Path) -> tuple[Outcome, Outcome]:
            before, _ = self._ranking(query, options)
            judged = [path for path in before if path != query][:JUDGED_RESULTS]
            is_right = {path: self._task.gallery[path] == self._task.queries[query] for path in judged}
            liked, disliked = ([ids[path] for path in judged if is_right[path] == side] for side in (True, False))
            after, _ = self._ranking(query, {**options, "liked": liked, "disliked": disliked})
            return self._judge.outcome(query, before, judged), self._judge.outcome(query, after, judged)

        rounds = [outcomes for outcomes in self._each_query(both) if outcomes[0].relevant]
        if not rounds:
            raise InvalidArgumentError(
                f"feedback has nothing to add: all right results are in the top {JUDGED_RESULTS}"
            )
        before, after = map(mean_average_precision, zip(*rounds, strict=True))
        return before, after

    def seconds_per_query(self, **options: Unpack[SearchOptions]) -> float:
        """The median time of ordinary searches, one at a time."""
        queries, times = list(self._task.queries), []
        for query in queries[:: max(1, len(queries) // _TIMED_QUERIES)]:
            start = time.perf_counter()
            self._search(query, options)
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    def _each_query(self, work: Callable[[Path], Result]) -> list[Result]:
        queries, results = self._task.queries, []
        with (
            closing(Workers(self._client.settings.workers)) as workers,
            self._progress("Searching", len(queries)) as step,
        ):
            for result in workers.map(work, queries):
                results.append(result)
                step()
        return results

    def _ranking(self, query: Path, options: SearchOptions) -> tuple[dict[Path, float], api.SearchResponse]:
        """To ask for more results than the budget would start further rounds, and so rank more than was allowed."""
        most = min(len(self._paths), _MAX_RESULTS)
        allowed = min(options.get("candidate_budget") or most, most)
        response = self._search(query, {**options, "top_k": allowed, "max_explained": 0})
        if response.exhaustive and allowed < most:  # The collection is too small to have a candidate stage.
            response = self._search(query, {**options, "top_k": most, "max_explained": 0})
        return {self._paths[int(result.id)]: result.score for result in response.results}, response

    def _search(self, query: Path, options: SearchOptions) -> api.SearchResponse:
        with naming(query):
            return self._client.search(self._collection, query, **options)


@contextmanager
def evaluator(
    client: Client, task: Task, model: str = "", progress: Progress = lambda *_: nullcontext(lambda: None)
) -> Iterator[Evaluator]:
    collection = client.create_collection(f"evaluate-{secrets.token_hex(4)}", model=model, preview_size=0).name
    try:
        loaded = Evaluator(client, task, collection, progress)
        loaded.load()
        yield loaded
    finally:
        client.delete_collection(collection)
