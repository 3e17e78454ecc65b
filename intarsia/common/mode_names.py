"""Between the names of modes and the API's enum, which has a value for some of them."""

from typing import Any

from intarsia.v1 import intarsia_pb2 as api

_NAMES = {number: name.lower().replace("_", "-") for name, number in api.Mode.items() if number}
ENUMERATED = {name: number for number, name in _NAMES.items()}


def name_of_mode(number: api.Mode.ValueType) -> str:
    return _NAMES.get(number, str(number or ""))


def mode_fields(name: str | None) -> dict[str, Any]:
    """What asks for a mode in a request."""
    return {"mode": ENUMERATED[name]} if name in ENUMERATED else {"mode_name": name}
