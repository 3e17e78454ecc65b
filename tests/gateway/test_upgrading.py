"""Upgrades of a format 1 store that are killed part of the way."""

import itertools
import os
import signal
import subprocess
import sys

import pytest
from figures import DISC_AND_BAR
from processes import ROOT
from releases import ARCHIVES, released_store
from searches import ids

from intarsia import Client
from intarsia.errors import FailedPreconditionError
from intarsia.v1.intarsia_pb2 import Query

PLUGINS = ["brightness_plugin:PLUGIN"]
# Dies just after its nth change to the catalog (`swap`) or to images (`write`).
KILLED_UPGRADE = """
import itertools, os, signal, sys
from intarsia import Client
from intarsia.indexer.store import redis_store, sqlite_store

method, left = sys.argv[1], itertools.count(int(sys.argv[2]) - 1, -1)
for store in redis_store.RedisStore, sqlite_store.SqliteStore:
    def change(*arguments, original=getattr(store, method), **options):
        made = original(*arguments, **options)
        return made if next(left) else os.kill(os.getpid(), signal.SIGKILL)
    setattr(store, method, change)
Client(plugins=["brightness_plugin:PLUGIN"]).upgrade("live", *sys.argv[3:])
"""


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_a_killed_upgrade_loses_nothing_and_resumes(kind, tmp_path):
    with released_store(ARCHIVES[0], kind, tmp_path) as (store, expected):
        environment = os.environ | {f"INTARSIA_{name.upper()}": str(value) for name, value in store.items()}
        environment["PYTHONPATH"] = str(ROOT / "tests" / "support")
        for path in itertools.islice(sorted((tmp_path / "originals").iterdir()), 20):
            path.unlink()  # Their previews must do.

        def check_searches(client):
            for image_id, scores in expected["searches"]["object-pairs"].items():
                results = client.search("live", Query(id=image_id), mode="object-pairs", top_k=3, exact=True).results
                assert {result.id: result.score for result in results} == pytest.approx(scores, abs=2e-3)

        for method, count in ("swap", 1), ("write", 1), ("write", 70):
            command = [sys.executable, "-c", KILLED_UPGRADE, method, str(count), tmp_path / "originals"]
            assert subprocess.run(command, env=environment).returncode == -signal.SIGKILL
            with Client(**store, plugins=PLUGINS) as client:
                check_searches(client)
                with pytest.raises(FailedPreconditionError, match="intarsia upgrade -c shop"):
                    client.search("live", DISC_AND_BAR, mode="as-bright")

        with Client(**store, plugins=PLUGINS) as client:
            client.upsert("live", "meanwhile", DISC_AND_BAR)
            assert client.upgrade("live", tmp_path / "originals").from_previews == 20
            found = client.search("live", DISC_AND_BAR, mode="as-bright", top_k=1000, exact=True, max_explained=0)
            assert (ids(found)[0], len(found.results)) == ("meanwhile", len(expected["images"]) + 1)
            client.delete_images("live", "meanwhile")
            check_searches(client)
            upgraded = client.get_collection("live")
            assert (upgraded.format_version, upgraded.from_preview_count) == (2, 20)
            assert client.upgrade("live").from_previews == 0
