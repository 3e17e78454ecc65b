"""The caller's side of a bulk upsert: reads files as they are needed, and sends only those that changed."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from intarsia.client.walking import find_images
from intarsia.common.batches import BATCH_IMAGES, image_batches
from intarsia.common.boxes import Box, to_message
from intarsia.common.files import FilePath, content_hash, read_image
from intarsia.common.identity import needs_extraction
from intarsia.common.pipeline import batched
from intarsia.errors import InvalidArgumentError
from intarsia.metadata import Plain, to_values
from intarsia.rpc.contracts import GatewayService
from intarsia.v1 import intarsia_pb2 as api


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
        for window in batched(uploads, BATCH_IMAGES):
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


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
