import sqlite3
import uuid
from contextlib import closing

import pytest
from changes import new_collection, put
from processes import RedisCluster

from intarsia.errors import FailedPreconditionError, InvalidArgumentError, ResourceExhaustedError, UnavailableError
from intarsia.indexer.store.base import LOG_LENGTH, Change, Shelf, Swap
from intarsia.indexer.store.redis_store import RedisStore
from intarsia.indexer.store.sqlite_store import FILE_NAME, SqliteStore


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def store(request, tmp_path, shared_redis):
    server = request.getfixturevalue("cluster").nodes[-1] if request.param == "cluster" else shared_redis
    with closing(SqliteStore(tmp_path) if request.param == "sqlite" else RedisStore(server.url)) as store:
        yield store


def test_swaps_are_made_together_or_not_at_all(store):
    register = uuid.uuid4().hex
    assert store.swap(Swap(register, "a", b"", b"*"), Swap(register, "b", None, b"="))
    assert not store.swap(Swap(register, "b", None, b"3"), Swap(register, "a", b"", b"4"))
    assert store.items(register) == {"a": b"*", "b": b"="}
    assert store.swap(Swap(register, "a", b"*", None), Swap(register, "b", b"=", b""))
    assert (store.get(register, "a"), store.get(register, "b")) == (b"*", b"")


def test_a_change_needs_the_entry_that_it_expects(store):
    collection = new_collection()
    assert store.write(collection, [put("a"), put("b")]) == [True, True]
    assert store.write(collection, [put("a", b"lost"), put("b", b"new", b"entry")]) == [False, True]
    assert store.read(collection, Shelf.PREVIEWS, ["b", "c", "a"]) == [b"\0record of new", b"", b"\0record of entry"]


def test_scans_cover_every_image_once_over_the_partitions(store):
    collection = new_collection(2)
    ids = [f"{{{number}}}:é/\0'" for number in range(4500)]
    store.write(collection, [put(image_id) for image_id in ids])
    found = [key for part in range(2) for batch in store.scan(collection, Shelf.ENTRIES, part) for key in batch]
    assert sorted(found) == sorted(ids)
    assert store.read(collection, Shelf.ENTRIES, ids) == [b"entry"] * len(ids)


def test_the_log_names_what_changed_until_it_forgets_a_position(store):
    collection = new_collection(1)
    assert store.read_logs(collection, {0: ""})[0] == ("", [])
    store.write(collection, [put("a")])
    start, changed = store.read_logs(collection, {0: ""})[0]
    assert changed is None
    store.write(collection, [put('"é\0'), put("a", b"", b"entry")])
    store.write(collection, [put("x")], logged=False)
    position, changed = store.read_logs(collection, {0: start})[0]
    assert changed == ['"é\0', "a"]
    assert store.read_logs(collection, {0: position})[0] == (position, [])
    for number in range(LOG_LENGTH):
        store.write(collection, [put(str(number))])
    assert store.read_logs(collection, {0: position})[0].changed is None


def test_a_change_with_no_values_only_compares(store):
    collection = new_collection(1)
    store.write(collection, [put("a")])
    position = store.read_logs(collection, {0: ""})[0].position
    assert store.write(collection, [Change("a", b"entry", {}), Change("b", b"entry", {})]) == [True, False]
    assert store.read_logs(collection, {0: position})[0] == (position, [])


def test_purging_leaves_other_collections_alone(store):
    doomed, kept = new_collection(), new_collection()
    for collection in doomed, kept:
        store.write(collection, [put("a")])
    store.purge(doomed)
    assert [store.read(collection, Shelf.ENTRIES, ["a"]) for collection in (doomed, kept)] == [[b""], [b"entry"]]


def test_a_full_redis_refuses_writes_whole_but_reads_and_deletes(own_redis):
    store, collection = RedisStore(own_redis.url), new_collection()
    store.write(collection, [put("a")])
    own_redis.client.config_set("maxmemory", 1)
    with pytest.raises(ResourceExhaustedError, match="memory limit"):
        store.write(collection, [put("b")])
    assert store.read(collection, Shelf.ENTRIES, ["a", "b"]) == [b"entry", b""]
    assert store.write(collection, [put("a", b"", b"entry")]) == [True]


def test_a_redis_that_evicts_is_refused(own_redis):
    own_redis.client.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(FailedPreconditionError, match="noeviction"):
        RedisStore(own_redis.url).write(new_collection(), [put("a")])
    assert own_redis.client.keys() == []


def test_redis_is_unavailable_while_down_and_then_reconnects(own_redis):
    store, collection = RedisStore(own_redis.url), new_collection()
    store.write(collection, [put("a")])
    own_redis.stop()
    with pytest.raises(UnavailableError):
        store.check()
    own_redis.start()
    assert store.read(collection, Shelf.ENTRIES, ["a"]) == [b"entry"]


def test_a_newer_format_is_refused_untouched(tmp_path, own_redis):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database:
        database.execute("PRAGMA user_version = 99")
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(FailedPreconditionError, match="format 99"):
        SqliteStore(tmp_path)
    assert (tmp_path / FILE_NAME).read_bytes() == before

    own_redis.client.hset("intarsia:{registers}:store", "format", 99)
    with pytest.raises(FailedPreconditionError, match="format 99"):
        RedisStore(own_redis.url).write(new_collection(), [put("a")])
    assert own_redis.client.dbsize() == 1


def test_one_evicting_master_of_a_cluster_is_refused(cluster):
    with closing(RedisStore(cluster.nodes[0].url)) as store:
        for master in cluster.masters():
            master.client.config_set("maxmemory-policy", "allkeys-lru")
            with pytest.raises(FailedPreconditionError, match="noeviction"):
                store.check()
            master.client.config_set("maxmemory-policy", "noeviction")
            store.check()


def test_a_scan_misses_nothing_when_redis_restarts_under_it(own_redis):
    store, collection = RedisStore(own_redis.url), new_collection(1)
    ids = set(map(str, range(6000)))
    store.write(collection, [put(image_id) for image_id in ids])
    batches = store.scan(collection, Shelf.ENTRIES, 0)
    first = next(batches)
    own_redis.stop()
    own_redis.start()
    assert len(first) < len(ids)
    assert set(first).union(*batches) == ids


def test_a_search_with_nothing_new_costs_one_command_for_all_logs(own_redis):
    store, collection = RedisStore(own_redis.url), new_collection(8)
    store.write(collection, [put(str(number)) for number in range(100)])
    positions = {part: tail.position for part, tail in store.read_logs(collection, dict.fromkeys(range(8), "")).items()}
    own_redis.client.config_resetstat()
    assert store.read_logs(collection, positions) == {part: (at, []) for part, at in positions.items()}
    assert own_redis.client.info("commandstats").keys() == {"cmdstat_mget", "cmdstat_config|resetstat"}


def test_the_url_gives_the_password_and_the_database(own_redis):
    own_redis.client.config_set("requirepass", "p@ss")
    with pytest.raises(UnavailableError, match="password"):
        RedisStore(f"redis://:wrong@127.0.0.1:{own_redis.port}").check()
    RedisStore(f"redis://:p%40ss@127.0.0.1:{own_redis.port}/3").check()
    assert list(own_redis.client.info("keyspace")) == ["db3"]
    for url in "localhost:6379", "redis://localhost?colour=red":
        with pytest.raises(InvalidArgumentError, match="URL"):
            RedisStore(url)
