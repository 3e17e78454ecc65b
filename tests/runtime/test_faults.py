"""What callers see when a process dies, a store fills up, or two things happen at once."""

import io
import resource
import shutil
import signal
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest
from figures import DISC_AND_BAR, random_file, write_folder
from processes import INTARSIA, Process, eventually, free_port, run
from stacks import four_services, serving

from intarsia import Client, Upload
from intarsia.common.pipeline import Workers
from intarsia.errors import FailedPreconditionError, NotFoundError, ResourceExhaustedError, UnavailableError
from intarsia.gateway.collections import switching
from intarsia.indexer.service import Indexer
from intarsia.indexer.store.redis_store import RedisStore
from intarsia.indexer.store.sqlite_store import FILE_NAME
from intarsia.runtime.assembly import remote as remote_service
from intarsia.v1.intarsia_pb2 import UpsertResult

UPLOADS = [Upload(f"{seed:02}", random_file(seed), {"n": seed}) for seed in range(12)]
IDS = [upload.id for upload in UPLOADS]
ONLY_THE_FORMAT = [b"intarsia:{registers}:store"]


@pytest.fixture
def local(tmp_path):
    """A client whose collection "old" holds UPLOADS, and has the alias "live"."""
    with Client(tmp_path) as client:
        fill(client, "old")
        client.set_alias("live", "old")
        yield client


def fill(client, name):
    client.create_collection(name)
    list(client.upsert_many(name, UPLOADS))


def found(client, name, **options):
    response = client.search(name, DISC_AND_BAR, **{"mode": "object-pairs", "top_k": 1000} | options)
    return sorted(result.id for result in response.results)


def before_next_call(monkeypatch, owner, method, action):
    """Pins a race down: `action` runs once, just before the method does."""
    original = getattr(owner, method)

    def interrupted(*arguments, **options):
        monkeypatch.setattr(owner, method, original)
        action()
        return original(*arguments, **options)

    monkeypatch.setattr(owner, method, interrupted)


def unreachable():
    raise UnavailableError("gone")


@pytest.mark.parametrize("mode", ["similar", "feature-elements"])
@pytest.mark.parametrize("doomed", [IDS[::2], IDS], ids=["some", "all"])
def test_images_deleted_between_candidates_and_ranking_are_left_out(local, monkeypatch, mode, doomed):
    before_next_call(monkeypatch, Indexer, "fetch_records", lambda: local.delete_images("old", *doomed))
    assert found(local, "old", mode=mode, group_by="n") == sorted(set(IDS) - set(doomed))


def test_an_image_deleted_after_ranking_fails_no_search(local, monkeypatch):
    before_next_call(monkeypatch, Indexer, "batch_get_images", lambda: local.delete_images("old", IDS[0]))
    assert set(IDS[1:]) <= set(found(local, "old"))
    assert found(local, "old") == IDS[1:]


def test_a_collection_deleted_under_a_write_leaves_no_keys(own_redis, monkeypatch):
    with Client(redis=own_redis.url) as client:
        client.create_collection("doomed")
        before_next_call(monkeypatch, RedisStore, "write", lambda: client.delete_collection("doomed"))
        with pytest.raises(NotFoundError):
            client.upsert("doomed", "a", DISC_AND_BAR)
    assert own_redis.client.keys() == ONLY_THE_FORMAT


def test_the_next_indexer_finishes_a_deletion_that_was_cut_short(own_redis, monkeypatch):
    with Client(redis=own_redis.url) as client:
        fill(client, "doomed")
        assert found(client, "doomed", mode="feature-elements") == IDS  # So that it has codebooks.
    with monkeypatch.context() as broken:
        broken.setattr(RedisStore, "purge", lambda *_: unreachable())
        with Client(redis=own_redis.url) as client, pytest.raises(UnavailableError):
            client.delete_collection("doomed")
    assert own_redis.client.dbsize() > 10
    with Client(redis=own_redis.url) as client:
        assert client.list_collections() == []
        eventually(lambda: own_redis.client.keys() == ONLY_THE_FORMAT)


def test_health_names_who_can_work_and_services_find_a_restarted_indexer():
    def healthy():
        names = set()
        for name, address in addresses.items():
            with closing(remote_service(name, address, client.settings)) as service, suppress(UnavailableError):
                service.check()
                names.add(name)
        return names

    port = free_port()
    addresses = {"indexer": f"127.0.0.1:{port}"}
    with ExitStack() as running:
        indexer = running.enter_context(Process([INTARSIA, "service", "indexer", "--grpc-port", port]))
        for name in "extractor", "matcher", "gateway":
            addresses[name] = running.enter_context(serving(name, **addresses))
        client = running.enter_context(Client(server=addresses["gateway"]))
        eventually(lambda: healthy() == addresses.keys())
        fill(client, "kept")
        indexer.stop(signal.SIGKILL)
        eventually(lambda: healthy() == {"extractor"})
        with pytest.raises(UnavailableError, match="cannot reach the indexer"):
            found(client, "kept")
        indexer.start()
        eventually(lambda: healthy() == addresses.keys())
        assert found(client, "kept") == IDS


