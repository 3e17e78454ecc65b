"""Short runs of the chaos harness."""

import os
import runpy
import subprocess
import sys

from processes import ROOT

model = runpy.run_path(str(ROOT / "benchmarks/chaos_model.py"))


def test_killing_each_process_loses_nothing():
    command = [sys.executable, ROOT / "benchmarks/chaos.py", "--kills", "5", "--operations", "500"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests" / "support")}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "\n5 kills" in done.stdout


def test_the_model_allows_either_outcome_only_of_an_unacknowledged_write():
    upsert, update, delete, stored = (model[name] for name in ("upsert", "update", "delete", "Stored"))
    old, new = stored("hash", frozenset({("n", 1)})), stored("hash", frozenset({("n", 2)}))

    def faults(is_acknowledged, write, found):
        expected = model["Model"](["a"])
        expected.acknowledged("a", upsert("hash", {"n": 1}))
        (expected.acknowledged if is_acknowledged else expected.unacknowledged)("a", write)
        return [fault.split(":")[0] for fault in expected.compare(lambda: {"a": found} if found else {})]

    assert faults(False, update({"n": 2}), old) == faults(False, update({"n": 2}), new) == []
    assert faults(False, delete, old) == faults(False, delete, None) == faults(True, delete, None) == []
    assert faults(False, update({"n": 2}), None) == ["a was lost"]
    assert faults(True, update({"n": 2}), old) == ["a lost a write"]
    assert faults(True, delete, old) == ["a should not exist"]
