"""Prints the tables of docs/quality.md: the product and its peers, on every task.

Usage: python benchmarks/quality.py FOLDER [TASK...]
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from generated_tasks import write_task

from intarsia.client.client import Client
from intarsia.common.arrays import Floats
from intarsia.common.settings import DEFAULT_MODEL
from intarsia.evaluation.metrics import Judge, Outcome, figures, thresholds
from intarsia.evaluation.running import Evaluator, evaluator
from intarsia.evaluation.task import Task, load_task

Distances = Callable[[Sequence[Path], Sequence[Path]], Floats]
Rows = Iterator[tuple[str, str, list[Outcome]]]
"""What was asked, by which method, and what came of it."""
Cells = Iterator[tuple[str, str, str]]
"""What was asked, a column, and its text."""

# What each task asks for. Any other folder is searched with `similar`.
MODES = {"sketches": "sketch", "lines": "sketch", "parts": "part", "arrangements": "part", "logos": "part"}
MODES |= {"shapes": "shape"}
BY_BULLSEYE = {"shapes"}
OURS = {"Intarsia": DEFAULT_MODEL, "With no model": "none"}
FEEDBACK_STRIDE = 4
MOST_SIFT_PAIRS = 35_000
"""On a larger task, SIFT gets an even sample of the queries."""


@contextmanager
def loaded(task: Task, model: str) -> Iterator[Evaluator]:
    with TemporaryDirectory() as scratch, Client(scratch) as client, evaluator(client, task, model) as ready:
        yield ready


def ours(task: Task, mode: str) -> Rows:
    for method, model in OURS.items():
        with loaded(task, model) as ready:
            yield "", method, ready.run(mode=mode).outcomes
            if model == DEFAULT_MODEL and (words := task.folder / "words").exists():
                yield ", no mode given", method, ready.run().outcomes
                yield ", by words", method, ready.asking(load_task(task.folder, words)).run().outcomes


def others(task: Task) -> Rows:
    from peers import sift, siglip2

    yield "", "SigLIP 2", judged(task, siglip2)
    if (words := task.folder / "words").exists():
        yield ", by words", "SigLIP 2", judged(load_task(task.folder, words), siglip2)
    stride = len(task.queries) * len(task.gallery) // MOST_SIFT_PAIRS + 1
    yield "", "SIFT", judged(task._replace(queries=dict(list(task.queries.items())[::stride])), sift)


def judged(task: Task, distances: Distances) -> list[Outcome]:
    """The gallery is shuffled, since files come sorted by label and ties keep their order."""
    paths, judge = list(np.random.default_rng(0).permutation(list(task.gallery))), Judge(task)
    orders = np.argsort(distances(list(task.queries), paths), kind="stable")
    return list(map(judge.outcome, task.queries, ({paths[at]: 0.0 for at in order} for order in orders)))


def generated(photos: Path) -> None:
    for kind, mode in ("crops", "part"), ("sketches", "sketch"):
        with TemporaryDirectory() as folder:
            write_task(kind, photos / "gallery", Path(folder), seed=1)
            with loaded(load_task(folder), "none") as ready:
                found = figures(ready.run(mode=mode).outcomes, [1])
        print(f"Generated {kind}: mAP {found['map']:.3f}, source first {found['precision_at'][1]:.1%}", flush=True)


def feedback(photos: Path) -> None:
    task = load_task(photos)
    with loaded(task._replace(queries=dict(list(task.queries.items())[::FEEDBACK_STRIDE])), "none") as ready:
        before, after = ready.feedback()
    print(f"Feedback: mAP {before:.3f} to {after:.3f}, {(after - before) / (1 - before):.0%} of the error", flush=True)


def figure_of(task: Task, outcomes: list[Outcome]) -> str:
    return f"{figures(outcomes, [])['bullseye' if task.folder.name in BY_BULLSEYE else 'map']:.3f}"


def halves(task: Task, outcomes: list[Outcome]) -> str:
    """Settings are fitted on every other label, from the first."""
    fitted = set(sorted({outcome.query.parent.name for outcome in outcomes})[::2])
    sides = ([each for each in outcomes if (each.query.parent.name in fitted) == side] for side in (True, False))
    return " / ".join(figure_of(task, side) for side in sides)


def cells(task: Task) -> Cells:
    for asked, method, outcomes in *ours(task, MODES.get(task.folder.name, "similar")), *others(task):
        yield asked, method, figure_of(task, outcomes)
        if method in OURS:
            passing = thresholds(outcomes)["borderline"]
            yield asked, f"{method}: at 0.5", f"{passing['unrelated']:.1%} / {passing['recall']:.0%}"
        if OURS.get(method) == DEFAULT_MODEL:
            yield asked, "Fitted / other half", halves(task, outcomes)


def print_table(folder: Path, names: list[str], measure: Callable[[Task], Cells]) -> None:
    table: dict[str, dict[str, str]] = {}
    for name in names:
        for asked, column, cell in measure(load_task(folder / name)):
            table.setdefault(f"`{name}`{asked}", {})[column] = cell
            print(f"{name}{asked}, {column}: {cell}", file=sys.stderr)
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    print("| Task |", " | ".join(columns), "|\n|---|" + "---|" * len(columns))
    for name, row in table.items():
        print(f"| {name} |", " | ".join(row.get(column, "") for column in columns), "|", flush=True)


def task_names(folder: Path, given: list[str]) -> list[str]:
    return given or sorted(path.parent.name for path in folder.glob("*/gallery"))


def main(folder: Path, given: list[str]) -> None:
    print_table(folder, names := task_names(folder, given), cells)
    if "photos" in names:
        feedback(folder / "photos")
        generated(folder / "photos")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
