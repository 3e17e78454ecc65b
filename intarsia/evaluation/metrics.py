"""Retrieval figures from rankings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from intarsia.common.arrays import Floats, Integers
from intarsia.evaluation.task import Task

RECALL_LEVELS = np.linspace(0, 1, 21)
THRESHOLDS = np.arange(100) / 100
_KEPT_RESULTS = 8


class Outcome(NamedTuple):
    """One query's ranking, judged."""

    query: Path
    ranks: Integers
    """Of the right results that were found, counted from 1."""
    relevant: int
    """How many right results there are."""
    bullseye: float
    """The share of the label's n images among the first 2n, where a gallery query counts as one of both."""
    first: list[Path]
    reaching: Integers
    """(2, thresholds): how many wrong and how many right results reach each of THRESHOLDS."""
    unrelated: int
    """How many wrong results there could be."""

    @property
    def precisions(self) -> Floats:
        return np.arange(1, len(self.ranks) + 1) / self.ranks

    @property
    def average_precision(self) -> float:
        return float(self.precisions.sum() / self.relevant)

    def found_within(self, count: int) -> int:
        return int((self.ranks <= count).sum())


class Judge:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._counts = Counter(task.gallery.values())

    def outcome(self, query: Path, ranking: Mapping[Path, float], left_out: Sequence[Path] = ()) -> Outcome:
        """The ranking holds each result's score, best first."""
        gallery, label = self._task.gallery, self._task.queries[query]
        unseen = {query, *left_out}
        results = [path for path in ranking if path not in unseen]
        is_right, scores = (
            np.array([gallery[path] == label for path in results], bool),
            [ranking[path] for path in results],
        )
        ranks = np.flatnonzero(is_right) + 1
        relevant = self._counts[label] - sum(gallery.get(path) == label for path in unseen)
        own = int(query in gallery)
        bullseye = (own + (ranks <= 2 * (relevant + own) - own).sum()) / max(relevant + own, 1)
        reaching = np.array([~is_right, is_right], int) @ np.greater_equal.outer(scores, THRESHOLDS)
        unrelated = len(gallery) - sum(path in gallery for path in unseen) - relevant
        return Outcome(query, ranks, relevant, float(bullseye), results[:_KEPT_RESULTS], reaching, unrelated)


def mean_average_precision(outcomes: Sequence[Outcome]) -> float:
    return float(np.mean([outcome.average_precision for outcome in outcomes]))


def figures(outcomes: Sequence[Outcome], cutoffs: Sequence[int]) -> dict[str, Any]:
    found = {k: np.array([outcome.found_within(k) for outcome in outcomes]) for k in cutoffs}
    relevant = [outcome.relevant for outcome in outcomes]
    return {
        "map": mean_average_precision(outcomes),
        "bullseye": float(np.mean([outcome.bullseye for outcome in outcomes])),
        "precision_at": {k: float(counts.mean() / k) for k, counts in found.items()},
        "recall_at": {k: float((counts / relevant).mean()) for k, counts in found.items()},
    }


def thresholds(outcomes: Sequence[Outcome]) -> dict[str, dict[str, float]]:
    """What passes at the borderline, and at the threshold with the best F1: the middle one, if several have it."""
    wrong, right = np.sum([outcome.reaching for outcome in outcomes], axis=0)
    relevant, unrelated = np.sum([(outcome.relevant, outcome.unrelated) for outcome in outcomes], axis=0)
    f1 = 2 * right / (right + wrong + relevant)
    best = np.flatnonzero(f1 == f1.max())
    return {
        name: {
            "threshold": float(THRESHOLDS[place]),
            "precision": float(right[place] / max(right[place] + wrong[place], 1)),
            "recall": float(right[place] / relevant),
            "unrelated": float(wrong[place] / max(unrelated, 1)),
        }
        for name, place in (("borderline", len(THRESHOLDS) // 2), ("suggested", best[len(best) // 2]))
    }


def precision_curve(outcomes: Sequence[Outcome]) -> Floats:
    """At each of RECALL_LEVELS, the mean over queries of the best precision at that recall or above."""
    curves = []
    for outcome in outcomes:
        best_from = np.maximum.accumulate(np.append(outcome.precisions, 0)[::-1])[::-1]
        needed = np.ceil(RECALL_LEVELS * outcome.relevant - 1e-9).astype(int)
        curves.append(best_from[(needed - 1).clip(0, len(outcome.ranks))])
    return np.asarray(np.mean(curves, axis=0))
