"""Gives metadata fields their types, and converts what is stored when a type changes."""

from collections.abc import Iterator

from intarsia.common.field_types import bare, cell_reader, read_value
from intarsia.common.pipeline import batched
from intarsia.errors import FailedPreconditionError, InvalidArgumentError, error_from, naming
from intarsia.gateway.collections.fencing import edit_catalog, write_images
from intarsia.gateway.collections.switching import confirm_write
from intarsia.metadata import check_field_name
from intarsia.rpc.contracts import IndexerService
from intarsia.rpc.paging import PAGE_SIZE, all_images
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import CatalogEdit, Declaration, ImageWrite


def declare_fields(indexer: IndexerService, collection: api.Collection, request: api.DeclareFieldsRequest) -> None:
    known = {field.name: field for field in indexer.list_fields(collection).fields}
    fields = [_planned(field, known.get(field.name), request.retype) for field in request.fields]
    converting = [field for field in fields if field.converting]
    for field in converting:  # Every value is tried before any is changed.
        for _ in _unconverted(indexer, collection, field):
            pass
    store_fields(indexer, collection, [field for field in fields if field != known.get(field.name)])
    for field in converting:
        for ids in batched(_unconverted(indexer, collection, field), PAGE_SIZE):
            writes = [ImageWrite(image=api.Image(id=image_id), converted_fields=[field.name]) for image_id in ids]
            for result in write_images(indexer, collection, writes):
                if result.error.status not in ("", "NOT_FOUND"):
                    raise error_from(result.error)
        field.converting = False
    store_fields(indexer, collection, converting)
    confirm_write(indexer, collection)


def store_fields(indexer: IndexerService, collection: api.Collection, fields: list[api.Field]) -> None:
    if fields:
        edit_catalog(indexer, CatalogEdit(declare=Declaration(collection=collection, fields=fields)))


def check_field(field: api.Field) -> None:
    with naming(f"the field {field.name!r}"):
        check_field_name(field.name)
        cell_reader(field.type)


def _planned(wanted: api.Field, known: api.Field | None, retype: bool) -> api.Field:
    check_field(wanted)
    changes = bool(known and known.type and bare(known.type) != bare(wanted.type))
    if known and changes and not retype:
        raise FailedPreconditionError(
            f"the field {known.name!r} has the type {known.type}; retype it (--retype) to convert its values",
            "FIELD_TYPE",
        )
    return api.Field(name=wanted.name, type=wanted.type, converting=changes or bool(known and known.converting))


def _unconverted(indexer: IndexerService, collection: api.Collection, field: api.Field) -> Iterator[str]:
    """The ids of the images whose value the field's type would change."""
    holders = api.Filter(condition=api.Condition(field=field.name, operator=api.Condition.EXISTS))
    for image in all_images(indexer, api.ListImagesRequest(collection=collection.name, filter=holders)):
        value = image.metadata[field.name]
        try:
            if read_value(field.type, value) != value:
                yield image.id
        except InvalidArgumentError as error:
            raise FailedPreconditionError(
                f"the field {field.name!r} cannot become {field.type}: in the image {image.id!r}, {error}", "FIELD_TYPE"
            ) from None