def test_a_full_redis_refuses_writes_and_goes_on_searching_and_deleting(own_redis):
    with four_services(redis=own_redis.url) as address, Client(server=address) as client:
        fill(client, "full")
        own_redis.client.config_set("maxmemory", 1)
        for write in (
            lambda: client.upsert("full", "new", DISC_AND_BAR),
            lambda: list(client.upsert_many("full", [Upload("new", DISC_AND_BAR)])),
            lambda: client.update_metadata("full", {IDS[0]: {"n": -1}}),
            lambda: client.create_collection("another"),
        ):
            with pytest.raises(ResourceExhaustedError, match="maxmemory") as raised:
                write()
            assert raised.value.reason == "STORE_FULL"
        assert found(client, "full") == IDS
        assert client.delete_images("full", IDS[0]) == 1
        with Client(redis=own_redis.url) as newcomer:
            assert found(newcomer, "full") == IDS[1:]
        client.delete_collection("full")
        own_redis.client.config_set("maxmemory", 0)
        fill(client, "full")
        assert found(client, "full") == IDS


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if not shutil.which("mount") or subprocess.call(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]):
        pytest.skip("mounting is not allowed here")
    yield folder
    subprocess.check_call(["umount", "--lazy", folder])


def test_a_full_disk_refuses_writes_and_can_still_be_opened_and_searched(small_disk):
    with Client(small_disk) as client:
        fill(client, "full")
    with pytest.raises(OSError, match="No space"):
        (small_disk / "ballast").write_bytes(bytes(5 * 2**20))
    for _ in range(2):
        with Client(small_disk) as client:
            with pytest.raises(ResourceExhaustedError, match="no room"):
                client.upsert("full", "new", DISC_AND_BAR)
            assert found(client, "full") == IDS
    with Client(small_disk) as client:
        (small_disk / "ballast").unlink()
        client.upsert("full", "new", DISC_AND_BAR)
        assert found(client, "full") == [*IDS, "new"]


def test_index_stops_clearly_when_the_store_cannot_grow_and_resumes(tmp_path):
    write_folder(tmp_path / "images", 60)
    with Client() as client:  # Compiles first, since the limit would hit Numba's cache too.
        fill(client, "default")
    command = [INTARSIA, "index", tmp_path / "images"]
    with Process(command, stderr=subprocess.PIPE, text=True) as process:
        resource.prlimit(process.popen.pid, resource.RLIMIT_FSIZE, (2**18, 2**18))
        assert process.popen.communicate()[1].startswith("error: no room to write")
        assert process.popen.returncode == 1
    with Client() as client:
        assert set(IDS) <= set(found(client, "default"))
        client.index("default", tmp_path / "images")
        assert client.count_images("default") == len(IDS) + 60


def test_a_running_indexer_stops_trusting_a_redis_that_starts_to_evict(own_redis):
    with four_services(redis=own_redis.url) as address, Client(server=address) as client:
        client.create_collection("kept")

        def refusal():
            try:
                client.upsert("kept", "a", DISC_AND_BAR)
            except FailedPreconditionError as error:
                return error.reason

        own_redis.client.config_set("maxmemory-policy", "allkeys-random")
        assert eventually(refusal) == "EVICTING_REDIS"
        own_redis.client.config_set("maxmemory-policy", "volatile-lru")
        assert refusal() is None


def test_two_commands_make_and_fill_one_store_while_a_third_reads(tmp_path):
    paths = write_folder(tmp_path / "images", 40)
    with ThreadPoolExecutor(2) as threads:
        commands = [threads.submit(run, "index", *some) for some in (paths[:30], paths[10:])]
        with Client() as client:
            eventually(lambda: found(client, "default"))
            created = [int(command.result().stdout.split()[1]) for command in commands]
            assert sum(created) == len(paths)
            assert found(client, "default") == list(map(str, paths))


