"""Filters written as text. docs/filters.md describes the language."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from intarsia.errors import InvalidArgumentError
from intarsia.gateway.checks.validation import check_range
from intarsia.metadata import to_value
from intarsia.v1.intarsia_pb2 import Condition, Filter, Filters, Value

_MAX_LENGTH = 2**18
_PARSER = Lark(
    r"""
    ?any_of: all_of ("or"i all_of)*
    ?all_of: term ("and"i term)*
    ?term: "not"i term -> negated
         | "(" any_of ")"
         | _field COMPARISON _value -> comparison
         | _field "!=" _value -> none_of
         | _field "in"i _values -> one_of
         | _field "not"i "in"i _values -> none_of
         | _field "starts"i "with"i TEXT -> prefix
         | _field "exists"i -> presence
    _values: "(" [_value ("," _value)*] ")" | "[" [_value ("," _value)*] "]"
    _value: TEXT | TIME | NUMBER | BOOLEAN
    _field: NAME | QUOTED_NAME
    COMPARISON: /==?|<=?|>=?/
    NAME: /[^\W\d][\w.-]*/
    QUOTED_NAME: /`([^`\\]|\\.)*`/s
    TEXT: /"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/s
    TIME.2: /\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-]\d\d:?\d\d)?)?/
    NUMBER: /[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?/
    BOOLEAN: "true"i | "false"i
    %ignore /\s+/
    """,
    start="any_of",
    parser="lalr",
    maybe_placeholders=False,
)
_OPERATORS = {
    "<": Condition.LESS,
    "<=": Condition.AT_MOST,
    ">": Condition.GREATER,
    ">=": Condition.AT_LEAST,
    "prefix": Condition.STARTS_WITH,
    "presence": Condition.EXISTS,
}


def parse_expression(text: str, levels: int) -> Filter:
    """Parts deeper than `levels` are left empty, for the caller to refuse."""
    check_range("the length of the expression", len(text), 0, _MAX_LENGTH)
    if not text.strip():
        return Filter()
    try:
        return _filter(_PARSER.parse(text), levels)
    except UnexpectedInput as error:
        is_cut_short = getattr(getattr(error, "token", None), "type", "") == "$END"
        place = "its end" if is_cut_short else repr(text[error.pos_in_stream :][:30])
        raise InvalidArgumentError(
            f'cannot read it at {place}; write it like: brand = "Ace" and price < 50', "BAD_FILTER"
        ) from None


def _filter(node: Tree[Any], levels: int) -> Filter:
    if not levels:
        return Filter()
    if node.data in ("any_of", "all_of"):
        return Filter(**{node.data: Filters(filters=[_filter(part, levels - 1) for part in node.children])})  # type: ignore[arg-type]
    if node.data == "negated":
        return Filter(negated=_filter(node.children[0], levels - 1))
    tokens: list[Any] = node.children
    name, *rest = tokens
    operator = rest.pop(0) if node.data == "comparison" else node.data
    condition = Condition(
        field=_unquoted(name) if name.type == "QUOTED_NAME" else str(name),
        operator=_OPERATORS.get(str(operator), Condition.EQUALS),
        values=map(_value, rest),
    )
    return Filter(negated=Filter(condition=condition)) if node.data == "none_of" else Filter(condition=condition)


def _value(token: Token) -> Value:
    readers: dict[str, Callable[[str], object]] = {
        "TEXT": _unquoted,
        "TIME": datetime.fromisoformat,
        "NUMBER": float,
        "BOOLEAN": lambda text: text.lower() == "true",
    }
    try:
        return to_value(readers[token.type](str(token)))
    except (ValueError, OverflowError) as error:
        raise InvalidArgumentError(f"cannot read {token}: {error}", "BAD_FILTER") from None


def _unquoted(text: str) -> str:
    return re.sub(r"""\\([\\"'`])""", r"\1", text[1:-1])
