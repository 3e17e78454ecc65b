"""Prints the table of docs/quality.md: every mode and baseline, on the tasks that suit it.

Usage: python benchmarks/quality.py FOLDER [TASK...]
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from baselines import feature_vectors, mehtre
from generated_tasks import write_task

from intarsia.client.client import Client, SearchOptions
from intarsia.common.arrays import Floats, Picture
from intarsia.common.settings import DEFAULT_MODEL
from intarsia.evaluation.metrics import Judge, Outcome, figures
from intarsia.evaluation.running import Evaluator, evaluator
from intarsia.evaluation.task import Task, load_task
from intarsia.extractor.decoding.decode import decode

Baseline = Callable[[list[Picture], list[Picture]], Floats]

# What each task asks for. Any other folder is searched with `similar`.
MODES: dict[str, str] = {"sketches": "sketch", "parts": "part", "arrangements": "part", "shapes": "shape"}
BY_BULLSEYE = {"shapes"}
PUBLISHED: dict[str, SearchOptions] = {
    "`object-pairs`": {"mode": "object-pairs"},
    "`object-pairs`, no spatial term": {"mode": "object-pairs", "weights": {"layout": 0}},
    "`feature-elements`": {"mode": "feature-elements"},
}
BASELINES: dict[str, Baseline] = {"Mehtre's method": mehtre, "Feature vectors": feature_vectors}
FEEDBACK_STRIDE = 4


@contextmanager
def loaded(task: Task, model: str) -> Iterator[Evaluator]:
    with TemporaryDirectory() as scratch, Client(scratch) as client, evaluator(client, task, model) as ready:
        yield ready


def measure(task: Task, mode: str) -> Iterator[tuple[str, list[Outcome]]]:
    with loaded(task, "none") as ready:
        own = ready.run(mode=mode).outcomes
        published = [(name, ready.run(**options).outcomes) for name, options in PUBLISHED.items()]
    yield "Intarsia, `--model none`", own
    if mode in ("similar", "shape"):  # The other modes do not use the model.
        with loaded(task, DEFAULT_MODEL) as ready:
            own = ready.run(mode=mode).outcomes
    yield "Intarsia", own
    yield from published
    paths, judge = list(task.gallery), Judge(task)
    pictures = {path: decode(path.read_bytes()).picture for path in task.gallery | task.queries}
    gallery, queries = [pictures[path] for path in paths], [pictures[path] for path in task.queries]
    for name, baseline in BASELINES.items():
        rankings = ([paths[at] for at in order] for order in np.argsort(baseline(queries, gallery), kind="stable"))
        yield name, list(map(judge.outcome, task.queries, rankings))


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


def main(folder: Path, names: list[str]) -> None:
    names = names or sorted(path.parent.name for path in folder.glob("*/gallery"))
    table: dict[str, dict[str, str]] = {}
    for name in names:
        for method, outcomes in measure(load_task(folder / name), MODES.get(name, "similar")):
            figure = figures(outcomes, [])["bullseye" if name in BY_BULLSEYE else "map"]
            table.setdefault(method, {})[name] = f"{figure:.3f}"
            print(f"{name}, {method}: {figure:.3f}", file=sys.stderr)
    print("| Method |", " | ".join(f"`{name}`" for name in names), "|\n|---|" + "---|" * len(names))
    for method, row in table.items():
        print(f"| {method} |", " | ".join(row.get(name, "") for name in names), "|", flush=True)
    if "photos" in names:
        feedback(folder / "photos")
        generated(folder / "photos")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
