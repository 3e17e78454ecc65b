"""Replicas that join and leave, and more calls than a service can take."""

import queue
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import grpc
import httpx
import pytest
from dnslib import QTYPE, RR, A
from dnslib.server import DNSLogger, DNSServer
from figures import random_file
from grpc_health.v1 import health_pb2, health_pb2_grpc
from processes import INTARSIA, Process, eventually, free_port, load, wait_for_more
from stacks import serving

from intarsia import Client, Upload
from intarsia.common.settings import Settings
from intarsia.errors import FailedPreconditionError, ResourceExhaustedError
from intarsia.gateway.http.server import HttpServer
from intarsia.rpc.contracts import DESCRIPTORS
from intarsia.rpc.reception import Reception
from intarsia.rpc.server import Server
from intarsia.runtime.assembly import alone, everything, remote
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.intarsia_pb2_grpc import IntarsiaStub


@contextmanager
def name_server(hosts):
    """Answers every name with the addresses that are in `hosts` at the time. Yields its port."""

    class Resolver:
        def resolve(self, request, _):
            reply = request.reply()
            if request.q.qtype == QTYPE.A:
                reply.add_answer(*(RR(request.q.qname, rdata=A(host), ttl=0) for host in hosts))
            return reply

    server = DNSServer(Resolver(), "127.0.0.1", 0, logger=DNSLogger(logf=lambda _: None))
    server.start_thread()
    try:
        yield server.server.server_address[1]
    finally:
        server.stop()
        server.server.server_close()


class Replica(Process):
    def __init__(self, name, host, port, folder, indexer):
        self._log, self._address = folder / f"{name}-{host}", f"{host}:{port}"
        with self._log.open("w") as log:
            command = [INTARSIA, "service", name, "--host", host, "--grpc-port", port]
            super().__init__(command, {"INTARSIA_INDEXER": indexer}, stderr=log)

    def is_listening(self):
        return f"gRPC on {self._address}" in self._log.read_text()

    def has_answered(self):
        return '"status": "OK"' in self._log.read_text()


def test_matchers_and_extractors_join_through_dns_and_leave_with_no_failed_search(shared_redis, tmp_path, monkeypatch):
    addresses, listed = ["127.0.78.1", "127.0.78.2", "127.0.78.3"], []
    ports = {"extractor": free_port(), "matcher": free_port()}
    name, pictures = uuid.uuid4().hex, [random_file(seed) for seed in range(4)]

    def search(number):
        time.sleep(0.01)
        request = api.SearchRequest(collection=name, query={"image": pictures[number % 4]})
        assert stub.Search(request, 120).results[0].id == str(number % 4)

    with ExitStack() as stack:
        dns = stack.enter_context(name_server(listed))
        indexer = stack.enter_context(serving("indexer", redis=shared_redis.url))
        first, second, third = (
            [stack.enter_context(Replica(kind, host, port, tmp_path, indexer)) for kind, port in ports.items()]
            for host in addresses
        )
        eventually(lambda: all(replica.is_listening() for replica in first + second + third), 240)
        listed.append(addresses[0])
        targets = {kind: f"dns://127.0.0.1:{dns}/replicas.test:{port}" for kind, port in ports.items()}
        gateway = stack.enter_context(serving("gateway", indexer=indexer, **targets))
        client = stack.enter_context(Client(server=gateway))
        # Unlike the client, this does not retry, so it would show any failure.
        stub = IntarsiaStub(stack.enter_context(grpc.insecure_channel(gateway)))
        client.create_collection(name)
        stack.callback(client.delete_collection, name)
        list(client.upsert_many(name, [Upload(str(seed), picture) for seed, picture in enumerate(pictures)]))
        with load(search, 3) as (answers, errors):
            wait_for_more(answers)
            assert not any(replica.has_answered() for replica in second + third)
            listed.extend(addresses[1:])
            eventually(lambda: all(replica.has_answered() for replica in second + third))
            assert [replica.stop(signal.SIGTERM) for replica in first] == [0, 0]
            for replica in second:
                wait_for_more(answers)
                replica.popen.send_signal(signal.SIGSTOP)  # So that it dies with calls in hand.
                time.sleep(0.3)
                replica.stop(signal.SIGKILL)
            wait_for_more(answers)
        assert errors == []


def test_each_indexer_replica_sees_every_write_that_the_other_acknowledged(shared_redis):
    name = uuid.uuid4().hex
    with ExitStack() as stack:
        extractor, clients = stack.enter_context(serving("extractor")), []
        for _ in range(2):
            indexer = stack.enter_context(serving("indexer", redis=shared_redis.url))
            matcher = stack.enter_context(serving("matcher", indexer=indexer))
            gateway = stack.enter_context(serving("gateway", extractor=extractor, indexer=indexer, matcher=matcher))
            clients.append(stack.enter_context(Client(server=gateway)))
        clients[0].create_collection(name)
        stack.callback(clients[0].delete_collection, name)
        for seed in range(20):
            writer, reader = clients[seed % 2], clients[1 - seed % 2]
            writer.upsert(name, str(seed), random_file(seed))
            assert reader.search(name, random_file(seed)).results[0].id == str(seed)
            if seed % 3 == 0:
                reader.delete_images(name, str(seed))
                assert str(seed) not in [result.id for result in writer.search(name, random_file(seed)).results]


