import runpy
from pathlib import Path

import pytest
from drawings import clutter
from PIL import Image

write_task = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/generated_tasks.py"))["write_task"]


@pytest.mark.parametrize(("kind", "sizes"), [("crops", {(48, 30), (32, 20)}), ("sketches", {(256, 256)})])
def test_each_query_has_one_source_among_distractors(tmp_path, kind, sizes):
    (tmp_path / "images").mkdir()
    for seed in range(5):
        Image.fromarray(clutter(seed, (96, 60))).save(tmp_path / "images" / f"{seed}.png")
    task = tmp_path / "task"
    write_task(kind, tmp_path / "images", task, sources=2)
    labels = sorted(folder.name for folder in (task / "queries").iterdir())
    assert sorted(file.parent.name for file in task.glob("gallery/*/*")) == [*labels, "_", "_", "_"]
    assert {Image.open(file).size for file in task.glob("queries/*/*")} == sizes
    with pytest.raises(SystemExit, match="not empty"):
        write_task(kind, tmp_path / "images", task)
