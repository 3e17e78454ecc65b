"""How images and searches are grouped into requests."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from google.protobuf.message import Message

from intarsia.common.settings import MIB
from intarsia.v1 import intarsia_pb2 as api

Part = TypeVar("Part", bound=Message)

BATCH_IMAGES = 64
_BATCH_FILES = 8
_MESSAGE_BYTES = 4 * MIB


def image_batches(images: Iterable[api.ImageInput]) -> Iterator[list[api.ImageInput]]:
    """A few files, or many images that are only named by their hash. Each batch costs one write to the disk."""
    return by_size(images, BATCH_IMAGES, lambda image: BATCH_IMAGES // _BATCH_FILES if image.HasField("data") else 1)


def by_size(messages: Iterable[Part], most: int, counts: Callable[[Part], int] = lambda _: 1) -> Iterator[list[Part]]:
    """Groups that fit in one request. The last may be empty."""
    group: list[Part] = []
    size = count = 0
    for message in messages:
        group.append(message)
        size, count = size + message.ByteSize(), count + counts(message)
        if count >= most or size > _MESSAGE_BYTES:
            yield group
            group, size, count = [], 0, 0
    yield group
