"""Refits the blend of `similar` on half of each task's labels, and reports the other half.

Usage: python benchmarks/refit.py FOLDER [TASK...]

Each number in turn is moved up and down while that raises the mean of the tasks' mAP. A move is charged for letting
too many unrelated pairs, or too few true ones, reach a score of 0.5. Re-ranking by neighbours is left out.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from corpus import default_features
from quality import MODES

from intarsia.compare.borderline import BORDERLINE
from intarsia.compare.terms import Terms
from intarsia.evaluation.task import load_task
from intarsia.extractor.decoding.decode import decode
from intarsia.records.packing import Batch, rows_of
from intarsia.scene.scene import Scene
from intarsia.search.likeness import FIT, Blend, Signals, SimilarFit
from intarsia.search.modes.similar import SIMILAR, Similar
from intarsia.search.ranking import Asked, Stored
from intarsia.sections.learned import is_embedding
from intarsia.v1.intarsia_pb2 import SearchRequest

MOST_UNRELATED, LEAST_TRUE = 0.02, 0.5
_STEPS = 1.5, 1.2, 1.07
_LEAST_GAIN = 3e-4  # Less is noise, and no reason to move a number.

Fits = dict[str, tuple[float, ...]]
"""The mode's under its name, and each model's under its section's."""


class Case(NamedTuple):
    query: Batch
    signals: Signals
    is_right: np.ndarray
    is_other: np.ndarray


def records(paths: list[Path]) -> Batch:
    sections, encoders = default_features()
    scenes = [Scene(decode(path.read_bytes()).picture, encoders) for path in paths]
    wanted = *SIMILAR.sections, *filter(SIMILAR.also_reads, sections.values())
    return {section: np.concatenate([section.of(scene) for scene in scenes]) for section in wanted}


def halves(folder: Path) -> tuple[list[Case], list[Case]]:
    task = load_task(folder)
    gallery, labels = Stored(records(list(task.gallery))), np.array(list(task.gallery.values()))
    sides, found = {label: place % 2 for place, label in enumerate(sorted(set(task.queries.values())))}, ([], [])
    for (path, label), query in zip(task.queries.items(), rows_of(records(list(task.queries))), strict=True):
        signals = Similar(Asked(SearchRequest(), query, SIMILAR.weights)).signals(gallery)
        models = {section.name: signals.model(section) for section in filter(is_embedding, query)}
        kept = Signals(*map(cache, signals))._replace(model=lambda section, models=models: models[section.name])
        found[sides[label]].append(
            Case(query, kept, labels == label, np.array([path != each for each in task.gallery]))
        )
    return found


def figures(cases: list[Case], fits: Fits) -> tuple[float, float, float]:
    """mAP, and the shares of unrelated and of true pairs that score 0.5."""
    refitted = {each: replace(each, fit=fits[each.name]) for each in filter(is_embedding, cases[0].query)}
    precisions, passed, right = [], [], []
    for case in cases:
        query = {refitted.get(section, section): rows for section, rows in case.query.items()}
        weights: Terms = SIMILAR.weights._replace(model=SIMILAR.model_weight(query))
        distances = Blend(query, weights, SimilarFit(*fits[SIMILAR.name])).distances(case.signals)[case.is_other]
        right.append(case.is_right[case.is_other])
        passed.append(distances <= BORDERLINE)
        ranks = np.flatnonzero(right[-1][np.argsort(distances)]) + 1
        precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    passes, is_right = np.concatenate(passed), np.concatenate(right)
    return float(np.mean(precisions)), passes[~is_right].mean(), passes[is_right].mean()


def merit(tasks: list[list[Case]], fits: Fits) -> float:
    precision, unrelated, true = np.array([figures(cases, fits) for cases in tasks]).T
    return float(np.mean(precision - np.maximum(unrelated - MOST_UNRELATED, 0) - np.maximum(LEAST_TRUE - true, 0)))


def refitted(tasks: list[list[Case]], fits: Fits) -> Fits:
    best = merit(tasks, fits)
    for step in _STEPS:
        for group, field in [(group, field) for group, fit in fits.items() for field in fit._fields]:
            for factor in step, 1 / step:
                while True:
                    moved = fits | {group: fits[group]._replace(**{field: getattr(fits[group], field) * factor})}
                    if (tried := merit(tasks, moved)) < best + _LEAST_GAIN:
                        break
                    fits, best = moved, tried
    return fits


def main(folder: Path, names: list[str]) -> None:
    names = names or [path.parent.name for path in sorted(folder.glob("*/gallery")) if path.parent.name not in MODES]
    tasks = {name: halves(folder / name) for name in names}
    present = {SIMILAR.name: FIT} | {
        each.name: each.fit for each in filter(is_embedding, default_features()[0].values())
    }
    found = refitted([fitted for fitted, _ in tasks.values()], present)
    for group, fit in found.items():
        print(group, *(f"{field}={value:.3g}" for field, value in fit._asdict().items()))
    print("\n| Task | Half | Numbers | mAP | Unrelated at 0.5 | True at 0.5 |\n" + "|---" * 6 + "|")
    for name, both in tasks.items():
        for half, cases in zip(("fitted", "other"), both, strict=True):
            for which, fits in ("present", present), ("refitted", found):
                print("| `{}` | {} | {} | {:.3f} | {:.1%} | {:.1%} |".format(name, half, which, *figures(cases, fits)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
