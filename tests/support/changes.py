"""Writes to a bare store."""

import uuid

from intarsia.indexer.store.base import Change, Shelf
from intarsia.v1.intarsia_pb2 import Collection


def new_collection(partitions=3):
    return Collection(uid=uuid.uuid4().hex, partitions=partitions)


def put(image_id, entry=b"entry", expected=b""):
    return Change(image_id, expected, {Shelf.ENTRIES: entry, Shelf.PREVIEWS: entry and b"\0record of " + entry})
