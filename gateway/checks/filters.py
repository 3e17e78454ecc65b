"""Checks filters, and turns their expressions into conditions."""

from intarsia.common.settings import Settings
from intarsia.errors import InvalidArgumentError, naming
from intarsia.gateway.checks.validation import MAX_ITEMS, check_range
from intarsia.metadata import check_scalar
from intarsia.v1.intarsia_pb2 import Condition, Filter

_MAX_CONDITIONS = 1000


def resolve_filter(where: Filter, settings: Settings) -> None:
    """In place."""
    if where.WhichOneof("kind"):
        with naming("the filter"):
            check_range("the number of conditions", _resolve(where, settings.max_filter_depth), 0, _MAX_CONDITIONS)


def _resolve(where: Filter, levels: int) -> int:
    """Returns the number of conditions."""
    if where.HasField("expression"):
        from intarsia.gateway.checks.expressions import parse_expression

        where.CopyFrom(parse_expression(where.expression, levels))
    if not levels:
        raise InvalidArgumentError("it is nested too deeply (INTARSIA_MAX_FILTER_DEPTH)", "BAD_FILTER")
    match kind := where.WhichOneof("kind"):
        case "condition":
            _check_condition(where.condition)
            return 1
        case "negated":
            parts = [where.negated]
        case "all_of" | "any_of":
            parts = getattr(where, kind).filters
        case _:
            return 0
    count = sum(_resolve(part, levels - 1) for part in parts)
    if not parts or not all(part.WhichOneof("kind") for part in parts):
        raise InvalidArgumentError(f"{kind} holds an empty filter, or none", "BAD_FILTER")
    return count


def _check_condition(condition: Condition) -> None:
    operator = condition.operator
    if not (condition.field and operator and operator in Condition.Operator.values()):
        raise InvalidArgumentError("a condition needs a field and an operator", "BAD_FILTER")
    least, most = {Condition.EQUALS: (0, MAX_ITEMS), Condition.EXISTS: (0, 0)}.get(operator, (1, 1))
    check_range(f"the number of values for {condition.field!r}", len(condition.values), least, most)
    for value in condition.values:
        check_scalar(value)
        if operator == Condition.STARTS_WITH and not value.HasField("text"):
            raise InvalidArgumentError("a prefix must be text", "BAD_FILTER")