def test_a_replica_that_is_not_serving_gets_no_calls_while_another_serves(shared_redis, own_redis):
    def answerers():
        replies = (indexers.list_collections(api.ListCollectionsRequest()).collections for _ in range(8))
        return {any(collection.name == "own" for collection in reply) for reply in replies}

    with Client(redis=own_redis.url) as client:
        client.create_collection("own")
    with (
        serving("indexer", redis=shared_redis.url) as well,
        serving("indexer", redis=own_redis.url) as ailing,
        closing(remote("indexer", f"ipv4:{well},{ailing}", Settings())) as indexers,
        closing(remote("indexer", ailing, Settings())) as only_ailing,
    ):
        eventually(lambda: answerers() == {True, False})
        own_redis.client.config_set("maxmemory-policy", "allkeys-lru")  # It would fail calls, and not to be retried.
        eventually(lambda: answerers() == {False})
        assert answerers() == {False}
        indexers.check()
        with pytest.raises(FailedPreconditionError, match="noeviction"):
            only_ailing.list_collections(api.ListCollectionsRequest())
        own_redis.client.config_set("maxmemory-policy", "noeviction")
        eventually(lambda: answerers() == {True, False})


class Gate:
    """Holds a service's method at its start, as slow work would."""

    def __init__(self, service, method):
        self.held, self.opened = [], threading.Event()
        work = getattr(service, method)

        def waiting(request):
            self.held.append(request)
            self.opened.wait(120)
            return work(request)

        setattr(service, method, waiting)

    def close(self):
        self.opened.set()


@pytest.fixture
def small_gateway(tmp_path):
    """Takes four calls at once. CountImages waits at a gate."""
    settings = Settings(data=tmp_path, max_calls=4)
    with ExitStack() as stack:
        service, reception = everything(settings, is_server=True), Reception("gateway", settings)
        stack.callback(service.close)
        gate = Gate(service, "count_images")
        server = Server(DESCRIPTORS["gateway"], service, reception, settings, 0)
        stack.callback(server.stop)
        web = HttpServer(service, reception, settings)
        stack.callback(web.stop)
        channel = stack.enter_context(grpc.insecure_channel(server.address))
        stub = IntarsiaStub(channel)
        stub.CreateCollection(api.CreateCollectionRequest(name="c"))
        stub.UpsertImage(api.UpsertImageRequest(collection="c", image={"id": "a", "data": random_file(0)}))
        stack.callback(gate.close)
        yield channel, stack.enter_context(httpx.Client(base_url=web.url, timeout=120)), gate


SEARCH = api.SearchRequest(collection="c", query={"id": "a"})
UPSERT = api.UpsertImagesRequest(collection="c", images=[{"id": "b", "data": random_file(1)}])


def test_overload_is_refused_on_grpc_and_http_while_health_answers(small_gateway):
    channel, http, gate = small_gateway
    stub = IntarsiaStub(channel)
    held = [stub.CountImages.future(api.CountImagesRequest(collection="c")) for _ in range(4)]
    eventually(lambda: len(gate.held) == 4)
    flood = [stub.Search.future(SEARCH, 120) for _ in range(200)]
    health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), 120)
    assert health.status == health.SERVING
    assert {call.code() for call in flood} == {grpc.StatusCode.RESOURCE_EXHAUSTED}
    refused = http.get("/v1/ListCollections")
    assert (refused.status_code, refused.json()["error"]["reason"]) == (429, "OVERLOADED")
    assert http.get("/health").status_code == 200
    gate.close()
    assert [call.result().count for call in held] == [1] * 4
    assert http.get("/v1/ListCollections").status_code == 200


def test_imports_leave_half_of_a_gateway_to_searches_and_give_their_share_back(small_gateway):
    channel, http, _ = small_gateway
    stub, feeds = IntarsiaStub(channel), []

    def start_import():
        feeds.append(feed := queue.SimpleQueue())
        feed.put(UPSERT)
        results = stub.UpsertImages(iter(feed.get, None), 120)
        next(results)
        return results

    imports = [start_import(), start_import()]
    with pytest.raises(grpc.RpcError, match="writes and streams"):
        start_import()
    assert http.post("/v1/DeleteImages", json={"collection": "c", "ids": ["a"]}).status_code == 429
    assert stub.Search(SEARCH).results
    assert http.get("/v1/Search", params={"collection": "c", "query.id": "a"}).status_code == 200
    for results in imports:
        results.cancel()
    imports = [eventually(start_import), eventually(start_import)]
    for feed in feeds:
        feed.put(None)
    assert [list(results) for results in imports] == [[], []]


def test_imports_leave_half_of_an_extractor_to_searches_and_wait_their_turn(shared_redis):
    settings, name = Settings(max_calls=2), uuid.uuid4().hex
    with ExitStack() as stack:
        service = alone("extractor", settings)
        gate = Gate(service, "extract")
        extractor = Server(DESCRIPTORS["extractor"], service, Reception("extractor", settings), settings, 0)
        stack.callback(extractor.stop)
        indexer = stack.enter_context(serving("indexer", redis=shared_redis.url))
        matcher = stack.enter_context(serving("matcher", indexer=indexer))
        gateway = serving("gateway", extractor=extractor.address, indexer=indexer, matcher=matcher, workers=4)
        client = stack.enter_context(Client(server=stack.enter_context(gateway)))
        client.create_collection(name)
        stack.callback(client.delete_collection, name)
        pool = stack.enter_context(ThreadPoolExecutor(5))
        stack.callback(gate.close)

        imports = [pool.submit(client.upsert_many, name, [Upload(str(n), random_file(n))]) for n in range(4)]
        eventually(lambda: gate.held)
        search = pool.submit(client.search, name, random_file(0))
        eventually(lambda: len(gate.held) == 2)
        assert [request.with_previews for request in gate.held] == [True, False]
        with pytest.raises(ResourceExhaustedError, match="the extractor has all the calls"):
            client.search(name, random_file(0))
        gate.close()
        assert not search.exception()
        assert [next(results.result()).outcome for results in imports] == [api.UpsertResult.CREATED] * 4
