"""Prints the table of the two papers' methods and their baselines, in docs/quality.md.

Usage: python benchmarks/papers.py FOLDER [TASK...]
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from baselines import feature_vectors, mehtre
from quality import Cells, figure_of, judged, loaded, print_table, task_names

from intarsia.client.client import SearchOptions
from intarsia.common.arrays import Floats, Picture
from intarsia.evaluation.task import Task
from intarsia.extractor.decoding.decode import decode

PUBLISHED: dict[str, SearchOptions] = {
    "`object-pairs`": {"mode": "object-pairs"},
    "With no spatial term": {"mode": "object-pairs", "weights": {"layout": 0}},
    "`feature-elements`": {"mode": "feature-elements"},
}


def cells(task: Task) -> Cells:
    with loaded(task, "none") as ready:
        for name, options in PUBLISHED.items():
            yield "", name, figure_of(task, ready.run(**options).outcomes)
    for name, baseline in ("Mehtre's method", mehtre), ("Feature vectors", feature_vectors):
        yield "", name, figure_of(task, judged(task, partial(_on_pictures, baseline)))


def _on_pictures(baseline: Callable[[list[Picture], list[Picture]], Floats], *files: Sequence[Path]) -> Floats:
    return baseline(*([decode(path.read_bytes()).picture for path in paths] for paths in files))


if __name__ == "__main__":
    print_table(Path(sys.argv[1]), task_names(Path(sys.argv[1]), sys.argv[2:]), cells)
