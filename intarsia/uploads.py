"""The caller's side of a bulk upsert: reads files as they are needed, and sends only those that changed."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from google.protobuf.message import Message

from intarsia.boxes import Box, from_message, to_message
from intarsia.contracts import GatewayService
from intarsia.errors import InvalidArgumentError
from intarsia.files import FilePath, content_hash, find_images, read_image
from intarsia.metadata import Plain, to_values
from intarsia.pipeline import batched
from intarsia.settings import MIB
from intarsia.v1 import intarsia_pb2 as api

Part = TypeVar("Part", bound=Message)

_LOOKUP_SIZE = 64
_BATCH_FILES = 8
_MESSAGE_BYTES = 4 * MIB


class Upload(NamedTuple):
    """An image to store: the bytes of a file, or its path."""

    id: str
    source: bytes | FilePath
    metadata: Mapping[str, Plain] | None = None
    """Fields to set, or with None to remove. Others stay."""
    box: Box | None = None
    """The part to index. With None the stored box stays, and (0, 0, 1, 1) clears it."""

    def as_input(self, max_bytes: int) -> api.ImageInput:
        if _printable(self.id) != self.id:
            raise InvalidArgumentError("the name is not valid UTF-8, so it cannot be an id", "BAD_ID")
        data, box = read_image(self.source, max_bytes), to_message(self.box) if self.box else None
        return api.ImageInput(id=self.id, data=data, metadata=to_values(self.metadata or {}), box=box)


def uploads_of(paths: Iterable[FilePath]) -> list[Upload]:
    """Files, and the images under folders, each with its absolute path as its id."""
    return [Upload(str(path), path) for path in find_images(paths)]


def upsert_all(
    gateway: GatewayService, collection: str, uploads: Iterable[Upload], max_bytes: int
) -> Iterator[api.UpsertResult]:
    # An upload that fails here is sent with no content, which keeps its place among the results.
    local_errors: deque[api.Error | None] = deque()

    def inputs() -> Iterator[api.ImageInput]:
        sent: set[str] = set()
        for window in batched(uploads, _LOOKUP_SIZE):
            ids = [_printable(upload.id) for upload in window]
            stored = gateway.batch_get_images(api.BatchGetImagesRequest(collection=collection, ids=ids)).images
            known = {image.id: image for image in stored if image.id not in sent}
            for image_id, upload in zip(ids, window, strict=True):
                try:
                    image = upload.as_input(max_bytes)
                except InvalidArgumentError as error:
                    local_errors.append(error.as_message())
                    yield api.ImageInput(id=image_id)
                    continue
                same = known.pop(image_id, None)
                if same and not needs_extraction(same, content_hash(image.data), image.box if upload.box else same.box):
                    image.content_hash = same.content_hash
                sent.add(image_id)
                local_errors.append(None)
                yield image

    requests = (api.UpsertImagesRequest(collection=collection, images=group) for group in image_batches(inputs()))
    for result in gateway.upsert_images(requests):
        if error := local_errors.popleft():
            result.error.CopyFrom(error)
        yield result


def needs_extraction(stored: api.Image, file_hash: str, box: api.Box) -> bool:
    return stored.from_preview or (stored.content_hash, from_message(stored.box)) != (file_hash, from_message(box))


def image_batches(images: Iterable[api.ImageInput]) -> Iterator[list[api.ImageInput]]:
    """A few files, or many images that are only named by their hash. Each batch costs one write to the disk."""
    return by_size(images, _LOOKUP_SIZE, lambda image: _LOOKUP_SIZE // _BATCH_FILES if image.HasField("data") else 1)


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


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
