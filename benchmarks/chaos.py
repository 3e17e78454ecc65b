"""Kills each service and Redis in turn under load, and checks that nothing acknowledged is lost.

Usage: make chaos [KILLS=100] [OPERATIONS=50000] [SEED=0]. docs/reliability.md gives the method.
"""

import itertools
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, TypeVar

import typer
from chaos_load import ALIAS, User
from chaos_model import SETTLING_SECONDS
from chaos_stack import Stack, running_stack
from processes import eventually

from intarsia.errors import UnavailableError
from intarsia.v1.intarsia_pb2 import Collection, Palette

Result = TypeVar("Result")

VICTIMS = "redis", "indexer", "gateway", "matcher", "extractor"
MOMENTS = "load", "reindex", "training", "switch"
"""Five victims and four moments, each in turn, make every pair once in 20 kills."""
_USERS = 4
_PATIENCE_SECONDS = 300
_REGISTERS = "intarsia:{registers}:"
# A small log is rewritten often, so that kills can fall in that too.
_DURABLE = "--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-min-size", "4mb"
_FORGETFUL = "--save", "1 1"  # Only a snapshot each second.
_PROBE = Palette(colors=[{"color": "red"}])


class Chaos:
    """In each round the live collection is copied, the copy trains, the alias moves to it and the old one goes."""

    def __init__(self, stack: Stack, threads: ThreadPoolExecutor, kills: int, operations: int, seed: int) -> None:
        self._stack, self._client, self._threads = stack, stack.client, threads
        self._most_kills, self._least_operations = kills, operations
        self._chance = random.Random(seed)
        self._users = [User(stack.client, number, seed) for number in range(_USERS)]
        self._working: list[Future[None]] = []
        self._faults: list[str] = []
        self.kills: Counter[tuple[str, str]] = Counter()
        self.cut_short: Counter[str] = Counter()

    @property
    def operations(self) -> Counter[str]:
        return sum((Counter(dict(user.operations)) for user in self._users), Counter())

    @property
    def unacknowledged(self) -> int:
        return sum(user.unacknowledged for user in self._users)

    @property
    def faults(self) -> list[str]:
        return self._faults + [fault for user in self._users for fault in user.faults]

    def run(self) -> None:
        stopping, names = threading.Event(), map("copy {}".format, itertools.count())
        live = next(names)
        _patiently(lambda: self._client.create_collection(live, preview_size=16, partitions=4))
        self._client.set_alias(ALIAS, live)
        self._wait_for_recovery()
        self._working = [self._threads.submit(user.work, stopping) for user in self._users]
        try:
            while self.kills.total() < self._most_kills:
                self._round(live, live := next(names))
            self._wait_for(lambda: self.operations.total() >= self._least_operations)
        except Exception as error:
            self._faults.append(f"the run stopped: {error!r}")
        finally:
            stopping.set()
        self._faults += [f"a user got {work.exception()!r}" for work in self._working if work.exception()]
        if not self.faults:
            self._audit()

    def _round(self, source: str, target: str) -> None:
        share = min(1, (self.kills.total() + len(MOMENTS)) / (self._most_kills + len(MOMENTS)))
        self._wait_for(lambda: self.operations.total() >= share * self._least_operations)
        time.sleep(self._chance.uniform(0, 0.1))
        self._kill("load", lambda: True)

        copying = threading.Event()
        reindexing = self._threads.submit(self._reindex, source, target, "", copying)
        self._wait_for(lambda: copying.is_set() or reindexing.done())
        self._kill("reindex", copying.is_set)
        self.cut_short["reindex"] += reindexing.result()

        copy = _patiently(lambda: self._client.get_collection(target))
        if not copy.training:  # It trained while the last victim was starting.
            self._client.delete_collection(target)
            self._reindex(source, target, "", copying)
            copy = self._client.get_collection(target)
        leased = self._watch("leases", copy.uid)
        self._wait_for(lambda: leased() or not copy.training or self._codebook_version(copy) > copy.codebook_version)
        self.cut_short["training"] += self._kill("training", leased) == "indexer" and leased()

        switching = self._watch("aliases", f"{ALIAS} (switching)")
        reindexing = self._threads.submit(self._reindex, source, target, ALIAS, threading.Event())
        self._wait_for(lambda: switching() or reindexing.done())
        self._kill("switch", switching)
        self.cut_short["switch"] += reindexing.result()
        self._delete_all_but(source, target)  # Calls that began before the switch may still use the source.

    def _kill(self, moment: str, is_now: Callable[[], bool]) -> str | None:
        """Returns the victim. A kill that comes too late for its moment counts as one under load alone."""
        if self.kills.total() == self._most_kills:
            return None
        victim = VICTIMS[self.kills.total() % len(VICTIMS)]
        fell_in = moment if is_now() else "load"
        self._stack.kill(victim)
        self.kills[victim, fell_in] += 1
        for user in self._users:
            user.listing_due.set()
        self._stack.start(victim)
        self._wait_for_recovery()
        for user in self._users:
            user.search_due.set()
        self._wait_for(lambda: not any(user.listing_due.is_set() or user.search_due.is_set() for user in self._users))
        return victim

    def _wait_for_recovery(self) -> None:
        _patiently(lambda: self._client.search(ALIAS, _PROBE, mode="object-pairs", top_k=1))  # It needs all five.

    def _reindex(self, source: str, target: str, alias: str, copying: threading.Event) -> bool:
        """Returns whether it had to be resumed."""
        attempts = itertools.count()

        def attempt() -> int:
            earlier = next(attempts)
            try:
                self._client.reindex(source, target, alias=alias, progress=lambda _: copying.set())
            finally:
                copying.clear()
            return earlier

        return _patiently(attempt) > 0

    def _delete_all_but(self, *kept: str) -> None:
        for collection in _patiently(self._client.list_collections):
            if collection.name not in kept:
                self._client.delete_collection(collection.name)

    def _audit(self) -> None:
        time.sleep(SETTLING_SECONDS)
        for user in self._users:
            user.audit_listing()
            user.audit_search()
            user.audit_records()
        self._client.set_alias(ALIAS, None)
        self._delete_all_but()
        with suppress(AssertionError):
            eventually(lambda: self._stack.redis.dbsize() == 1, 10)
        left = set(self._stack.redis.keys()) - {f"{_REGISTERS}store".encode()}
        self._faults += [f"the key {key} outlived its collection" for key in left]

    def _codebook_version(self, collection: Collection) -> int:
        return int(self._stack.redis.hget(f"{_REGISTERS}codebook-versions", collection.uid) or 0)

    def _watch(self, register: str, key: str) -> Callable[[], bool]:
        return lambda: self._stack.redis.hexists(_REGISTERS + register, key)

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError("the system makes no progress")
            if any(work.done() for work in self._working):
                raise RuntimeError("a user found a fault")
            time.sleep(0.003)


