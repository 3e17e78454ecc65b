"""Answers that are lost, and writes that arrive late."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from figures import DISC_AND_BAR, random_file
from processes import Served, eventually
from stacks import four_services

from intarsia import Client, Upload
from intarsia.common.files import content_hash
from intarsia.errors import AlreadyExistsError, DeadlineExceededError, UnavailableError
from intarsia.extractor import service as extractor
from intarsia.gateway.http.server import HttpServer
from intarsia.gateway.service import Gateway
from intarsia.indexer.store.redis_store import RedisStore
from intarsia.rpc.call import current_call
from intarsia.rpc.reception import Reception
from intarsia.v1.intarsia_pb2 import UpsertResult


def check_first_answers(client, lose_next_answer):
    lose_next_answer()
    created = client.create_collection("retried")
    assert created.uid == client.get_collection("retried").uid
    with pytest.raises(AlreadyExistsError):
        client.create_collection("retried")
    lose_next_answer()
    assert client.upsert("retried", "a", DISC_AND_BAR, {"n": 0}).outcome == UpsertResult.CREATED
    client.upsert_many("retried", [Upload(str(n), DISC_AND_BAR, {"n": n}) for n in range(1, 6)])
    lose_next_answer()
    assert [result.outcome for result in client.update_metadata("retried", {"a": {"n": -1}})] == [UpsertResult.UPDATED]
    lose_next_answer()
    assert client.delete_images("retried", "a", "1", "never") == 2
    assert client.delete_images("retried", "a", "1", "never") == 0
    lose_next_answer()
    assert client.delete_images("retried", where="n > 2") == 3
    lose_next_answer()
    assert client.set_alias("again", "retried") is None
    lose_next_answer()
    assert client.set_alias("again", None) == "retried"
    lose_next_answer()
    client.delete_collection("retried")


@pytest.mark.parametrize("hop", ["gateway", "indexer"])
def test_a_lost_reply_is_given_again(own_redis, monkeypatch, hop):
    due = []

    def losing(write):
        def call(*arguments, **options):
            made = write(*arguments, **options)
            if due and current_call.get().request_id:  # Not the indexer's own upkeep.
                raise UnavailableError(due.pop())
            return made

        return call

    calls = "create_collection", "delete_collection", "set_alias", "upsert_image", "update_metadata", "delete_images"
    owner, methods = (Gateway, calls) if hop == "gateway" else (RedisStore, ("write", "swap"))
    for method in methods:
        monkeypatch.setattr(owner, method, losing(getattr(owner, method)))
    with four_services(redis=own_redis.url) as address, Client(server=address) as client:
        check_first_answers(client, lambda: pytest.fail("nothing was lost") if due else due.append("lost"))


def test_a_reply_that_redis_loses_is_given_again(own_redis):
    due = threading.Event()

    def relay(caller):
        with caller, socket.create_connection(("127.0.0.1", own_redis.port)) as server, suppress(OSError):
            doomed = threading.Event()

            def answer():
                with suppress(OSError):
                    while (data := server.recv(2**16)) and not doomed.is_set():
                        caller.sendall(data)
                    caller.shutdown(socket.SHUT_RDWR)

            threading.Thread(target=answer, daemon=True).start()
            while data := caller.recv(2**20):
                if b"EVAL" in data and (b"trail" in data) and due.is_set():
                    due.clear()
                    doomed.set()
                server.sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        with Client(redis=f"redis://127.0.0.1:{listener.getsockname()[1]}") as client:
            check_first_answers(client, lambda: pytest.fail("nothing was lost") if due.is_set() else due.set())


def test_an_idempotency_key_works_over_http_and_hides_no_other_write(tmp_path):
    with Served(tmp_path) as server, httpx.Client(base_url=server.url, headers={"Idempotency-Key": "one"}) as http:
        first, again, other = (http.post("/v1/CreateCollection", json={"name": name}).json() for name in "aab")
    assert (first == again, first["name"], other["name"]) == (True, "a", "b")


@pytest.fixture
def held(monkeypatch):
    """Holds a method's next call until `release`, which waits for it to end."""

    class Held:
        def __init__(self, owner, method):
            self.reached, self.released, self.done = (threading.Event() for _ in range(3))
            original = getattr(owner, method)

            def late(*arguments, **options):
                monkeypatch.setattr(owner, method, original)
                self.reached.set()
                self.released.wait(60)
                try:
                    return original(*arguments, **options)
                finally:
                    self.done.set()

            monkeypatch.setattr(owner, method, late)

        def release(self):
            assert self.reached.wait(60)
            self.released.set()
            assert self.done.wait(60)

    return Held


@pytest.mark.parametrize("stall", [(extractor, "source_picture"), (RedisStore, "write")], ids=["extractor", "store"])
@pytest.mark.parametrize("later", ["another picture", "the stored picture", "a deletion"])
def test_a_write_that_timed_out_does_not_replace_a_later_one(gateway, remote, held, stall, later):
    remote.create_collection("late")
    remote.upsert("late", "a", DISC_AND_BAR)
    if later == "a deletion":
        remote.delete_images("late", "a")
    hold = held(*stall)
    with Client(server=gateway, timeout=0.5) as hasty, pytest.raises(DeadlineExceededError):
        hasty.upsert("late", "a", random_file(1))
    hold.reached.wait(60)
    kept = {"another picture": [random_file(2)], "the stored picture": [DISC_AND_BAR], "a deletion": []}[later]
    remote.upsert("late", "a", *kept) if kept else remote.delete_images("late", "a")
    hold.release()
    assert [image.content_hash for image in remote.list_images("late")] == list(map(content_hash, kept))
    remote.delete_collection("late")


def test_a_drop_that_timed_out_spares_the_next_collection_of_that_name(gateway, remote, held):
    remote.create_collection("reborn")
    hold = held(RedisStore, "swap")
    with Client(server=gateway, timeout=0.5) as hasty, pytest.raises(DeadlineExceededError):
        hasty.delete_collection("reborn")
    remote.delete_collection("reborn")
    uid = remote.create_collection("reborn").uid
    hold.release()
    assert remote.get_collection("reborn").uid == uid
    remote.delete_collection("reborn")


def test_a_write_whose_http_caller_has_left_is_not_made(tmp_path, held, caplog):
    with Client(tmp_path, http_port=0) as client:
        client.create_collection("left")
        server = HttpServer(client._gateway, Reception("gateway", client.settings), client.settings)
        hold = held(extractor, "source_picture")
        caplog.set_level("INFO", "intarsia")
        url = f"{server.url}/v1/UpsertImage?collection=left&image.id=a"
        with pytest.raises(httpx.ReadTimeout):
            httpx.post(url, files={"image.data": random_file(1)}, timeout=0.5)
        client.upsert("left", "a", DISC_AND_BAR)
        hold.release()
        eventually(lambda: "UpsertImage" in caplog.messages)
        server.stop()
        assert client.get_image("left", "a").content_hash == content_hash(DISC_AND_BAR)


def test_writers_that_share_trails_all_succeed(client, name):
    client.upsert_many(name, [Upload(str(n), DISC_AND_BAR) for n in range(200)])

    def update(field):
        return {result.outcome for result in client.update_metadata(name, {str(n): {field: n} for n in range(200)})}

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(update, "abcd")) == [{UpsertResult.UPDATED}] * 4
    assert client.count_images(name, "a exists and b exists and c exists and d exists") == 200
