"""What travels with a call from service to service."""

import re
import time
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import NamedTuple

from google.protobuf.descriptor import MethodDescriptor

from intarsia.errors import DeadlineExceededError

REQUEST_ID = "x-request-id"
IDEMPOTENCY_KEY = "idempotency-key"
SHARD = "intarsia-shard"
BULK = "x-intarsia-bulk"


class Call(NamedTuple):
    deadline: float = float("inf")
    """On the monotonic clock."""
    request_id: str = ""
    is_bulk: bool = False
    """Whether it is, or serves, a write or a stream. Those get only a share of each service."""
    idempotency_key: str = ""
    """The caller's name for a write, the same at each attempt."""
    is_awaited: Callable[[], bool] = lambda: True

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


current_call: ContextVar[Call] = ContextVar("current_call", default=Call())  # noqa: B039 (immutable)


def check_deadline() -> None:
    """Give up work that nobody waits for any more."""
    if current_call.get().seconds_left() <= 0:
        raise DeadlineExceededError("the call ran past its deadline")
    if not current_call.get().is_awaited():
        raise DeadlineExceededError("the caller has gone")


def regardless_of_caller(clean_up: Callable[..., object], *arguments: object) -> None:
    """Run what must be done even after the call has been cancelled or has expired."""
    context = copy_context()
    context.run(current_call.set, Call(request_id=current_call.get().request_id, is_bulk=True))
    context.run(clean_up, *arguments)


def python_name(method: MethodDescriptor) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", method.name).lower()
