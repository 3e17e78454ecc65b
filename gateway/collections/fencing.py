"""Sends writes so that a repeat gets the first answer, and one that has failed cannot land on top of a later one.

A write reads its fence, checks that its caller is still waiting, and only then goes to the indexer. Whatever that
caller writes after giving up moves the fence, and the store refuses the first write however late it arrives. A write
that is refused while its caller still waits simply starts again.
"""

import secrets
from collections.abc import Callable, Sequence
from hashlib import blake2b

from google.protobuf.message import Message

from intarsia.errors import AbortedError
from intarsia.rpc.call import check_deadline, current_call
from intarsia.rpc.contracts import IndexerService
from intarsia.rpc.telemetry import stage
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import CatalogAnswer, CatalogEdit, ImageWrite, WriteRequest

_MARK_BYTES = 8


def mark_for(request: Message, place: int = 0) -> bytes:
    """Equal for each attempt at one call. A key that is used again for something else gives another."""
    if not (key := current_call.get().idempotency_key):
        return fresh_mark()
    named = f"{key} {place} {request.DESCRIPTOR.name} ".encode(errors="replace")
    return blake2b(named + request.SerializeToString(deterministic=True), digest_size=_MARK_BYTES).digest()


def fresh_mark() -> bytes:
    return secrets.token_bytes(_MARK_BYTES)


def earlier_answer(indexer: IndexerService, mark: bytes) -> CatalogAnswer | None:
    answer = indexer.edit_catalog(CatalogEdit(mark=mark))
    return answer if answer.mark else None


def edit_catalog(indexer: IndexerService, edit: CatalogEdit) -> CatalogAnswer:
    edit.mark = edit.mark or fresh_mark()
    while True:
        edit.fence = indexer.edit_catalog(CatalogEdit(mark=edit.mark)).fence
        check_deadline()
        try:
            return indexer.edit_catalog(edit)
        except AbortedError:
            continue


def write_images(
    indexer: IndexerService, collection: api.Collection, writes: Sequence[ImageWrite], max_metadata_bytes: int = 0
) -> list[api.UpsertResult]:
    """Each to another id."""
    by_id = {write.image.id: write for write in writes}

    def request(ids: list[str]) -> WriteRequest:
        return WriteRequest(writes=map(by_id.__getitem__, ids), max_metadata_bytes=max_metadata_bytes)

    return write_fenced(indexer, collection, list(by_id), request)


def write_fenced(
    indexer: IndexerService, collection: api.Collection, ids: list[str], prepare: Callable[[list[str]], WriteRequest]
) -> list[api.UpsertResult]:
    """`prepare` gives one write for each id. It runs after the fences are read, so what it reads is fenced too."""
    results: dict[str, api.UpsertResult] = {}
    waiting = ids
    while waiting:
        fences = indexer.read_fences(api.BatchGetImagesRequest(collection=collection.name, ids=waiting)).fences
        request = prepare(waiting)
        request.collection.CopyFrom(collection)
        for write, fence in zip(request.writes, fences, strict=True):
            write.mark, write.fence = write.mark or fresh_mark(), fence
        check_deadline()
        with stage("write"):
            results.update(zip(waiting, indexer.write(request).results, strict=True))
        waiting = [image_id for image_id in waiting if results[image_id].error.status == AbortedError.status]
    return [results[image_id] for image_id in ids]
