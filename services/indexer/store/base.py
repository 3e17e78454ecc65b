"""The interface of a store. It moves bytes; what they mean is the indexer's business."""

import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from intarsia.search.features import stored_versions
from intarsia.v1.intarsia_pb2 import Collection

LOG_LENGTH = 256
"""Writes kept in each partition's log. A reader that falls further behind reads the partition afresh."""
MARK_BYTES = 8
TRAIL_BYTES = 32 * MARK_BYTES
TRAILS = "trails"
_TRAIL_COUNT = 1024


class Shelf(StrEnum):
    """Each image has at most one value on each shelf. It exists if it has an entry."""

    ENTRIES = "entries"
    BUNDLES = "records"
    """In format 1, all of an image's sections together. Now each has a shelf of its own."""
    PREVIEWS = "previews"
    TOMBSTONES = "tombstones"
    """For an image that was copied from the collection's source and then deleted."""


class Change(NamedTuple):
    """Sets an image's values, provided that its entry is still `expected`. Empty bytes stand for no value.

    With no values it changes nothing, and only vouches that the entry is as durable as a write would make it.
    With a `mark`, it also needs its id's trail to end in `after`, and adds the mark to it.
    """

    id: str
    expected: bytes
    values: Mapping[str, bytes]
    after: bytes = b""
    mark: bytes = b""


class Swap(NamedTuple):
    """Sets a register's key, provided that it still holds `expected`. None expects anything, or sets nothing."""

    register: str
    key: str
    expected: bytes | None
    value: bytes | None


class LogTail(NamedTuple):
    """The ids changed since some position. None if the log no longer holds that position."""

    position: str
    changed: list[str] | None


class Store(ABC):
    """Raises UnavailableError when it cannot be reached and ResourceExhaustedError when it is full."""

    @abstractmethod
    def get(self, register: str, key: str) -> bytes:
        """A value from one of the small tables that all collections share."""

    @abstractmethod
    def items(self, register: str) -> dict[str, bytes]: ...

    @abstractmethod
    def swap(self, *swaps: Swap) -> bool:
        """Make all the swaps, or none."""

    @abstractmethod
    def write(self, collection: Collection, changes: Sequence[Change], *, logged: bool = True) -> list[bool]:
        """Make each change atomically and durably, log it, and say which were made.

        An unlogged write must be one that can be lost: it waits for no replica.
        """

    def read(self, collection: Collection, shelf: str, ids: Sequence[str]) -> list[bytes]:
        return self.read_shelves(collection, [shelf], ids)[0]

    def read_shelves(self, collection: Collection, shelves: Sequence[str], ids: Sequence[str]) -> list[list[bytes]]:
        """One after the other, in one round trip."""
        ids = list(ids)  # A protobuf list makes a new string at each look.
        return self._read(collection, shelves, by_partition(collection, ids), ids)

    def trails(self, collection: Collection, ids: Sequence[str]) -> list[bytes]:
        """For each id, the marks of the last changes to it and to the others that share its trail, oldest first."""
        return self._read(collection, [TRAILS], by_partition(collection, ids), list(map(trail_of, ids)))[0]

    @abstractmethod
    def _read(
        self, collection: Collection, shelves: Sequence[str], places: Mapping[int, list[int]], keys: Sequence[str]
    ) -> list[list[bytes]]:
        """`places` says which of the keys lie in each partition."""

    @abstractmethod
    def scan(self, collection: Collection, shelf: Shelf, partition: int) -> Iterator[dict[str, bytes]]:
        """Every value that is there throughout the scan, at least once, in batches."""

    @abstractmethod
    def read_logs(self, collection: Collection, positions: Mapping[int, str]) -> dict[int, LogTail]:
        """What happened in some partitions since their positions. The position of an empty log is ""."""

    @abstractmethod
    def purge(self, collection: Collection) -> None:
        """Remove every image and log of a collection."""

    @abstractmethod
    def raise_format(self) -> None:
        """Call before writing what an earlier release would misread. From then on, that release refuses the store."""

    @abstractmethod
    def check(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


def section_shelf(name: str) -> str:
    return f"section:{name}"


def shelves_of(collection: Collection) -> list[str]:
    return [*Shelf, *map(section_shelf, stored_versions(collection))]


def partition_of(collection: Collection, image_id: str) -> int:
    return zlib.crc32(image_id.encode()) % collection.partitions


def trail_of(image_id: str) -> str:
    """Ids share a fixed number of trails, so that a deleted one leaves nothing behind."""
    return str(zlib.crc32(image_id.encode()) % _TRAIL_COUNT)


def by_partition(collection: Collection, ids: Iterable[str]) -> dict[int, list[int]]:
    """For each partition, the places in `ids` of those that belong to it."""
    places = defaultdict(list)
    count = collection.partitions
    for place, checksum in enumerate(map(zlib.crc32, map(str.encode, ids))):
        places[checksum % count].append(place)
    return places
