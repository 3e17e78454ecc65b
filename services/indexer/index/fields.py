"""The metadata of an index, by column, and the filters that run on it."""

import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, KeysView, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import reduce
from itertools import repeat
from typing import Any

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from intarsia.common.arrays import Integers, Mask
from intarsia.errors import InvalidArgumentError
from intarsia.indexer.candidates.column import Column
from intarsia.metadata import to_value
from intarsia.rpc.paging import result_key
from intarsia.v1.intarsia_pb2 import Condition, Filter, Image, Value

_COMPARE: dict[int, Callable[[Any, Any], Any]] = {
    Condition.LESS: operator.lt,
    Condition.AT_MOST: operator.le,
    Condition.GREATER: operator.gt,
    Condition.AT_LEAST: operator.ge,
    Condition.STARTS_WITH: str.startswith,
}
_DTYPES = {"text": np.int32, "number": np.float64, "boolean": np.int8, "time": np.int64}


class _Postings:
    """One field's values of one kind, in the order of their slots. Each text is held once, and stands as its number."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.slots, self.values = Column(np.int32), Column(_DTYPES[kind])
        self.texts: dict[str, int] = {}
        self._texts_in_order: list[str] = []
        self.is_dense = True
        """Whether value i belongs to slot i, as it does where every image has the field."""

    def extend(self, slots: list[int], values: list[Any]) -> None:
        start = len(self.slots.values)
        self.is_dense = self.is_dense and slots == list(range(start, start + len(slots)))
        self.slots.extend(slots)
        texts = self.texts
        self.values.extend([texts.setdefault(text, len(texts)) for text in values] if self.kind == "text" else values)

    def group_keys(self, places: Integers) -> Integers:
        distinct, numbers = np.unique(self.values.values[places], return_inverse=True)
        values = distinct.tolist()
        if self.kind == "text":
            if len(self._texts_in_order) < len(self.texts):
                self._texts_in_order = list(self.texts)
            values = [self._texts_in_order[number] for number in values]
        return _keys(f"{self.kind} {value}" for value in values)[numbers]

    def mark(self, picked: Mask, how: int, wanted: list[Any]) -> None:
        values = self.values.values
        if how == Condition.EXISTS:
            hits = np.ones(len(values), bool)
        elif how == Condition.EQUALS:
            known = [self.texts.get(text, -1) for text in wanted] if self.kind == "text" else wanted
            hits = values == known[0] if len(known) == 1 else np.isin(values, known)
        elif self.kind == "text":
            hits = _compare_texts(self.texts, how, wanted[0])[values]
        else:
            hits = _COMPARE[how](values, wanted[0])
        if self.is_dense:
            picked[: len(hits)] |= hits
        else:
            picked[self.slots.values.take(np.flatnonzero(hits))] = True


class Fields:
    """`ids` and `slots` are the index's own."""

    def __init__(self, ids: Sequence[str], slots: Mapping[str, int]) -> None:
        self._ids, self._slots = ids, slots
        self._hashes = Column("S64")
        self._postings: dict[str, dict[str, _Postings]] = {}
        self._group_keys: dict[str, Column] = {}
        self.have_details = False

    def extend(self, images: Sequence[Image]) -> None:
        """Take in the images of the next slots."""
        start = len(self._hashes.values)
        self._hashes.extend([image.content_hash.encode() for image in images])
        added: dict[tuple[str, str], tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
        added["picture_time", "time"] = (
            list(range(start, start + len(images))),
            [_microseconds(image.picture_time) for image in images],
        )
        for slot, image in enumerate(images, start):
            for field, value in image.metadata.items():
                for kind, plain in _scalars(value):
                    slots, values = added[field, kind]
                    slots.append(slot)
                    values.append(plain)
        for (field, kind), (slots, values) in added.items():
            kinds = self._postings.setdefault(field, {})
            (kinds.get(kind) or kinds.setdefault(kind, _Postings(kind))).extend(slots, values)
        self.have_details = self.have_details or len(added) > 1 or any(image.HasField("box") for image in images)

    def matching(self, where: Filter, alive: Mask) -> Mask:
        """Dead slots may match too."""
        match where.WhichOneof("kind"):
            case "condition":
                return self._condition(where.condition, alive)
            case "negated":
                return ~self.matching(where.negated, alive)
            case "all_of":
                return reduce(np.logical_and, (self.matching(part, alive) for part in where.all_of.filters))
        return reduce(np.logical_or, (self.matching(part, alive) for part in where.any_of.filters))

    def names(self) -> KeysView[str]:
        return self._postings.keys()

    def group_keys(self, field: str) -> Integers:
        """A key for each slot, equal where the field's first value is, in this index and in any other.

        An image without the field is a group of its own.
        """
        keys = self._group_keys.setdefault(field, Column("<u8"))
        if slots := range(len(keys.values), len(self._ids)):
            keys.extend(self._new_group_keys(field, np.array(slots, np.int32)))
        return keys.values

    def _new_group_keys(self, field: str, slots: Integers) -> Integers:
        if field == "content_hash":
            return _keys(map(bytes.decode, self._hashes.values[slots].tolist()))
        keys = np.zeros(len(slots), "<u8")
        for postings in self._postings.get(field, {}).values():
            holders = postings.slots.values
            places = np.searchsorted(holders, slots).clip(max=len(holders) - 1)
            present = holders[places] == slots
            keys[present] = postings.group_keys(places[present])
        keys[keys == 0] = _keys(f"id {self._ids[slot]}" for slot in slots[keys == 0].tolist())
        return keys

    def _condition(self, condition: Condition, alive: Mask) -> Mask:
        field, how = condition.field, condition.operator
        wanted: dict[str, list[Any]] = defaultdict(list)
        for value in condition.values:
            for kind, plain in _scalars(value):
                wanted[kind].append(plain)
        if field in ("id", "content_hash"):
            return self._built_in(field, how, wanted)
        kinds = self._postings.get(field, {})
        if "time" in kinds and how != Condition.STARTS_WITH:
            for text in wanted.get("text", []):
                with suppress(ValueError, OverflowError):
                    wanted["time"].append(_microseconds(to_value(datetime.fromisoformat(text)).time))
        picked = np.zeros(len(alive), bool)
        for kind, postings in kinds.items():
            if how == Condition.EXISTS or wanted.get(kind):
                postings.mark(picked, how, wanted[kind])
        if condition.values and not any(wanted.get(kind) for kind in kinds):
            self._check_comparable(field, condition.values[0], alive)
        return picked

    def _built_in(self, field: str, how: int, wanted: Mapping[str, list[Any]]) -> Mask:
        if wanted.keys() - {"text"}:
            raise InvalidArgumentError(f"{field} is text; quote the value", "BAD_FILTER")
        texts, picked = wanted.get("text", []), np.full(len(self._ids), how == Condition.EXISTS)
        if field == "content_hash" and texts:
            hashes, keys = self._hashes.values, [text.encode() for text in texts]
            if how == Condition.EQUALS:
                return np.isin(hashes, keys)
            compare: Any = np.strings.startswith if how == Condition.STARTS_WITH else _COMPARE[how]
            return np.asarray(compare(hashes, keys[0]))
        if how in _COMPARE:
            return _compare_texts(self._ids, how, texts[0])
        picked[[self._slots[text] for text in texts if text in self._slots]] = True
        return picked

    def _check_comparable(self, field: str, value: Value, alive: Mask) -> None:
        """A comparison that can never hold is a slip, and an empty result would hide it."""
        if kinds := self._kinds_in_use(field, alive):
            given = value.WhichOneof("kind")
            hint = "; quote it, or change its type with `intarsia fields --retype`" if kinds[0] == "text" else ""
            raise InvalidArgumentError(f"{field!r} holds {kinds[0]} values, not {given} values{hint}", "BAD_FILTER")

    def _kinds_in_use(self, field: str, alive: Mask) -> list[str]:
        return [kind for kind, postings in self._postings.get(field, {}).items() if alive[postings.slots.values].any()]


def _keys(texts: Iterable[str]) -> Integers:
    return np.fromiter(map(result_key, texts), "<u8")


def _scalars(value: Value) -> Iterator[tuple[str, Any]]:
    kind = value.WhichOneof("kind")
    if kind == "list":
        for element in value.list.values:
            yield from _scalars(element)
    elif kind:
        yield kind, _microseconds(value.time) if kind == "time" else getattr(value, kind)


def _microseconds(time: Timestamp) -> int:
    return time.seconds * 1_000_000 + time.nanos // 1000


def _compare_texts(texts: Collection[str], how: int, wanted: str) -> Mask:
    return np.fromiter(map(_COMPARE[how], texts, repeat(wanted)), bool, len(texts))
