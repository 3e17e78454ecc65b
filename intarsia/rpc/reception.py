"""What happens around every call to a server, over gRPC or HTTP: its key, admission, id, metrics and log line."""

import hmac
import ipaddress
import logging
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.descriptor_pb2 import MethodOptions

from intarsia.common.settings import Settings, keys_in
from intarsia.errors import FailedPreconditionError, IntarsiaError, PermissionDeniedError, UnauthenticatedError
from intarsia.rpc.call import BULK, IDEMPOTENCY_KEY, REQUEST_ID, SHARD, Call, current_call
from intarsia.rpc.capacity import Capacity
from intarsia.rpc.shards import WHOLE
from intarsia.rpc.telemetry import CALL_SECONDS

log = logging.getLogger(__name__)

_PLAIN_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_call_seconds = cache(CALL_SECONDS.labels)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@cache
def only_reads(method: MethodDescriptor) -> bool:
    return bool(method.GetOptions().idempotency_level == MethodOptions.NO_SIDE_EFFECTS)


class Reception:
    def __init__(self, service: str, settings: Settings) -> None:
        self._service = service
        self.is_public = service == "gateway"
        self._capacity = Capacity(service, settings.max_calls)
        self._full_keys = [key.encode() for key in keys_in(settings.api_key if self.is_public else settings.secret)]
        self._read_keys = [key.encode() for key in keys_in(settings.read_key)] if self.is_public else []
        self._shard = settings.shard if service == "indexer" else None
        self.is_keyless = not (self._full_keys or self._read_keys)
        if self.is_keyless and not is_loopback(settings.host):
            needed = "INTARSIA_API_KEY" if self.is_public else "INTARSIA_SECRET"
            raise FailedPreconditionError(f"set {needed} to listen on {settings.host}, which is not loopback")

    def check_key(self, headers: Mapping[str, str], *, writes: bool) -> None:
        if self.is_keyless:
            return
        scheme, _, key = headers.get("authorization", "").partition(" ")
        given = key.strip().encode() if scheme.lower() == "bearer" else b""
        if _is_among(given, self._full_keys):
            return
        if not _is_among(given, self._read_keys):
            needed = "a valid API key, as `authorization: Bearer KEY`" if self.is_public else "its INTARSIA_SECRET"
            raise UnauthenticatedError(f"the {self._service} needs {needed}")
        if writes:
            raise PermissionDeniedError("this key may only read")

    @contextmanager
    def attending(
        self, method: MethodDescriptor, headers: Mapping[str, str], seconds: float, is_awaited: Callable[[], bool]
    ) -> Iterator[Call]:
        """Raises only IntarsiaErrors. Any other is logged, and its details stay here."""
        request_id = headers.get(REQUEST_ID, "")
        if not _PLAIN_ID.fullmatch(request_id):
            request_id = random.randbytes(8).hex()
        writes = not only_reads(method)
        is_bulk = (writes or method.server_streaming) if self.is_public else BULK in headers
        started, status = time.monotonic(), "CANCELLED"
        call = Call(started + seconds, request_id, is_bulk, headers.get(IDEMPOTENCY_KEY, ""), is_awaited)
        current_call.set(call)
        try:
            self.check_key(headers, writes=writes)
            self._check_shard(headers.get(SHARD, str(WHOLE)))
            self._capacity.take(is_bulk)
            try:
                yield call
            finally:
                self._capacity.give_back(is_bulk)
            status = "OK"
        except IntarsiaError as error:
            status = error.status
            raise
        except Exception:
            status = "INTERNAL"
            log.exception("%s failed", method.name)
            raise IntarsiaError(f"the {self._service} failed; its log has the cause under {call.request_id}") from None
        finally:
            taken = time.monotonic() - started
            _call_seconds(self._service, method.name, status).observe(taken)
            fields = {"service": self._service, "status": status, "ms": round(1000 * taken, 2)}
            log.info(method.name, extra={"fields": fields})

    def _check_shard(self, expected: str) -> None:
        """A caller that took a shard for another, or for the whole, would silently miss images."""
        if self._shard and self._shard != expected:
            raise FailedPreconditionError(
                f"this indexer holds shard {self._shard}, not {expected}; INTARSIA_INDEXER must list all, in order",
                "WRONG_SHARD",
            )


def _is_among(given: bytes, keys: list[bytes]) -> bool:
    return any(hmac.compare_digest(given, known) for known in keys)
