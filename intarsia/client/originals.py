"""Sends an upgrade the original files that it asks for, where this machine has them."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from intarsia.client.walking import find_images
from intarsia.common.batches import BATCH_IMAGES, by_size
from intarsia.common.files import FilePath, absolute, content_hash, read_image
from intarsia.common.pipeline import batched
from intarsia.errors import InvalidArgumentError
from intarsia.rpc.contracts import GatewayService
from intarsia.rpc.paging import all_images
from intarsia.v1 import intarsia_pb2 as api


def send_originals(
    gateway: GatewayService,
    collection: str,
    model: str,
    paths: Iterable[FilePath],
    max_bytes: int,
    step: Callable[[int], object],
) -> None:
    """A file is an image's original if it has its hash: the one at its id, or any under `paths`."""

    def read(path: Path, wanted_hash: str = "") -> bytes:
        with suppress(InvalidArgumentError, ValueError):  # An id need not be a path at all.
            if path.is_absolute() and os.path.isfile(path):  # noqa: PTH113 (Path.is_file can raise)
                data = read_image(path, max_bytes)
                return data if wanted_hash in ("", content_hash(data)) else b""
        return b""

    def send(images: Iterable[api.ImageInput]) -> Sequence[str]:
        return gateway.upgrade_images(
            api.UpgradeImagesRequest(collection=collection, model=model, images=images)
        ).wanted_ids

    for path in map(absolute, paths := list(paths)):
        if not path.exists():  # Or previews would quietly stand in for a mistyped folder.
            raise InvalidArgumentError(f"there is no {path}", "UNREADABLE_FILE")
    by_hash = {content_hash(read(path)): path for path in find_images(paths)}
    for images in batched(all_images(gateway, api.ListImagesRequest(collection=collection)), BATCH_IMAGES):
        hashes = {image.id: image.content_hash for image in images}
        files = (
            api.ImageInput(id=image_id, data=data)
            for image_id in send(api.ImageInput(id=image_id) for image_id in hashes)
            if (data := read(by_hash.get(hashes[image_id]) or Path(image_id), hashes[image_id]))
        )
        for group in filter(None, by_size(files, BATCH_IMAGES)):
            send(group)
        step(len(images))
