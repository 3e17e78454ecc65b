"""The types of metadata fields, and how a value is read by one: a manifest's cell, or a value sent to the API."""

import json
import math
import re
from collections.abc import Callable
from datetime import date, datetime
from functools import lru_cache

from intarsia.errors import InvalidArgumentError
from intarsia.metadata import Plain, Scalar, from_value, to_value
from intarsia.v1.intarsia_pb2 import Value

Reader = Callable[[Plain], Plain]

ANY = "any"
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS: dict[type, str] = {str: "text", int: "number", float: "number", bool: "boolean", datetime: "date"}
_LIST = re.compile(r"list(?::(?P<separator>.*?))?(?: of (?P<element>.+))?", re.DOTALL)


@lru_cache(1024)
def cell_reader(declared: str) -> Reader:
    """For a type as Field in intarsia.proto spells it."""
    listed = _LIST.fullmatch(declared)
    read_one = _scalar_reader((listed["element"] or ANY) if listed else declared)

    def read(cell: Plain) -> Plain:
        if listed and isinstance(cell, str):
            cell = [part.strip() for part in cell.split(listed["separator"] or "|") if part.strip()] or None
        if cell is None:
            return None
        if isinstance(cell, str | float | int | date):
            one = read_one(cell)
            return [one] if listed and one is not None else one
        return [element for element in map(read_one, cell) if element is not None]

    return read


def read_value(declared: str, value: Value) -> Value:
    plain = from_value(value)
    read = cell_reader(declared)(plain)
    return value if repr(read) == repr(plain) else to_value(read)  # Python takes True for 1, and drops nanoseconds.


def type_of(value: Value) -> str:
    """The type that a field takes from its first value. Empty if this one tells nothing."""
    plain = from_value(value)
    if not isinstance(plain, list):
        return _KINDS.get(type(plain), "")
    kinds = {_KINDS[type(element)] for element in plain}
    return f"list of {kinds.pop()}" if len(kinds) == 1 else "list" if kinds else ""


def bare(declared: str) -> str:
    """A type without the hints for reading text, which stored values do not depend on."""
    if listed := _LIST.fullmatch(declared):
        return f"list of {bare(listed['element'])}" if listed["element"] else "list"
    return declared.partition(":")[0]


def widened(declared: str, value: Value) -> str:
    """The type of a field that also holds this value, unconverted."""
    own, known = type_of(value), bare(declared)
    if not (own and known) or own == known:
        return declared or own
    if own.startswith("list") and known.startswith("list"):
        return declared if known == "list" else "list"
    return declared if own == f"list of {known}" else ANY


def _scalar_reader(declared: str) -> Callable[[Scalar], Scalar | None]:
    kind, _, detail = declared.partition(":")
    readers: dict[str, Callable[[str, str], Scalar]] = {
        "text": lambda _, cell: cell,
        "number": _number,
        "date": _date,
        "boolean": _boolean,
    }
    if kind not in (*readers, ANY) or (kind == "number" and detail not in ("", ".", ",")):
        raise _bad(f"{declared!r} is not one of the types {', '.join(readers)}, list, {ANY}")

    def read(cell: Scalar) -> Scalar | None:
        if kind in (ANY, _KINDS.get(type(cell))):
            return cell
        text = (
            cell.strip() if isinstance(cell, str) else cell.isoformat() if isinstance(cell, date) else json.dumps(cell)
        )
        return readers[kind](detail, text) if text else None

    return read


def _number(mark: str, cell: str) -> float:
    """Without a declared decimal mark, either will do as long as the cell leaves no doubt."""
    readings, plain = set(), cell.replace("\u2212", "-")
    for decimal in mark or ".,":
        grouping = re.escape(",.".replace(decimal, "") + " '\u00a0\u202f")
        fraction = rf"({re.escape(decimal)}\d*)?"
        grouped, ungrouped = rf"[1-9]\d{{0,2}}([{grouping}]\d{{3}})+{fraction}", rf"\d*{fraction}([eE][+-]?\d+)?"
        if re.fullmatch(rf"[+-]?(?=[.,]?\d)({grouped}|{ungrouped})", plain):
            readings.add(float(re.sub(f"[{grouping}]", "", plain).replace(decimal, ".")))
    if len(readings) > 1:
        raise _bad(
            f"{cell!r} could be {min(readings):g} or {max(readings):g}; declare the field as number:. or number:,"
        )
    if not readings or math.inf in map(abs, readings):
        raise _bad(f"{cell!r} is not a number")
    return readings.pop()


def _date(layout: str, cell: str) -> datetime:
    try:
        return datetime.strptime(cell, layout) if layout else datetime.fromisoformat(cell)
    except ValueError:
        example = layout or "2031-12-24; declare another format as in date:%d/%m/%Y"
        raise _bad(f"{cell!r} is not a date like {example}") from None


def _boolean(_: str, cell: str) -> bool:
    if cell.lower() not in _BOOLEANS:
        raise _bad(f"{cell!r} is not one of {', '.join(_BOOLEANS)}")
    return _BOOLEANS[cell.lower()]


def _bad(cause: str) -> InvalidArgumentError:
    return InvalidArgumentError(cause, "BAD_METADATA")
