"""What a collection may hold, given which writes were acknowledged and which were not."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

SETTLING_SECONDS = 3
"""A write whose caller got an error may still be on its way. For this long, a listing does not settle its fate."""


class Stored(NamedTuple):
    content_hash: str
    metadata: frozenset[tuple[str, object]]


State = Stored | None
Write = Callable[[State], State]


def upsert(content_hash: str, fields: Mapping[str, object]) -> Write:
    return lambda state: update(fields)(Stored(content_hash, state.metadata if state else frozenset()))


def update(fields: Mapping[str, object]) -> Write:
    return lambda state: state and state._replace(metadata=frozenset({**dict(state.metadata), **fields}.items()))


def delete(_: State) -> State:
    return None


class Model:
    """The possible states of ids that only one thread writes to."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.states: dict[str, set[State]] = {image_id: {None} for image_id in ids}
        self._settled_at = dict.fromkeys(self.states, 0.0)

    def settled(self) -> list[str]:
        now = time.monotonic()
        return [image_id for image_id, moment in self._settled_at.items() if moment <= now]

    def present(self) -> set[str]:
        return {image_id for image_id, states in self.states.items() if None not in states}

    def absent(self) -> set[str]:
        return {image_id for image_id, states in self.states.items() if states == {None}}

    def acknowledged(self, image_id: str, write: Write) -> None:
        self.states[image_id] = set(map(write, self.states[image_id]))
        self._settled_at[image_id] = 0  # No earlier write may land on top of this one.

    def unacknowledged(self, image_id: str, write: Write) -> None:
        self.states[image_id] |= set(map(write, self.states[image_id]))
        self._settled_at[image_id] = time.monotonic() + SETTLING_SECONDS

    def compare(self, read: Callable[[], Mapping[str, Stored]]) -> list[str]:
        """What is wrong with the images that `read` finds. From then on, settled ids must stay as they were found."""
        settled, faults = set(self.settled()), []
        found = read()
        for image_id in sorted(self.states.keys() | found.keys()):
            state, possible = found.get(image_id), self.states.get(image_id, {None})
            if state not in possible:
                fault = "was lost" if not state else "should not exist" if possible == {None} else "lost a write"
                faults.append(f"{image_id} {fault}: found {state}, expected one of {possible}")
            if image_id in settled:
                self.states[image_id] = {state}
        return faults
