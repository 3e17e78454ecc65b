"""Page tokens: opaque to callers, and readable by any replica."""

import base64
from collections.abc import Iterator
from hashlib import blake2b
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from intarsia.errors import InvalidArgumentError
from intarsia.rpc.contracts import StoreCalls
from intarsia.v1.intarsia_pb2 import Image, ListImagesRequest

PAGE_SIZE = 1000
KEY_BYTES = 8

Cursor = TypeVar("Cursor", bound=Message)


def to_token(cursor: Message) -> str:
    return base64.urlsafe_b64encode(cursor.SerializeToString()).decode()


def from_token(token: str, kind: type[Cursor]) -> Cursor:
    try:
        return kind.FromString(base64.b64decode(token, altchars="-_", validate=True))
    except (ValueError, DecodeError):
        raise InvalidArgumentError("page_token is not one that this call returned", "BAD_PAGE_TOKEN") from None


def result_key(text: str) -> int:
    """The number by which a search's token remembers an image or a group."""
    return int.from_bytes(blake2b(text.encode(), digest_size=KEY_BYTES).digest(), "little")


def all_images(service: StoreCalls, request: ListImagesRequest) -> Iterator[Image]:
    """Every page of a listing."""
    request.page_size = PAGE_SIZE
    while True:
        page = service.list_images(request)
        yield from page.images
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token
