"""The gateway as a generated client sees it."""

import queue
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from figures import DISC_AND_BAR
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from grpc_status import rpc_status
from processes import eventually
from stacks import four_services, serving

from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.intarsia_pb2_grpc import IntarsiaStub


@pytest.fixture
def channel(gateway):
    with grpc.insecure_channel(gateway) as channel:
        yield channel


def test_errors_have_a_status_a_message_and_a_reason(channel):
    with pytest.raises(grpc.RpcError) as raised:
        IntarsiaStub(channel).GetCollection(api.GetCollectionRequest(name="é" * 20_000))
    info = ErrorInfo()
    rpc_status.from_call(raised.value).details[0].Unpack(info)
    assert (raised.value.code(), info.reason) == (grpc.StatusCode.NOT_FOUND, "UNKNOWN_COLLECTION")
    assert "no collection 'éé" in raised.value.details()


def test_a_stream_answers_each_image_without_waiting_for_the_next(channel):
    stub, requests = IntarsiaStub(channel), queue.SimpleQueue()
    stub.CreateCollection(api.CreateCollectionRequest(name="stream"))
    results = stub.UpsertImages(iter(requests.get, None), timeout=120)
    for image_id in "abc":
        requests.put(api.UpsertImagesRequest(collection="stream", images=[{"id": image_id, "data": DISC_AND_BAR}]))
        assert next(results) == api.UpsertResult(id=image_id, outcome="CREATED")
    requests.put(api.UpsertImagesRequest(images=[{"id": "a", "content_hash": "another"}]))
    assert next(results).error.status == "NOT_FOUND"
    requests.put(None)
    assert list(results) == []
    stub.DeleteCollection(api.DeleteCollectionRequest(name="stream"))


def test_reflection_describes_the_api(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    assert "intarsia.v1.Intarsia" in database.get_services()
    assert database.FindFileContainingSymbol("intarsia.v1.SearchRequest").name == "intarsia/v1/intarsia.proto"


def test_health_follows_redis_through_every_hop(own_redis):
    with four_services(redis=own_redis.url) as address, grpc.insecure_channel(address) as channel:

        def is_serving():
            status = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status
            return status == health_pb2.HealthCheckResponse.SERVING

        assert is_serving()
        own_redis.stop()
        eventually(lambda: not is_serving())
        alive = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service="liveness"))
        assert alive.status == alive.SERVING
        with pytest.raises(grpc.RpcError, match="Redis"):
            IntarsiaStub(channel).ListCollections(api.ListCollectionsRequest())
        own_redis.start()
        eventually(is_serving)


def test_a_malformed_or_missing_request_is_named(channel):
    search = channel.stream_unary("/intarsia.v1.Intarsia/Search")
    for messages, cause in ([b"\xff"], "malformed"), ([], "without its request"):
        with pytest.raises(grpc.RpcError, match=cause) as raised:
            search(iter(messages))
        assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_health_watchers_that_come_and_go_do_not_stall_the_server():
    request = health_pb2.HealthCheckRequest()
    with serving("extractor") as address, grpc.insecure_channel(address) as channel:
        health = health_pb2_grpc.HealthStub(channel)

        def watch(_):
            for _ in range(50):
                watching = health.Watch(request, timeout=30)
                assert next(watching).status == health_pb2.HealthCheckResponse.SERVING
                watching.cancel()

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(watch, range(8)))
