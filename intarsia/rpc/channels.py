"""How gRPC finds a service's replicas, chooses among them and retries."""

import json
import re
from typing import Any

import grpc
from google.protobuf.descriptor import ServiceDescriptor

from intarsia.common.settings import Settings
from intarsia.rpc.reception import is_loopback
from intarsia.v1 import intarsia_pb2 as api

_RETRY = {
    "maxAttempts": 4,
    "initialBackoff": "0.05s",
    "maxBackoff": "0.5s",
    "backoffMultiplier": 3,
    "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],  # A stopping server cancels calls that it has not begun.
}
_ROUND_ROBIN: dict[str, Any] = {"loadBalancingConfig": [{"round_robin": {}}]}
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
# A proxy in the environment is for the world outside, and would see every key and image.
_DIRECT = [("grpc.enable_http_proxy", 0)]
# A machine that vanishes closes no connection, and its calls would wait for their deadlines.
_KEEPALIVE = [
    ("grpc.keepalive_time_ms", 5000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]


def open_channels(descriptor: ServiceDescriptor, target: str, settings: Settings) -> list[grpc.Channel]:
    """The channels to try in turn. None connects before its first call.

    An internal service has two: to the replicas that report SERVING, and to all. When none serves, the second lets
    one say why. A gateway has one, since it still answers some calls while a service behind it is down.
    """
    unary = [
        {"service": descriptor.full_name, "method": method.name}
        for method in descriptor.methods
        if not (method.client_streaming or method.server_streaming)
    ]
    retrying = _ROUND_ROBIN | {"methodConfig": [{"name": unary, "retryPolicy": _RETRY}]}
    if descriptor.file is api.DESCRIPTOR:
        return [_channel(target, retrying, _OPTIONS + _DIRECT if _is_here(target, settings) else _OPTIONS, settings)]
    choosy = retrying | {"healthCheckConfig": {"serviceName": ""}}
    return [_channel(target, config, _OPTIONS + _KEEPALIVE + _DIRECT, settings) for config in (choosy, _ROUND_ROBIN)]


def _is_here(target: str, settings: Settings) -> bool:
    """Whether a target, such as "dns:///localhost:50051" or "ipv6:[::1]:50051", is this machine."""
    address = re.sub(r"^(dns:(//[^/]*/)?|ipv[46]:)", "", target).partition(",")[0]
    host = re.sub(r":\d+$", "", address).strip("[]").lower()
    return is_loopback(host) or host in ("0.0.0.0", "::", settings.host)


def _channel(target: str, config: dict[str, Any], common: list[tuple[str, int]], settings: Settings) -> grpc.Channel:
    options = [
        *common,
        ("grpc.service_config", json.dumps(config)),
        ("grpc.per_rpc_retry_buffer_size", settings.max_request_bytes),
    ]
    if settings.tls or settings.tls_ca:
        trust = grpc.ssl_channel_credentials(settings.tls_ca.read_bytes() if settings.tls_ca else None)
        return grpc.secure_channel(target, trust, options)
    return grpc.insecure_channel(target, options)
