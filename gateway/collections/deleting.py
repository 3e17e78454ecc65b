"""Deletes images, by id or by filter."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from intarsia.common.pipeline import batched
from intarsia.errors import InvalidArgumentError, ResourceExhaustedError
from intarsia.gateway.collections.fencing import earlier_answer, edit_catalog, mark_for, write_images
from intarsia.gateway.collections.switching import confirm_write
from intarsia.metadata import BUILT_IN_FIELDS, fields_in
from intarsia.rpc.contracts import IndexerService
from intarsia.rpc.paging import PAGE_SIZE, all_images
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import CatalogEdit, ImageWrite


def delete_images(
    indexer: IndexerService, collection: api.Collection, request: api.DeleteImagesRequest
) -> api.DeleteImagesResponse:
    if not request.HasField("filter"):
        return _delete(indexer, collection, dict.fromkeys(request.ids))
    # A repeat would no longer find the ids, nor therefore their marks.
    if answer := earlier_answer(indexer, mark := mark_for(request)):
        return answer.deleted
    response = _delete(indexer, collection, _picked(indexer, collection.name, request.filter))
    with suppress(ResourceExhaustedError):  # Deleting must work in a full store.
        edit_catalog(indexer, CatalogEdit(mark=mark, deleted=response))
    return response


def _delete(indexer: IndexerService, collection: api.Collection, ids: Iterable[str]) -> api.DeleteImagesResponse:
    count = 0
    for batch in batched(ids, PAGE_SIZE):
        writes = [ImageWrite(image=api.Image(id=image_id), deletes=True) for image_id in batch]
        for write in writes:
            write.mark = mark_for(write)
        count += sum(result.outcome == result.UPDATED for result in write_images(indexer, collection, writes))
    confirm_write(indexer, collection)
    return api.DeleteImagesResponse(deleted_count=count)


def _picked(indexer: IndexerService, name: str, where: api.Filter) -> Iterator[str]:
    def count(counted: api.Filter) -> int:
        return indexer.count_images(api.CountImagesRequest(collection=name, filter=counted)).count

    if not count(where):
        return iter(())
    for field in sorted(fields_in(where) - set(BUILT_IN_FIELDS)):  # After "not", an unused field picks everything.
        if not count(api.Filter(condition=api.Condition(field=field, operator=api.Condition.EXISTS))):
            raise InvalidArgumentError(f"no image has the field {field!r}, so nothing was deleted", "BAD_FILTER")
    return (image.id for image in all_images(indexer, api.ListImagesRequest(collection=name, filter=where)))
