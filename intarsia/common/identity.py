"""When two images are the same picture."""

from intarsia.common.boxes import from_message
from intarsia.v1 import intarsia_pb2 as api


def is_same_picture(one: api.Image, other: api.Image) -> bool:
    return (one.content_hash, from_message(one.box)) == (other.content_hash, from_message(other.box))


def needs_extraction(stored: api.Image, file_hash: str, box: api.Box) -> bool:
    return stored.from_preview or not is_same_picture(stored, api.Image(content_hash=file_hash, box=box))
