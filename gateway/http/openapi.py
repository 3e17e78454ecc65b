"""The OpenAPI description, derived from the public proto and its comments."""

from functools import cache
from importlib import metadata, resources
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor, MethodDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from intarsia.rpc.contracts import DESCRIPTORS
from intarsia.rpc.reception import only_reads
from intarsia.v1 import intarsia_pb2 as api

Schema = dict[str, Any]

_SCALARS: dict[int, Schema] = {
    FieldDescriptor.TYPE_STRING: {"type": "string"},
    FieldDescriptor.TYPE_BYTES: {"type": "string", "contentEncoding": "base64"},
    FieldDescriptor.TYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.TYPE_FLOAT: {"type": "number", "format": "float"},
    FieldDescriptor.TYPE_DOUBLE: {"type": "number", "format": "double"},
    FieldDescriptor.TYPE_UINT32: {"type": "integer", "minimum": 0},
    FieldDescriptor.TYPE_UINT64: {"type": "string", "format": "uint64"},
}


@cache
def comments() -> dict[str, str]:
    """By dotted name within the package, such as "SearchRequest.top_k"."""
    (file,) = FileDescriptorSet.FromString(resources.files("intarsia.v1").joinpath("intarsia.binpb").read_bytes()).file
    found = {}
    for location in file.source_code_info.location:
        if location.leading_comments:
            node: Any = file
            names = []
            for number, index in zip(location.path[::2], location.path[1::2], strict=True):
                node = getattr(node, node.DESCRIPTOR.fields_by_number[number].name)[index]
                names.append(node.name)
            found[".".join(names)] = " ".join(location.leading_comments.split())
    return found


@cache
def openapi() -> Schema:
    service = DESCRIPTORS["gateway"]
    return {
        "openapi": "3.1.0",
        "info": {"title": "Intarsia", "version": metadata.version("intarsia"), "description": comments()[service.name]},
        "paths": {f"/v1/{method.name}": _operations(method) for method in service.methods},
        "components": {
            "schemas": {name: _message(message) for name, message in api.DESCRIPTOR.message_types_by_name.items()},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"key": []}, {}],
    }


def _operations(method: MethodDescriptor) -> Schema:
    def content(message: Descriptor, streams: bool) -> Schema:
        return {"application/x-ndjson" if streams else "application/json": {"schema": _reference(message)}}

    flat = _flattened(method.input_type)
    failure = {"application/json": {"schema": {"properties": {"error": _reference(api.Error.DESCRIPTOR)}}}}
    responses = {
        "200": {"description": "Done.", "content": content(method.output_type, method.server_streaming)},
        "default": {"description": "Failed.", "content": failure},
    }
    body = content(method.input_type, False) | content(method.input_type, method.client_streaming)
    body["multipart/form-data"] = {"schema": {"type": "object", "properties": flat}}
    shared = {"description": comments()[f"{method.containing_service.name}.{method.name}"], "responses": responses}
    operations: Schema = {"post": shared | {"operationId": method.name, "requestBody": {"content": body}}}
    if only_reads(method):
        texts = {name: schema for name, schema in flat.items() if schema.get("format") != "binary"}
        operations["get"] = shared | {
            "parameters": [{"name": name, "in": "query", "schema": texts[name]} for name in texts]
        }
        if method.output_type is api.Preview.DESCRIPTOR:
            operations["get"]["responses"] = responses | {
                "200": {"description": "The file.", "content": {"image/*": {}}}
            }
    return operations


def _flattened(message: Descriptor, prefix: str = "") -> Schema:
    """The scalar fields, to two levels, by the dotted names that forms and query strings use."""
    flat: Schema = {}
    for field in message.fields:
        if field.type == FieldDescriptor.TYPE_BYTES:
            flat[prefix + field.name] = {"type": "string", "format": "binary"}
        elif not field.message_type:
            flat[prefix + field.name] = _field(field)
        elif not (prefix or field.is_repeated):
            flat |= _flattened(field.message_type, f"{field.name}.")
    return flat


def _message(message: Descriptor) -> Schema:
    def described(name: str, schema: Schema) -> Schema:
        return schema | {"description": comments()[name]} if name in comments() else schema

    properties = {field.name: described(f"{message.name}.{field.name}", _field(field)) for field in message.fields}
    return described(message.name, {"type": "object", "properties": properties})


def _field(field: FieldDescriptor) -> Schema:
    message = field.message_type
    if message and message.GetOptions().map_entry:
        return {"type": "object", "additionalProperties": _field(message.fields_by_name["value"])}
    if message:
        single = {"type": "string", "format": "date-time"} if message.name == "Timestamp" else _reference(message)
    elif field.enum_type:
        single = {"type": "string", "enum": list(field.enum_type.values_by_name)}
    else:
        single = _SCALARS[field.type]
    return {"type": "array", "items": single} if field.is_repeated else single


def _reference(message: Descriptor) -> Schema:
    return {"$ref": f"#/components/schemas/{message.name}"}