def test_ctrl_c_keeps_what_was_indexed_and_the_same_command_resumes(tmp_path):
    paths = write_folder(tmp_path / "images", 120)
    command = [INTARSIA, "index", tmp_path / "images"]
    # A shell starts background jobs with SIGINT ignored, and children inherit that.
    options = {"stderr": subprocess.PIPE, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with Process(command, {"INTARSIA_WORKERS": "1"}, **options) as process, Client() as client:
        seen = eventually(lambda: [image.id for image in client.list_images("default")])
        assert process.stop(signal.SIGINT) == 130
        assert b"Traceback" not in process.popen.stderr.read()
        kept = found(client, "default")
        assert set(seen) <= set(kept) < set(map(str, paths))
        assert f"{len(paths) - len(kept)} created, 0 updated, {len(kept)} unchanged" in run(*command[1:]).stdout


def test_a_used_store_of_a_newer_format_is_refused_untouched(tmp_path):
    with Client(tmp_path) as client:
        fill(client, "default")
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database:
        database.execute("PRAGMA user_version = 99")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "upgrade Intarsia" in run("drop", "default", "--data", tmp_path, code=1).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_export_of_a_newer_format_is_refused(local, monkeypatch):
    file = io.BytesIO()
    local.export_collection("old", file)
    monkeypatch.setattr("intarsia.records.formats.FORMAT_VERSION", 0)
    with pytest.raises(FailedPreconditionError, match="upgrade"):
        local.import_collection(io.BytesIO(file.getvalue()), "copy")
    assert [collection.name for collection in local.list_collections()] == ["old"]


def before_the_alias_moves(monkeypatch, action):
    """After the last copying, when a write to the source would be left behind."""
    edit_catalog = Indexer.edit_catalog

    def interrupted(indexer, request):
        if request.alias.alias == "live":
            action()
        return edit_catalog(indexer, request)

    monkeypatch.setattr(Indexer, "edit_catalog", interrupted)


@pytest.mark.parametrize(
    "write",
    [
        pytest.param(lambda client: client.upsert("live", "late", DISC_AND_BAR), id="upsert"),
        pytest.param(lambda client: client.update_metadata("live", {IDS[0]: {"n": -1}}), id="update"),
        pytest.param(lambda client: client.delete_images("live", IDS[0]), id="delete"),
    ],
)
def test_a_write_too_late_to_be_copied_is_not_acknowledged(local, monkeypatch, write):
    def attempt():
        monkeypatch.undo()
        assert found(local, "live") == IDS
        with pytest.raises(UnavailableError, match="moving the alias"):
            write(local)

    before = list(local.list_images("old"))
    before_the_alias_moves(monkeypatch, attempt)
    list(local.reindex("old", "new", alias="live"))
    assert list(local.list_images("new")) == before
    write(local)
    assert list(local.list_images("new")) != before


def test_a_collection_named_like_the_sign_of_a_switch_holds_no_write_back(local):
    local.create_collection("live (switching)")
    assert local.upsert("live", "new", DISC_AND_BAR).outcome == UpsertResult.CREATED


def test_a_stream_does_not_go_on_writing_where_its_alias_used_to_point(local):
    def uploads():
        yield from (Upload(str(number), DISC_AND_BAR) for number in range(64))  # The client reads this far ahead.
        eventually(lambda: len(results) == 64)
        local.reindex("old", "new", alias="live")
        yield Upload("late", DISC_AND_BAR)

    results = []
    with pytest.raises(UnavailableError, match="moved during this write"):
        local.upsert_many("live", uploads(), progress=results.append)
    assert len(results) == 64


@pytest.mark.parametrize("source", ["old", "live"])
@pytest.mark.parametrize("surviving_calls", [1, 2], ids=["before the move", "after the move"])
def test_a_switch_that_is_cut_short_is_finished_by_running_it_again(local, monkeypatch, source, surviving_calls):
    calls = iter([switching._point] * surviving_calls)
    with monkeypatch.context() as broken:
        broken.setattr(switching, "_point", lambda *given: next(calls, lambda *_: unreachable())(*given))
        with pytest.raises(UnavailableError):
            list(local.reindex(source, "new", alias="live"))
    with pytest.raises(UnavailableError, match="run it again"):
        local.upsert("live", "late", DISC_AND_BAR)
    for _ in range(2):
        list(local.reindex(source, "new", alias="live"))
        local.upsert("live", "late", DISC_AND_BAR)
    assert found(local, "new") == [*IDS, "late"]
    assert [list(collection.aliases) for collection in local.list_collections()] == [["live"], []]


def test_reindexing_notices_a_change_that_is_undone_after_it_was_copied(local, monkeypatch):
    before_next_call(monkeypatch, Indexer, "read_whole", lambda: local.update_metadata("old", {IDS[0]: {"n": -1}}))
    local.reindex("old", "new", progress=lambda _: local.update_metadata("old", {IDS[0]: {"n": 0}}))
    assert list(local.list_images("new")) == list(local.list_images("old"))


def test_no_work_outlives_a_map_that_fails():
    started, finished = threading.Event(), threading.Event()

    def work(is_first):
        if is_first:
            started.wait()
            unreachable()
        started.set()
        finished.wait(0.2)
        finished.set()

    with closing(Workers(2)) as workers:
        with pytest.raises(UnavailableError):
            list(workers.map(work, [True, False]))
        assert finished.is_set()
