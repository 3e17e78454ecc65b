"""The store in Redis 7 or Valkey, alone or as a cluster. docs/architecture.md lists the keys."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from intarsia.errors import FailedPreconditionError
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
    shelves_of,
    trail_of,
)
from intarsia.indexer.store.redis_masters import Masters, Request
from intarsia.records.formats import FORMAT_VERSION, check_format
from intarsia.v1.intarsia_pb2 import Collection

_RUN_ID = re.compile(rb"run_id:\w+")
_SCAN_BATCH = 2000
_ANY = b"*"  # In script arguments; a value is "=" and its bytes.

# At its memory limit Redis refuses a script whose first write grows the data, and lets any other finish.
# So neither script is ever cut short, and deleting still works.
_SET = """
local function set(hash, field, value)
  if value == '=' then redis.call('HDEL', hash, field)
  elseif value ~= '*' then redis.call('HSET', hash, field, string.sub(value, 2)) end
end
local function holds(hash, field, value)
  return value == '*' or value == '=' .. (redis.call('HGET', hash, field) or '')
end
"""
# KEYS: a register per swap. ARGV: key, expected and value per swap.
_SWAP = f"""{_SET}
for i = 1, #KEYS do if not holds(KEYS[i], ARGV[3 * i - 2], ARGV[3 * i - 1]) then return 0 end end
for i = 1, #KEYS do set(KEYS[i], ARGV[3 * i - 2], ARGV[3 * i]) end
return 1
"""
# KEYS: the log, its head (a copy of its last position that is cheap to read), the trails, and the shelves, entries
# first. ARGV: 1 to log, then per change its id, expected entry, trail, last mark and own mark, and a value per shelf.
_WRITE = f"""{_SET}
local made, logged, trails = {{}}, {{}}, {{}}
for i = 2, #ARGV, #KEYS + 2 do
  local id, trail, mark = ARGV[i], ARGV[i + 2], ARGV[i + 4]
  local marks = mark ~= '' and (trails[trail] or redis.call('HGET', KEYS[3], trail) or '')
  local current = holds(KEYS[4], id, ARGV[i + 1]) and (not marks or string.sub(marks, -{MARK_BYTES}) == ARGV[i + 3])
  if current then
    local changes = false
    for shelf = 4, #KEYS do
      set(KEYS[shelf], id, ARGV[i + 1 + shelf])
      changes = changes or ARGV[i + 1 + shelf] ~= '*'
    end
    if changes and ARGV[1] == '1' then logged[#logged + 1] = id end
    if marks then trails[trail] = string.sub(marks .. mark, -{TRAIL_BYTES}) end
  end
  made[#made + 1] = current and 1 or 0
end
for trail, marks in pairs(trails) do
  redis.call('HDEL', KEYS[3], trail) -- So that a write that adds nothing passes the memory limit.
  redis.call('HSET', KEYS[3], trail, marks)
end
if #logged > 0 then
  redis.call('SET', KEYS[2], redis.call('XADD', KEYS[1], 'MAXLEN', {LOG_LENGTH}, '*', 'ids', cjson.encode(logged)))
end
return made
"""


class RedisStore(Store):
    def __init__(self, url: str) -> None:
        self._masters = Masters(url)
        self._is_vetted = False
        self._format = 0

    def get(self, register: str, key: str) -> bytes:
        return self._run([_on(_register(register), "HGET", key)])[0] or b""

    def items(self, register: str) -> dict[str, bytes]:
        return _as_dict(self._run([_on(_register(register), "HGETALL")])[0])

    def swap(self, *swaps: Swap) -> bool:
        registers = [_register(swap.register) for swap in swaps]
        values = [part for swap in swaps for part in (swap.key, _tagged(swap.expected), _tagged(swap.value))]
        command = "EVAL", _SWAP, len(swaps), *registers, *values
        return bool(self._run([(_register("store"), command)], replicated=True)[0])

    def write(self, collection: Collection, changes: Sequence[Change], *, logged: bool = True) -> list[bool]:
        places = by_partition(collection, (change.id for change in changes))
        shelves = [Shelf.ENTRIES, *{shelf for change in changes for shelf in change.values} - {Shelf.ENTRIES}]
        requests = []
        for partition, own in places.items():
            keys = _keys(collection.uid, partition, shelves)
            command: list[str | bytes | int] = ["EVAL", _WRITE, len(keys), *keys, int(logged)]
            for change in (changes[place] for place in own):
                command += [change.id, _tagged(change.expected), trail_of(change.id), change.after, change.mark]
                command += [_tagged(change.values.get(shelf)) for shelf in shelves]
            requests.append((keys[0], tuple(command)))
        return [bool(made) for made in _in_order(places, self._run(requests, replicated=logged))]

    def _read(
        self, collection: Collection, shelves: Sequence[str], places: Mapping[int, list[int]], keys: Sequence[str]
    ) -> list[list[bytes]]:
        uid, wanted = collection.uid, {partition: [keys[place] for place in own] for partition, own in places.items()}
        replies = self._run(
            [_on(_key(uid, part, shelf), "HMGET", *own) for shelf in shelves for part, own in wanted.items()]
        )
        return [_in_order(places, replies[at * len(places) : (at + 1) * len(places)]) for at in range(len(shelves))]

    def scan(self, collection: Collection, shelf: Shelf, partition: int) -> Iterator[dict[str, bytes]]:
        key, cursor, server = _key(collection.uid, partition, shelf), b"0", None
        while True:
            about, (following, found) = self._run(
                [(key, ("INFO", "server")), _on(key, "HSCAN", cursor, "COUNT", _SCAN_BATCH)]
            )
            previous, server = server, _RUN_ID.findall(about)
            if cursor != b"0" and server != previous:  # Each Redis process orders a hash in its own way.
                cursor = b"0"
                continue
            yield _as_dict(found)
            if (cursor := following) == b"0":
                return

    def read_logs(self, collection: Collection, positions: Mapping[int, str]) -> dict[int, LogTail]:
        uid = collection.uid
        heads = self._values([_key(uid, partition, "head") for partition in positions])
        tails, behind = {}, {}
        for (partition, position), head in zip(positions.items(), heads, strict=True):
            if head == position.encode():
                tails[partition] = LogTail(position, [])
            else:
                behind[partition] = position
        return tails | self._tails(uid, behind) if behind else tails

    def purge(self, collection: Collection) -> None:
        partitions = (
            _keys(collection.uid, partition, shelves_of(collection)) for partition in range(collection.partitions)
        )
        self._run([_on(first, "UNLINK", *others) for first, *others in partitions], replicated=True)

    def raise_format(self) -> None:
        if self._format < FORMAT_VERSION:
            self.swap(Swap("store", "format", b"%d" % self._format, b"%d" % FORMAT_VERSION))
            self.check()

    def check(self) -> None:
        try:
            self._vet()
        except Exception:
            self._is_vetted = False
            raise
        self._is_vetted = True

    def close(self) -> None:
        self._masters.close()

    def _values(self, keys: list[str]) -> list[bytes | None]:
        if not self._is_vetted:
            self.check()
        if self._masters.is_cluster or not keys:  # There, one command cannot span partitions.
            return self._run([_on(key, "GET") for key in keys])
        values: list[bytes | None] = self._run([_on(keys[0], "MGET", *keys[1:])])[0]
        return values

    def _tails(self, uid: str, positions: Mapping[int, str]) -> dict[int, LogTail]:
        logs = {partition: _key(uid, partition, "log") for partition in positions}
        replies = self._run([_on(logs[partition], "XRANGE", at or "-", "+") for partition, at in positions.items()])
        tails = {}
        for (partition, position), writes in zip(positions.items(), replies, strict=True):
            if (writes[0][0].decode() if writes else "") == position:
                changed = [image_id for _, (_, ids) in writes[1:] for image_id in json.loads(ids)]
                tails[partition] = LogTail(writes[-1][0].decode() if writes else "", changed)
            else:
                last = self._run([_on(logs[partition], "XREVRANGE", "+", "-", "COUNT", 1)])[0]
                tails[partition] = LogTail(last[0][0].decode() if last else "", None)
        return tails

    def _run(self, requests: Sequence[Request], *, replicated: bool = False) -> list[Any]:
        if not self._is_vetted:
            self.check()
        return self._masters.run(requests, replicated=replicated)

    def _vet(self) -> None:
        # The volatile policies drop only keys that expire, and none of ours do.
        if any(b"maxmemory_policy:allkeys" in master for master in self._masters.describe()):
            raise FailedPreconditionError(
                "this Redis may evict any key, and so lose images; set its maxmemory-policy to noeviction",
                "EVICTING_REDIS",
            )
        (version,) = self._masters.run([_on(_register("store"), "HGET", "format")])
        self._format = int(version or FORMAT_VERSION)
        check_format(self._format)
        if not version:
            self._masters.run([_on(_register("store"), "HSETNX", "format", FORMAT_VERSION)])


def _on(key: str, verb: str, *arguments: str | bytes | int) -> Request:
    return key, (verb, key, *arguments)


def _register(name: str) -> str:
    return f"intarsia:{{registers}}:{name}"


def _key(uid: str, partition: int, name: str) -> str:
    return f"intarsia:{{{uid}:{partition}}}:{name}"


def _keys(uid: str, partition: int, shelves: Sequence[str]) -> list[str]:
    return [_key(uid, partition, name) for name in ("log", "head", TRAILS, *shelves)]


def _tagged(value: bytes | None) -> bytes:
    return _ANY if value is None else b"=" + value


def _as_dict(flat: list[bytes]) -> dict[str, bytes]:
    return dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))


def _in_order(places: Mapping[int, list[int]], replies: list[list[Any]]) -> list[Any]:
    values: list[Any] = [None] * sum(map(len, replies))
    for own, reply in zip(places.values(), replies, strict=True):
        for place, value in zip(own, reply, strict=True):
            values[place] = value or b""
    return values
