"""Metadata values: between Python and protobuf, checked, and merged."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time

from intarsia.errors import InvalidArgumentError, naming
from intarsia.v1 import intarsia_pb2 as api

Scalar = str | float | bool | datetime | date
Plain = Scalar | Sequence[Scalar] | None
"""None removes a field. A date, or a time with no zone, is in UTC."""

BUILT_IN_FIELDS = "id", "content_hash", "picture_time"
_EXACT_INTEGERS = 2**53
_YEARS_1_TO_9999 = range(-62_135_596_800, 253_402_300_800)


def to_values(metadata: Mapping[str, Plain]) -> dict[str, api.Value]:
    values = {}
    for field, plain in metadata.items():
        with naming(f"metadata {field!r}"):
            values[field] = to_value(plain)
    return values


def to_value(plain: object) -> api.Value:
    match plain:
        case None:
            return api.Value()
        case str():
            return api.Value(text=plain)
        case bool():
            return api.Value(boolean=plain)
        case int() if abs(plain) > _EXACT_INTEGERS:
            raise InvalidArgumentError(f"{plain} would lose digits as a number; make it text", "BAD_METADATA")
        case int() | float():
            return api.Value(number=plain)
        case date():
            value = api.Value()
            value.time.FromDatetime(plain if isinstance(plain, datetime) else datetime.combine(plain, time()))
            return value
        case list() | tuple():
            return api.Value(list=api.ValueList(values=map(to_value, plain)))
    raise InvalidArgumentError(
        f"a {type(plain).__name__} is not text, a number, a boolean, a time or a list", "BAD_METADATA"
    )


def to_plain(metadata: Mapping[str, api.Value]) -> dict[str, Plain]:
    """The metadata of an image or a result as Python values."""
    return {field: from_value(value) for field, value in sorted(metadata.items())}


def from_value(value: api.Value) -> Plain:
    if value.HasField("list"):
        return [_scalar(element) for element in value.list.values]
    return _scalar(value) if value.WhichOneof("kind") else None


def _scalar(value: api.Value) -> Scalar:
    if value.HasField("time"):
        return value.time.ToDatetime(UTC)
    if value.HasField("number"):
        return int(value.number) if value.number.is_integer() and abs(value.number) <= _EXACT_INTEGERS else value.number
    return value.boolean if value.HasField("boolean") else value.text


def check_metadata(metadata: Mapping[str, api.Value]) -> None:
    for field, value in metadata.items():
        with naming(f"metadata {field!r}"):
            check_field_name(field)
            for element in value.list.values if value.HasField("list") else [value] if value.WhichOneof("kind") else []:
                check_scalar(element)


def check_field_name(field: str) -> None:
    if not field or field in BUILT_IN_FIELDS:
        raise InvalidArgumentError("this name is reserved", "BAD_METADATA")


def check_scalar(value: api.Value) -> None:
    if value.WhichOneof("kind") in (None, "list"):
        raise InvalidArgumentError("expected text, a number, a boolean or a time", "BAD_METADATA")
    if not math.isfinite(value.number):
        raise InvalidArgumentError(f"{value.number} is not a finite number", "BAD_METADATA")
    if value.time.seconds not in _YEARS_1_TO_9999 or value.time.nanos not in range(10**9):
        raise InvalidArgumentError("the time is out of range", "BAD_METADATA")


def merge_metadata(image: api.Image, changes: Mapping[str, api.Value], max_bytes: int) -> None:
    """A limit of 0 is none."""
    for field, value in changes.items():
        if value.WhichOneof("kind"):
            image.metadata[field].CopyFrom(value)
        elif field in image.metadata:
            del image.metadata[field]
    if changes and max_bytes and (size := api.Image(metadata=image.metadata).ByteSize()) > max_bytes:
        raise InvalidArgumentError(
            f"the metadata takes {size:,} bytes; the limit is {max_bytes:,}", "METADATA_TOO_LARGE"
        )


def fields_in(where: api.Filter) -> set[str]:
    """Those that a filter names. It holds no expressions."""
    if where.HasField("condition"):
        return {where.condition.field}
    parts = [where.negated] if where.HasField("negated") else [*where.all_of.filters, *where.any_of.filters]
    return set().union(*map(fields_in, parts))
