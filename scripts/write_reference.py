"""Writes the reference parts of the docs from the proto's comments, the settings and the table of modes.

With --check, it only says whether they are stale.
"""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from pydantic.fields import FieldInfo

from intarsia.common.settings import Settings
from intarsia.gateway.http.openapi import comments
from intarsia.rpc.contracts import DESCRIPTORS
from intarsia.rpc.reception import only_reads
from intarsia.search.registry import BUILT_IN

DOCS = Path(__file__).parent.parent / "docs"
MARKER = "<!-- `make protos` writes everything below this line. -->\n"
SERVICE = DESCRIPTORS["gateway"]


def api_reference() -> Iterator[str]:
    yield f"## Calls\n\n{comment(SERVICE.name)}"
    rows = [
        (
            f"`{method.name}`",
            "read" if only_reads(method) else "write",
            "stream of " * method.client_streaming + link(method.input_type),
            "stream of " * method.server_streaming + link(method.output_type),
            comment(f"{SERVICE.name}.{method.name}"),
        )
        for method in SERVICE.methods
    ]
    yield table(["Call", "Access", "Request", "Reply", "Description"], rows)
    yield "## Messages"
    for message in SERVICE.file.message_types_by_name.values():
        yield from message_section(message)
    for enum in SERVICE.file.enum_types_by_name.values():
        yield from enum_section(enum)


def message_section(message: Descriptor) -> Iterator[str]:
    yield from (f"### {message.name}", comment(message.name))
    rows = [(f"`{field.name}`", type_of(field), comment(f"{message.name}.{field.name}")) for field in message.fields]
    yield table(["Field", "Type", "Description"], rows) if rows else "No fields."
    for choice in message.oneofs:
        if len(choice.fields) > 1:  # An `optional` field is a choice of one.
            yield f"Only one of {', '.join(f'`{field.name}`' for field in choice.fields)} is set."
    for enum in message.enum_types:
        yield from enum_section(enum)


def enum_section(enum: EnumDescriptor) -> Iterator[str]:
    name = short_name(enum)
    yield from (f"### {name}", comment(name))
    yield table(
        ["Value", "Description"], [(f"`{value.name}`", comment(f"{name}.{value.name}")) for value in enum.values]
    )


def type_of(field: FieldDescriptor) -> str:
    if field.message_type and field.message_type.GetOptions().map_entry:
        return "map of {} to {}".format(*map(type_of, field.message_type.fields))
    named = field.message_type or field.enum_type
    single = link(named) if named else FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    is_optional = field.containing_oneof and len(field.containing_oneof.fields) == 1
    return f"list of {single}" if field.is_repeated else f"optional {single}" if is_optional else single


def link(kind: Descriptor | EnumDescriptor) -> str:
    name = short_name(kind)
    return f"[{name}](#{name.lower().replace('.', '')})" if kind.file is SERVICE.file else name


def short_name(kind: Descriptor | EnumDescriptor) -> str:
    return kind.full_name.removeprefix(f"{SERVICE.file.package}.")


def comment(name: str) -> str:
    """Outside code spans, nothing in a comment is markup."""
    return re.sub(r"(`[^`]*`)|[*<]", lambda found: found[1] or f"\\{found[0]}", comments().get(name, ""))


def settings_reference() -> Iterator[str]:
    rows = [
        (f"`INTARSIA_{name.upper()}`", default_of(field), " ".join((field.description or "").split()))
        for name, field in Settings.model_fields.items()
    ]
    yield table(["Variable", "Default", "Meaning"], rows)


def modes_reference() -> Iterator[str]:
    rows = [
        (
            f"`{mode.name}`",
            mode.description,
            ", ".join(f"**{query}**" if query in mode.default_for else query for query in mode.queries),
            ", ".join(f"{name} {weight:g}" for name, weight in mode.weights.by_api_name().items()),
            ", ".join(section.name for section in mode.sections),
            str(mode.budget),
        )
        for mode in BUILT_IN.modes
    ]
    yield table(["Mode", "Finds", "Queries", "Default weights", "Sections needed", "Candidates"], rows)


def default_of(field: FieldInfo) -> str:
    if field.default_factory or field.default is None:
        return ""
    return f"`{field.default if isinstance(field.default, str | Path) else json.dumps(field.default)}`"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def main() -> None:
    for name, blocks in ("api", api_reference()), ("settings", settings_reference()), ("modes", modes_reference()):
        page = DOCS / f"{name}.md"
        old = page.read_text("utf-8")
        new = old[: old.index(MARKER)] + MARKER + "".join(f"\n{block}\n" for block in blocks if block)
        if "--check" not in sys.argv:
            page.write_text(new, "utf-8")
        elif new != old:
            sys.exit(f"docs/{page.name} is stale: run make protos")


if __name__ == "__main__":
    main()