def _patiently(call: Callable[[], Result]) -> Result:
    """Any error but UNAVAILABLE is a fault, and so is one that lasts."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(UnavailableError):
            return call()
        time.sleep(0.1)
    return call()


def report(chaos: Chaos) -> None:
    print("| Killed during |", " | ".join(MOMENTS), "|\n|---|" + "---|" * len(MOMENTS))
    for victim in VICTIMS:
        print(f"| {victim} |", " | ".join(str(chaos.kills[victim, moment]) for moment in MOMENTS), "|")
    print("\nCut short:", ", ".join(f"{chaos.cut_short[moment]} {moment}" for moment in MOMENTS[1:]))
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(chaos.operations.items()))
    print(f"Acknowledged: {kinds}. Unacknowledged writes: {chaos.unacknowledged:,}.")
    print(f"{chaos.kills.total()} kills, {chaos.operations.total():,} operations, {len(chaos.faults)} faults")
    for fault in chaos.faults[:20]:
        print(fault)


def main(
    kills: int = 100,
    operations: Annotated[int, typer.Option(help="At least this many are acknowledged.")] = 50_000,
    seed: int = 0,
    forgetful: Annotated[bool, typer.Option(help="Let Redis lose its last writes, to see the check fail.")] = False,
) -> None:
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        running_stack(Path(folder), _FORGETFUL if forgetful else _DURABLE) as stack,
        ThreadPoolExecutor(_USERS + 1) as threads,
    ):
        chaos = Chaos(stack, threads, kills, operations, seed)
        chaos.run()
        report(chaos)
        if chaos.faults:
            print((Path(folder) / "log").read_text()[-4000:])
            raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
