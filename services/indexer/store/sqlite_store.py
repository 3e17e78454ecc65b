"""The embedded store: one SQLite file, which several processes may use at once."""

import itertools
import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from intarsia.common.pipeline import batched
from intarsia.errors import FailedPreconditionError, ResourceExhaustedError, UnavailableError
from intarsia.indexer.store.base import (
    LOG_LENGTH,
    MARK_BYTES,
    TRAIL_BYTES,
    TRAILS,
    Change,
    LogTail,
    Shelf,
    Store,
    Swap,
    by_partition,
    trail_of,
)
from intarsia.records.formats import FORMAT_VERSION, check_format
from intarsia.v1.intarsia_pb2 import Collection

FILE_NAME = "intarsia.sqlite"
_BUSY_SECONDS = 60
_BATCH = 2000
_NO_ROOM = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE registers (register TEXT, key TEXT, value BLOB, PRIMARY KEY (register, key));
CREATE TABLE log (position INTEGER PRIMARY KEY AUTOINCREMENT, collection TEXT, part INTEGER, ids TEXT);
CREATE INDEX log_by_part ON log (collection, part, position);
CREATE TABLE shelves (
    collection TEXT, shelf TEXT, part INTEGER, id TEXT, value BLOB, PRIMARY KEY (collection, shelf, part, id)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_SHELF = "collection = ? AND shelf = ? AND part = ?"
_LOG = "collection = ? AND part = ?"


class SqliteStore(Store):
    def __init__(self, folder: Path) -> None:
        self._path = folder.expanduser() / FILE_NAME
        with self._translated_errors(), ExitStack() as unless_opened:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # Two connections, so that a search does not wait for a write to reach the disk.
            self._writer = unless_opened.enter_context(closing(self._connect("rwc")))
            # Changing the journal mode does not wait for other processes as queries do.
            with FileLock(self._path.with_suffix(".lock")):
                check_format(version := _format_of(self._writer))
                if not version:
                    self._writer.executescript(_SCHEMA)
            self._writer.execute("PRAGMA synchronous = FULL")
            self._reader = self._connect("ro")
            self._format = _format_of(self._reader)  # A connection takes hold of the files at its first read.
            unless_opened.pop_all()
        self._reading, self._writing = threading.Lock(), threading.Lock()

    def get(self, register: str, key: str) -> bytes:
        with self._snapshot() as database:
            return _register_value(database, register, key)

    def items(self, register: str) -> dict[str, bytes]:
        with self._snapshot() as database:
            return dict(database.execute("SELECT key, value FROM registers WHERE register = ?", (register,)))

    def swap(self, *swaps: Swap) -> bool:
        with self._transaction() as database:
            if any(swap.expected not in (None, _register_value(database, *swap[:2])) for swap in swaps):
                return False
            for register, key, _, value in swaps:
                if value:
                    database.execute("REPLACE INTO registers VALUES (?, ?, ?)", (register, key, value))
                elif value is not None:
                    database.execute("DELETE FROM registers WHERE register = ? AND key = ?", (register, key))
            return True

    def write(self, collection: Collection, changes: Sequence[Change], *, logged: bool = True) -> list[bool]:
        made = [False] * len(changes)
        with self._transaction() as database:
            for partition, places in by_partition(collection, (change.id for change in changes)).items():
                for place in places:
                    made[place] = _apply(database, collection.uid, partition, changes[place])
                if logged and (ids := [changes[place].id for place in places if made[place] and changes[place].values]):
                    _log(database, collection.uid, partition, ids)
        return made

    def _read(
        self, collection: Collection, shelves: Sequence[str], places: Mapping[int, list[int]], keys: Sequence[str]
    ) -> list[list[bytes]]:
        columns = [[b""] * len(keys) for _ in shelves]
        batches = [(partition, batch) for partition, own in places.items() for batch in batched(own, _BATCH)]
        with self._snapshot() as database:
            for (shelf, values), (partition, batch) in itertools.product(zip(shelves, columns, strict=True), batches):
                query = f"SELECT id, value FROM shelves WHERE {_SHELF} AND id IN ({','.join('?' * len(batch))})"
                found = dict(database.execute(query, (collection.uid, shelf, partition, *map(keys.__getitem__, batch))))
                for place in batch:
                    values[place] = found.get(keys[place], b"")
        return columns

    def scan(self, collection: Collection, shelf: Shelf, partition: int) -> Iterator[dict[str, bytes]]:
        query = f"SELECT id, value FROM shelves WHERE {_SHELF} AND id > ? ORDER BY id LIMIT {_BATCH}"
        after = ""
        while True:
            with self._snapshot() as database:
                rows = database.execute(query, (collection.uid, shelf, partition, after)).fetchall()
            if not rows:
                return
            yield dict(rows)
            after = rows[-1][0]

    def read_logs(self, collection: Collection, positions: Mapping[int, str]) -> dict[int, LogTail]:
        query = f"SELECT position, ids FROM log WHERE {_LOG} AND position >= ? ORDER BY position"
        tails = {}
        with self._snapshot() as database:
            for partition, position in positions.items():
                writes = database.execute(query, (collection.uid, partition, int(position or 0))).fetchall()
                first, last = (str(writes[0][0]), str(writes[-1][0])) if writes else ("", "")
                changed = [image_id for _, ids in writes[1:] for image_id in json.loads(ids)]
                tails[partition] = LogTail(last, changed if first == position else None)
        return tails

    def purge(self, collection: Collection) -> None:
        with self._transaction() as database:
            for table in "shelves", "log":
                database.execute(f"DELETE FROM {table} WHERE collection = ?", (collection.uid,))

    def raise_format(self) -> None:
        if self._format < FORMAT_VERSION:
            with self._transaction() as database:
                check_format(_format_of(database))
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            self._format = FORMAT_VERSION

    def check(self) -> None:
        self.get("store", "format")

    def close(self) -> None:
        with self._reading, self._writing:
            with suppress(sqlite3.Error):  # Where another process is busy or the disk full, the log stays as it is.
                self._writer.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")
            # Closing last, a writer would delete the -shm file, which reading needs and a full disk has no room for.
            self._writer.close()
            self._reader.close()

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{self._path.absolute().as_uri()}?mode={mode}"
        return sqlite3.connect(uri, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)

    @contextmanager
    def _snapshot(self) -> Iterator[sqlite3.Connection]:
        with self._reading, self._translated_errors():
            yield self._reader

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._writing, self._translated_errors(), self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode in _NO_ROOM:
                raise ResourceExhaustedError(f"no room to write {self._path}: {error}", "STORE_FULL") from None
            raise UnavailableError(f"{self._path}: {error}", "STORE_UNAVAILABLE") from None
        except (sqlite3.DatabaseError, OSError) as error:
            raise FailedPreconditionError(f"cannot use {self._path}: {error}", "STORE_UNAVAILABLE") from None


def _format_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _register_value(database: sqlite3.Connection, register: str, key: str) -> bytes:
    row = database.execute("SELECT value FROM registers WHERE register = ? AND key = ?", (register, key)).fetchone()
    return row[0] if row else b""


def _apply(database: sqlite3.Connection, uid: str, partition: int, change: Change) -> bool:
    def held(shelf: str, key: str) -> bytes:
        query = f"SELECT value FROM shelves WHERE {_SHELF} AND id = ?"
        row = database.execute(query, (uid, shelf, partition, key)).fetchone()
        return row[0] if row else b""

    def put(shelf: str, key: str, value: bytes) -> None:
        if value:
            database.execute("REPLACE INTO shelves VALUES (?, ?, ?, ?, ?)", (uid, shelf, partition, key, value))
        else:
            database.execute(f"DELETE FROM shelves WHERE {_SHELF} AND id = ?", (uid, shelf, partition, key))

    if held(Shelf.ENTRIES, change.id) != change.expected:
        return False
    if change.mark:
        if (marks := held(TRAILS, trail_of(change.id)))[-MARK_BYTES:] != change.after:
            return False
        put(TRAILS, trail_of(change.id), (marks + change.mark)[-TRAIL_BYTES:])
    for shelf, value in change.values.items():
        put(shelf, change.id, value)
    return True


def _log(database: sqlite3.Connection, uid: str, partition: int, ids: list[str]) -> None:
    database.execute("INSERT INTO log VALUES (NULL, ?, ?, ?)", (uid, partition, json.dumps(ids)))
    too_old = f"SELECT position FROM log WHERE {_LOG} ORDER BY position DESC LIMIT 1 OFFSET {LOG_LENGTH}"
    database.execute(f"DELETE FROM log WHERE {_LOG} AND position <= ({too_old})", (uid, partition) * 2)
