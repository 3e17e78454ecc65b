"""Redis with replicas, alone and as a cluster: failover, resharding and rollback."""

import signal
import subprocess
from contextlib import closing, contextmanager

import pytest
from changes import new_collection, put
from figures import random_file
from processes import RedisCluster, RedisServer, RedisWithReplica, eventually, load, wait_for_more, wait_for_replica

from intarsia import Client
from intarsia.errors import UnavailableError
from intarsia.indexer.store import redis_node
from intarsia.indexer.store.base import Change, Shelf, Swap
from intarsia.indexer.store.redis_store import RedisStore


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    for node in running_cluster.nodes:
        if node.popen.poll() is not None:
            node.start()
    running_cluster.settle()
    return running_cluster


@pytest.fixture(scope="module")
def running_pair(tmp_path_factory):
    with RedisWithReplica(tmp_path_factory.mktemp("pair")) as pair:
        yield pair


@pytest.fixture
def pair(running_pair):
    running_pair.replica.client.replicaof("127.0.0.1", running_pair.master.port)
    wait_for_replica(running_pair.master)
    return running_pair


@contextmanager
def frozen(replica):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(redis_node, "REPLICA_WAIT_MS", 100)
        replica.popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            replica.popen.send_signal(signal.SIGCONT)


def test_a_write_is_not_acknowledged_while_the_replica_is_silent(pair):
    store, collection = RedisStore(pair.master.url), new_collection()
    with frozen(pair.replica):
        for change in put("a"), put("a"), Change("a", b"entry", {}):  # The later two find it there already.
            with pytest.raises(UnavailableError) as raised:
                store.write(collection, [change])
            assert raised.value.reason == "NOT_REPLICATED"
        with pytest.raises(UnavailableError, match="replica"):
            store.swap(Swap("register", "key", None, b"value"))
        assert store.read(collection, Shelf.ENTRIES, ["a"]) == [b"entry"]
    assert store.write(collection, [Change("a", b"entry", {})]) == [True]
    assert sorted(pair.replica.client.keys()) == sorted(pair.master.client.keys())


def test_an_upsert_sent_again_waits_for_the_replica_too(pair):
    with Client(redis=pair.master.url) as client:
        client.create_collection("again")
        with frozen(pair.replica):
            for _ in range(2):
                with pytest.raises(UnavailableError, match="replica"):
                    client.upsert("again", "a", random_file(0))


def test_a_master_left_alone_acknowledges_unless_redis_is_told_not_to(pair):
    store, collection = RedisStore(pair.master.url), new_collection()
    with pytest.raises(UnavailableError, match="is a replica"):
        RedisStore(pair.replica.url).check()
    pair.replica.client.replicaof("NO", "ONE")
    eventually(lambda: not pair.master.client.info("replication")["connected_slaves"])
    assert store.write(collection, [put("a")]) == [True]
    pair.master.client.config_set("min-replicas-to-write", 1)
    with pytest.raises(UnavailableError, match="NOREPLICAS"):
        store.write(collection, [put("b")])
    assert store.read(collection, Shelf.ENTRIES, ["a", "b"]) == [b"entry", b""]
    pair.master.client.config_set("min-replicas-to-write", 0)


def test_an_indexer_forgets_what_redis_has_rolled_back(tmp_path):
    def found():
        return sorted(result.id for result in client.search("c", random_file(0), top_k=100).results)

    with RedisServer(tmp_path) as server, Client(redis=server.url) as client:
        client.create_collection("c", partitions=1)
        for seed, image_id in enumerate("ab"):
            client.upsert("c", image_id, random_file(seed))
        server.client.save()
        client.upsert("c", "lost", random_file(2))
        client.delete_images("c", "a")
        assert found() == ["b", "lost"]
        server.stop(signal.SIGKILL)
        server.start()
        with Client(redis=server.url) as other:  # The log grows past the first indexer's position.
            for seed, image_id in enumerate("cde"):
                other.upsert("c", image_id, random_file(3 + seed))
        assert (found(), client.count_images("c")) == (list("abcde"), 5)


def test_slots_move_under_writes(cluster):
    source, target, _ = cluster.masters()
    collection = new_collection(32)

    def write(number):
        eventually(lambda: store.write(collection, [put(str(number))]))
        return str(number)

    with closing(RedisStore(source.url)) as store:
        store.write(collection, [put(f"early {number}") for number in range(200)])
        ids = [node.client.execute_command("CLUSTER MYID").decode() for node in (source, target)]
        keys = source.client.keys(f"*{collection.uid}*:entries")
        slot = source.client.execute_command("CLUSTER KEYSLOT", keys[0])
        with load(write, 2) as (written, errors):
            target.client.execute_command("CLUSTER SETSLOT", slot, "IMPORTING", ids[0])
            source.client.execute_command("CLUSTER SETSLOT", slot, "MIGRATING", ids[1])
            subprocess.run(  # It finishes the move.
                ["redis-cli", "--cluster", "fix", f"127.0.0.1:{source.port}"], check=True, capture_output=True
            )
            wait_for_more(written, 100)
        assert target.client.exists(keys[0])
        everything = written + [f"early {number}" for number in range(200)]
        assert (store.read(collection, Shelf.ENTRIES, everything), errors) == ([b"entry"] * len(everything), [])


def test_a_failover_loses_nothing_acknowledged_and_needs_no_help(cluster):
    def upsert(number):
        return client.upsert("c", str(number), picture).id

    picture = random_file(0)
    RedisStore(cluster.nodes[0].url).check()
    # The worst one to lose: it holds the list of collections, and is the only node that the client was told of.
    (doomed,) = [master for master in cluster.masters() if master.client.keys("intarsia:{registers}:*")]
    with Client(redis=doomed.url) as client:
        client.create_collection("c", partitions=32)
        with load(upsert, 2) as (acknowledged, errors):
            wait_for_more(acknowledged, 40)
            doomed.stop(signal.SIGKILL)
            eventually(lambda: len(cluster.masters()) == 3)
            wait_for_more(acknowledged, 40)
        assert {type(error) for error in errors} == {UnavailableError}
        found = {result.id for result in client.search("c", picture, top_k=10_000, exact=True).results}
        assert found >= set(acknowledged)
    with Client(redis=cluster.masters()[0].url) as fresh:
        assert {image.id for image in fresh.list_images("c")} == found
