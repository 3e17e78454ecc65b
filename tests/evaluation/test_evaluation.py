import json
from pathlib import Path

import pytest
from figures import encode, random_figure
from processes import run

from intarsia.errors import InvalidArgumentError
from intarsia.evaluation.metrics import Judge, figures, precision_curve, thresholds
from intarsia.evaluation.running import evaluator
from intarsia.evaluation.task import Task, load_task
from intarsia.search.views import SMALL_COLLECTION


def write_task(folder, labels, splits=("gallery", "queries")):
    for split in splits:
        for seed, label in enumerate(labels):
            (folder / split / label).mkdir(parents=True)
            for side in 96, 160:
                (folder / split / label / f"{side}.png").write_bytes(encode(random_figure(seed).resize((side, side))))
    return folder


def test_figures_match_a_worked_ranking():
    gallery = {Path(name): name[0] for name in ["a1", "a2", "a3", "a4", "b1", "b2", "_1"]}
    judge = Judge(Task(Path(), gallery, gallery))
    scores = {"a1": 1, "a2": 0.9, "b1": 0.55, "_1": 0.3, "a3": 0.2}  # a4 is never found.
    outcome = judge.outcome(Path("a1"), {Path(name): score for name, score in scores.items()})
    result = figures([outcome], [1, 4])
    assert result["map"] == pytest.approx((1 / 1 + 2 / 4) / 3)
    assert result["precision_at"] == {1: 1, 4: 0.5}
    assert result["recall_at"] == pytest.approx({1: 1 / 3, 4: 2 / 3})
    assert result["bullseye"] == 3 / 4
    assert precision_curve([outcome])[[0, 6, 7, 13, 14, 20]].tolist() == [1, 1, 0.5, 0.5, 0, 0]
    assert thresholds([outcome]) == {
        "borderline": {"threshold": 0.5, "precision": 1 / 2, "recall": 1 / 3, "unrelated": 1 / 3},
        "suggested": {"threshold": 0.1, "precision": 2 / 4, "recall": 2 / 3, "unrelated": 2 / 3},
    }


def test_without_queries_the_gallery_asks_but_distractors_do_not(tmp_path):
    task = load_task(write_task(tmp_path, ["a", "_"], ["gallery"]))
    assert (len(task.gallery), set(task.queries.values())) == (4, {"a"})


def test_a_folder_of_another_layout_is_refused(tmp_path):
    with pytest.raises(InvalidArgumentError, match="gallery/LABEL"):
        load_task(tmp_path)
    (write_task(tmp_path, ["a"]) / "gallery" / "loose.png").touch()
    with pytest.raises(InvalidArgumentError, match=r"loose\.png has no label"):
        load_task(tmp_path)


def test_evaluate_reports_and_leaves_no_collection(tmp_path, gateway, remote):
    task, page = write_task(tmp_path / "task", ["<b>one", "two", "three"]), tmp_path / "report.html"
    before = remote.list_collections()
    result = json.loads(run("evaluate", task, "--json", "--exact", "--report", page, "--server", gateway).stdout)
    assert (result["map"], result["queries"], result["exact"], result["recall_at"]["1"]) == (1, 6, True, 0.5)
    assert (result["suggested"]["precision"], result["suggested"]["recall"]) == (1, 1)
    assert remote.list_collections() == before
    assert page.read_text().count("<img") == 6 * 7
    assert "<b>" not in page.read_text()
    assert "mAP        1.000" in run("evaluate", task, "--mode", "feature-elements").stdout


def test_a_given_budget_is_all_that_is_ranked(tmp_path, embedded):
    """Further rounds would find every right answer in the end."""
    for seed in range(SMALL_COLLECTION):
        (folder := tmp_path / "gallery" / "_a"[seed % 2]).mkdir(parents=True, exist_ok=True)
        (folder / f"{seed}.png").write_bytes(encode(random_figure(seed).resize((32, 32))))
    with evaluator(embedded, load_task(tmp_path, write_task(tmp_path, ["a"], ["asked"]) / "asked")) as loaded:
        limited, whole = loaded.run(candidate_budget=20), loaded.run()
    assert not limited.exhaustive
    assert 0 < limited.outcomes[0].ranks.max() <= 20
    assert len(whole.outcomes[0].ranks) == SMALL_COLLECTION / 2
