import json
from pathlib import Path

import pytest
from figures import encode, random_figure
from processes import run

from intarsia.errors import InvalidArgumentError
from intarsia.evaluation.metrics import Judge, figures, precision_curve
from intarsia.evaluation.task import Task, load_task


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
    outcome = judge.outcome(Path("a1"), map(Path, ["a1", "a2", "b1", "_1", "a3"]))  # a4 is never found.
    result = figures([outcome], [1, 4])
    assert result["map"] == pytest.approx((1 / 1 + 2 / 4) / 3)
    assert result["precision_at"] == {1: 1, 4: 0.5}
    assert result["recall_at"] == pytest.approx({1: 1 / 3, 4: 2 / 3})
    assert result["bullseye"] == 3 / 4
    assert precision_curve([outcome])[[0, 6, 7, 13, 14, 20]].tolist() == [1, 1, 0.5, 0.5, 0, 0]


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
    assert remote.list_collections() == before
    assert page.read_text().count("<img") == 6 * 7
    assert "<b>" not in page.read_text()
    assert "mAP        1.000" in run("evaluate", task, "--mode", "feature-elements").stdout
