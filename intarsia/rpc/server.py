"""Serves a plain class over gRPC, with health and reflection."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.rpc import code_pb2, error_details_pb2, status_pb2
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from grpc_status import rpc_status

from intarsia.common.settings import Settings
from intarsia.errors import FailedPreconditionError, IntarsiaError, InvalidArgumentError, UnavailableError
from intarsia.rpc.call import REQUEST_ID, python_name
from intarsia.rpc.contracts import Service
from intarsia.rpc.reception import Reception

log = logging.getLogger(__name__)

GRACE_SECONDS = 10
LIVENESS = "liveness"
"""The name in the health service that is SERVING whatever happens to Redis or to other services."""
_CHECK_SECONDS = 1
_MAX_MESSAGE_BYTES = 1000  # A status travels in trailers, which clients limit to 8 KiB.
# Clients look a name up again only when a connection ends, so this is how they find new replicas.
_CONNECTION_AGE_MS = 10_000
_SPARE_THREADS = 32  # For refusals, health checks and reflection, when every admitted call has a thread.
_MAX_UNANSWERED = 1000  # If calls come faster than they can be refused, gRPC itself refuses those beyond this.
_WATCHERS = ThreadPoolExecutor(_MAX_UNANSWERED)


class Server:
    """Listens from construction until `stop`."""

    def __init__(
        self, descriptor: ServiceDescriptor, service: Service, reception: Reception, settings: Settings, port: int
    ) -> None:
        self._reception = reception
        self._service = service
        self._names = ("", descriptor.full_name)
        options = [
            ("grpc.so_reuseport", 0),  # Or a second server on the same port would share its calls, silently.
            ("grpc.max_receive_message_length", settings.max_request_bytes if reception.is_public else -1),
        ]
        if not reception.is_public:
            options.append(("grpc.max_connection_age_ms", _CONNECTION_AGE_MS))
            options.append(("grpc.http2.min_ping_interval_without_data_ms", 1000))  # Callers send keepalives.
        self._server = grpc.server(
            ThreadPoolExecutor(settings.max_calls + _SPARE_THREADS),
            options=options,
            maximum_concurrent_rpcs=settings.max_calls + _MAX_UNANSWERED,
        )
        handlers = {method.name: self._handler(method) for method in descriptor.methods}
        self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(descriptor.full_name, handlers)])
        # In its default mode the servicer sends while it holds a lock that the server's only polling thread takes
        # when a watcher leaves, and the whole server deadlocks. In this mode each watcher has a thread instead.
        self._health = health.HealthServicer(experimental_non_blocking=False, experimental_thread_pool=_WATCHERS)
        self._health.set(LIVENESS, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection(
            [descriptor.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server
        )
        address = f"{settings.url_host}:{port}"
        try:
            if settings.tls_cert:
                pair = (settings.tls_key or settings.tls_cert).read_bytes(), settings.tls_cert.read_bytes()
                port = self._server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
            else:
                port = self._server.add_insecure_port(address)
        except RuntimeError:
            doubt = ", or the certificate or its key wrong" if settings.tls_cert else ""
            raise FailedPreconditionError(f"cannot listen on {address}; is the port in use{doubt}?") from None
        self.address = f"{settings.url_host}:{port}"
        self._stopping = threading.Event()
        self._fault: str | None = None
        self._report_health()
        self._server.start()
        threading.Thread(target=self._watch_health, daemon=True).start()

    def stop(self) -> None:
        """Refuse new calls and let running ones finish."""
        self._stopping.set()
        self._health.enter_graceful_shutdown()
        self._server.stop(GRACE_SECONDS).wait()

    def _watch_health(self) -> None:
        while not self._stopping.wait(_CHECK_SECONDS):
            self._report_health()

    def _report_health(self) -> None:
        try:
            self._service.check()
            fault = None
        except IntarsiaError as error:
            fault = str(error)
            if self._fault is None:
                log.warning("not serving: %s", fault)
        self._fault = fault
        response = health_pb2.HealthCheckResponse
        for name in self._names:
            self._health.set(name, response.NOT_SERVING if fault else response.SERVING)

    def _handler(self, method: MethodDescriptor) -> "grpc.RpcMethodHandler[Any, Any]":
        """gRPC is told that every method takes a stream, so that a call can be refused before its request is read."""
        function, parse = getattr(self._service, python_name(method)), GetMessageClass(method.input_type).FromString
        attending, takes_stream = self._reception.attending, method.client_streaming

        def read(messages: Iterator[bytes]) -> Any:
            return _requests(messages, parse) if takes_stream else _request(messages, parse)

        def answer(messages: Iterator[bytes], context: grpc.ServicerContext) -> Any:
            try:
                with attending(method, _headers(context), context.time_remaining(), context.is_active) as call:
                    context.set_trailing_metadata(((REQUEST_ID, call.request_id),))
                    return function(read(messages))
            except IntarsiaError as error:
                context.abort_with_status(_status(error))

        def stream(messages: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[Any]:
            try:
                with attending(method, _headers(context), context.time_remaining(), context.is_active) as call:
                    context.set_trailing_metadata(((REQUEST_ID, call.request_id),))
                    yield from function(read(messages))
            except IntarsiaError as error:
                context.abort_with_status(_status(error))

        serialize = GetMessageClass(method.output_type).SerializeToString
        if method.server_streaming:
            return grpc.stream_stream_rpc_method_handler(stream, response_serializer=serialize)
        return grpc.stream_unary_rpc_method_handler(answer, response_serializer=serialize)


def _headers(context: grpc.ServicerContext) -> dict[str, str]:
    return {key: value for key, value in context.invocation_metadata() if isinstance(value, str)}


def _request(messages: Iterator[bytes], parse: Callable[[bytes], Any]) -> Any:
    for request in _requests(messages, parse):
        return request
    raise InvalidArgumentError("the call came without its request")


def _requests(messages: Iterator[bytes], parse: Callable[[bytes], Any]) -> Iterator[Any]:
    try:
        yield from map(parse, messages)
    except DecodeError as error:
        raise InvalidArgumentError(f"the request is malformed: {error}") from None
    except grpc.RpcError:
        raise UnavailableError("the caller has gone") from None


def _status(error: IntarsiaError) -> grpc.Status:
    message = str(error).encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=code_pb2.Code.Value(error.status), message=message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain="intarsia"))
    return rpc_status.to_status(status)
