"""Messages as JSON data."""

import base64
from collections.abc import Callable
from functools import cache
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

Converter = Callable[[Any], Any]


def as_json(message: Message) -> dict[str, Any]:
    """Protobuf's JSON mapping, with the proto's field names and with default values shown.

    json_format.MessageToDict gives the same, but takes longer than the search whose results it converts.
    """
    data = {}
    for name, is_optional, convert in _plan(message.DESCRIPTOR):
        if not is_optional or message.HasField(name):
            data[name] = convert(getattr(message, name))
    return data


@cache
def _plan(message: Descriptor) -> list[tuple[str, bool, Converter]]:
    return [(field.name, field.has_presence, _converter(field)) for field in message.fields]


def _converter(field: FieldDescriptor) -> Converter:
    if field.message_type and field.message_type.GetOptions().map_entry:
        convert = _single(field.message_type.fields_by_name["value"])
        return lambda entries: {key: convert(entries[key]) for key in sorted(entries)}
    convert = _single(field)
    return (lambda values: list(map(convert, values))) if field.is_repeated else convert


def _single(field: FieldDescriptor) -> Converter:
    if field.message_type:
        return (lambda time: time.ToJsonString()) if field.message_type.name == "Timestamp" else as_json
    if enum := field.enum_type:
        return lambda number: enum.values_by_number[number].name if number in enum.values_by_number else number
    converters: dict[int, Converter] = {
        FieldDescriptor.TYPE_FLOAT: lambda value: float(f"{value:.7g}"),
        FieldDescriptor.TYPE_UINT64: str,
        FieldDescriptor.TYPE_BYTES: lambda value: base64.b64encode(value).decode(),
    }
    return converters.get(field.type, lambda value: value)
