"""Calls a service in another process through the methods that its class has."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message_factory import GetMessageClass
from google.rpc import error_details_pb2
from grpc_health.v1 import health_pb2
from grpc_status import rpc_status

from intarsia.common.settings import Settings
from intarsia.errors import IntarsiaError, InvalidArgumentError, UnavailableError, error_from
from intarsia.rpc.call import BULK, IDEMPOTENCY_KEY, REQUEST_ID, SHARD, Call, current_call, python_name
from intarsia.rpc.capacity import OVERLOADED
from intarsia.rpc.channels import open_channels
from intarsia.rpc.shards import WHOLE, Shard
from intarsia.v1 import intarsia_pb2 as api

_CHECK_SECONDS = 2
_CHECK: Any = health_pb2.DESCRIPTOR.services_by_name["Health"].methods_by_name["Check"]
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 1.0


class Remote:
    """Spreads calls over every address of `target`, and raises the same errors as a local service."""

    def __init__(
        self, descriptor: ServiceDescriptor, target: str, keys: list[str], settings: Settings, shard: Shard = WHOLE
    ) -> None:
        if not all(key.isascii() and key.isprintable() for key in keys[:1]):  # gRPC's own error would print it.
            raise InvalidArgumentError("a key or secret may hold only printable ASCII characters", "BAD_SETTING")
        self._constant_headers = [("authorization", f"Bearer {key}") for key in keys[:1]]
        if shard != WHOLE:
            self._constant_headers.append((SHARD, str(shard)))
        self._name = f"the {descriptor.name.lower()} service at {target}"
        self._channels = open_channels(descriptor, target, settings)
        self._check = self._caller(_CHECK, _CHECK_SECONDS)
        for method in descriptor.methods:
            is_stream = method.client_streaming or method.server_streaming
            caller = self._streamer(method) if is_stream else self._caller(method, settings.timeout)
            setattr(self, python_name(method), caller)

    def check(self) -> None:
        if self._check(health_pb2.HealthCheckRequest()).status != health_pb2.HealthCheckResponse.SERVING:
            raise UnavailableError(f"{self._name} is not serving")

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def _caller(self, method: MethodDescriptor, seconds: float) -> Callable[[Any], Any]:
        stubs = [_stub(channel, method) for channel in self._channels]

        def call(request: Any) -> Any:
            outer = current_call.get()
            headers, deadline = self._headers(outer), min(outer.deadline, time.monotonic() + seconds)
            choice, pause = 0, _FIRST_PAUSE_SECONDS
            while True:
                try:
                    return stubs[choice](request, deadline - time.monotonic(), headers)
                except grpc.RpcError as failure:
                    error = self._error(failure)
                if error.reason == "UNAVAILABLE" and choice + 1 < len(stubs):
                    choice += 1
                elif error.reason == OVERLOADED and outer.is_bulk and time.monotonic() + pause < deadline:
                    time.sleep(pause)  # An import that has been let in slows down, and does not fail halfway.
                    pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
                else:
                    raise error

        return call

    def _streamer(self, method: MethodDescriptor) -> Callable[[Any], Any]:
        stub = _stub(self._channels[0], method)

        def call(request: Any) -> Iterator[Any]:
            faults: list[Exception] = []
            sent = _noting(request, faults) if method.client_streaming else request
            try:
                # A stream lasts as long as its data; the calls that it leads to each have a deadline.
                reply = stub(sent, None, self._headers(current_call.get()))
                yield from reply if method.server_streaming else [reply]
            except grpc.RpcError as error:
                raise faults[0] if faults else self._error(error) from None

        return call if method.server_streaming else lambda request: next(call(request))

    def _headers(self, call: Call) -> list[tuple[str, str]]:
        headers = [*self._constant_headers, (REQUEST_ID, call.request_id), (IDEMPOTENCY_KEY, secrets.token_hex(16))]
        return [*headers, (BULK, "1")] if call.is_bulk else headers

    def _error(self, error: Any) -> IntarsiaError:
        info = error_details_pb2.ErrorInfo()
        status = rpc_status.from_call(error)
        is_ours = status is not None and any(detail.Unpack(info) for detail in status.details)
        trouble = "cannot reach " if error.code() == grpc.StatusCode.UNAVAILABLE else ""
        message = error.details() if is_ours else f"{trouble}{self._name}: {error.details()}"
        return error_from(api.Error(status=error.code().name, reason=info.reason, message=message))


def _stub(channel: grpc.Channel, method: MethodDescriptor) -> Any:
    kind = "_".join("stream" if streams else "unary" for streams in (method.client_streaming, method.server_streaming))
    return getattr(channel, kind)(
        f"/{method.containing_service.full_name}/{method.name}",
        request_serializer=GetMessageClass(method.input_type).SerializeToString,
        response_deserializer=GetMessageClass(method.output_type).FromString,
        _registered_method=True,  # As generated stubs do.
    )


def _noting(requests: Iterable[Any], faults: list[Exception]) -> Iterator[Any]:
    """gRPC would report whatever the caller's iterator raises as UNKNOWN."""
    try:
        yield from requests
    except Exception as fault:
        faults.append(fault)
        raise
