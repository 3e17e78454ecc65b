"""The errors that callers can act on. Each maps to one gRPC status, whether or not it crossed a network."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import ClassVar

from intarsia.v1 import intarsia_pb2 as api


class IntarsiaError(Exception):
    """Base of all errors. `reason` is a stable code for programs; the message is for people."""

    status: ClassVar[str] = "INTERNAL"

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason or self.status

    def as_message(self) -> api.Error:
        return api.Error(status=self.status, reason=self.reason, message=str(self))


class InvalidArgumentError(IntarsiaError):
    status = "INVALID_ARGUMENT"


class NotFoundError(IntarsiaError):
    status = "NOT_FOUND"


class AlreadyExistsError(IntarsiaError):
    status = "ALREADY_EXISTS"


class FailedPreconditionError(IntarsiaError):
    status = "FAILED_PRECONDITION"


class AbortedError(IntarsiaError):
    """Another write came between a fence and its write. It never leaves the gateway."""

    status = "ABORTED"


class UnauthenticatedError(IntarsiaError):
    status = "UNAUTHENTICATED"


class PermissionDeniedError(IntarsiaError):
    status = "PERMISSION_DENIED"


class ResourceExhaustedError(IntarsiaError):
    status = "RESOURCE_EXHAUSTED"


class UnavailableError(IntarsiaError):
    status = "UNAVAILABLE"


class DeadlineExceededError(IntarsiaError):
    status = "DEADLINE_EXCEEDED"


def error_from(error: api.Error) -> IntarsiaError:
    kinds = {kind.status: kind for kind in IntarsiaError.__subclasses__()}
    return kinds.get(error.status, IntarsiaError)(error.message, error.reason or error.status)


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Say which file or row an error is about."""
    try:
        yield
    except IntarsiaError as error:
        raise type(error)(f"{subject}: {error}", error.reason) from None


def suggestion(given: str, known: Iterable[str]) -> str:
    """The end of a message about a name that is not among the known."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(given.casefold(), by_folded, n=1, cutoff=0)
    return f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def name_taken(name: str) -> AlreadyExistsError:
    return AlreadyExistsError(f"there is already a collection or alias {name!r}", "NAME_TAKEN")


def unknown_collection(name: str) -> NotFoundError:
    return NotFoundError(f"there is no collection {name!r}", "UNKNOWN_COLLECTION")


def unknown_image(image_id: str) -> NotFoundError:
    return NotFoundError(f"there is no image with the id {image_id!r}", "UNKNOWN_IMAGE")
