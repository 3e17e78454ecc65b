"""Runs work on a stream in parallel, and keeps its order."""

import contextvars
import itertools
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


class Workers:
    def __init__(self, count: int) -> None:
        self._pool = ThreadPoolExecutor(count)
        self._ahead = 2 * count

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Reads only a few items early, and never holds a result back to wait for the next item.

        However it ends, none of its work is still running: a late write could undo what a second attempt has done.
        """
        futures: queue.SimpleQueue[Future[Result] | None] = queue.SimpleQueue()
        room = threading.Semaphore(self._ahead)
        abandoned, submitting = threading.Event(), threading.Lock()

        def feed() -> None:
            try:
                for item in items:
                    room.acquire()
                    with submitting:
                        if abandoned.is_set():
                            return
                        futures.put(self._pool.submit(contextvars.copy_context().run, work, item))
            except Exception as error:
                failed: Future[Result] = Future()
                failed.set_exception(error)
                futures.put(failed)
            finally:
                futures.put(None)

        threading.Thread(target=contextvars.copy_context().run, args=[feed], daemon=True).start()
        try:
            while future := futures.get():
                yield future.result()
                room.release()
        finally:
            with submitting:
                abandoned.set()
            room.release()
            running = []
            while not futures.empty() and (future := futures.get()):
                if not future.cancel():
                    running.append(future)
            wait(running)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
