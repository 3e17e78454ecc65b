"""The collections under test, in a Redis that is kept between runs, and the servers in front of them."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from corpus import CACHE, Corpus, default_features
from processes import INTARSIA, Process, RedisServer, eventually, free_port

from intarsia import Client
from intarsia.common.files import content_hash
from intarsia.common.pipeline import Workers
from intarsia.common.settings import DEFAULT_MODEL, Settings
from intarsia.gateway.collections.fencing import write_images
from intarsia.metadata import to_values
from intarsia.records.packing import Batch, pack, rows_of
from intarsia.rpc.contracts import IndexerService
from intarsia.runtime.assembly import alone, connect
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import ImageWrite
from speed.records import chunks

LOTS = 10_000
"""Image n has the field `lot`, n modulo this, for filters to pick by."""


class Server(Process):
    """One `intarsia` server on the given cores."""

    def __init__(self, *arguments: str, cores: str = "", **settings: Any) -> None:
        port, http_port = free_port(), free_port()
        self.address, self.url = f"127.0.0.1:{port}", f"http://127.0.0.1:{http_port}"
        settings |= {"grpc_port": port, "http_port": http_port}
        pinning = ["taskset", "-c", cores] if cores else []
        environment = {f"INTARSIA_{name.upper()}": str(value) for name, value in settings.items()}
        with (CACHE / "log").open("a") as log:
            super().__init__([*pinning, INTARSIA, *arguments], environment, stderr=log)

    def client(self) -> Client:
        with closing(connect(Settings(server=self.address))) as gateway:
            eventually(lambda: gateway.check() or True, 600)
        return Client(server=self.address)


class Rig:
    def __init__(self, tasks: Path, real_count: int, sizes: Sequence[int]) -> None:
        self.tasks, self.real_count, self.sizes = tasks, real_count, sizes
        self.corpus = Corpus(tasks)

    @cached_property
    def real(self) -> Batch:
        return self.corpus.records(self.real_count, default_features()[0].values())

    @contextmanager
    def redis(self, size: int) -> Iterator[RedisServer]:
        """It holds the collection "bench" alone."""
        folder = CACHE / f"redis-{self.real_count}-{size}"
        folder.mkdir(parents=True, exist_ok=True)
        with RedisServer(folder, "--rdbcompression", "no") as redis:
            if not redis.client.dbsize():
                self.fill(size, redis=redis.url)
                redis.client.bgsave()
                eventually(lambda: not redis.client.info("persistence")["rdb_bgsave_in_progress"], 600)
            yield redis

    @contextmanager
    def served(self, size: int, *, apart: bool = False) -> Iterator[Server]:
        """The gateway, with the other services in its process or apart from it."""
        with ExitStack() as running:
            url = running.enter_context(self.redis(size)).url
            addresses: dict[str, str] = {}
            for name in ("extractor", "indexer", "matcher") if apart else ():
                addresses[name] = running.enter_context(Server("service", name, redis=url, **addresses)).address
            arguments = ("service", "gateway") if apart else ("serve",)
            yield running.enter_context(Server(*arguments, redis=url, **addresses))

    def fill(self, size: int, **store: Any) -> None:
        """Codebooks are trained on the real records, and the rest are written with their codes."""
        with Client(**store) as client:
            collection = client.create_collection("bench", model=DEFAULT_MODEL, preview_size=0)
        for start, end in (0, min(size, self.real_count)), (self.real_count, size):
            with closing(alone("indexer", Settings(**store))) as indexer:
                self.write(indexer, collection, start, end)
                while indexer.get_collection(api.GetCollectionRequest(name="bench")).training:
                    time.sleep(1)

    def write(self, indexer: IndexerService, collection: api.Collection, start: int, end: int) -> None:
        def send(chunk: tuple[int, Batch]) -> int:
            writes = [
                ImageWrite(image=_image(number), record=pack(record))
                for number, record in enumerate(rows_of(chunk[1]), chunk[0])
            ]
            write_images(indexer, collection, writes)
            return chunk[0] + len(writes)

        with closing(Workers(2)) as workers:
            for done in workers.map(send, chunks(self.real, start, end)):
                print(f"\r{done:,} of {end:,} stored", end="", file=sys.stderr)
        print(file=sys.stderr)


def image_id(number: int) -> str:
    return f"image-{number:07}"


def _image(number: int) -> api.Image:
    name, metadata = image_id(number), to_values({"lot": number % LOTS})
    return api.Image(id=name, content_hash=content_hash(name.encode()), width=384, height=256, metadata=metadata)


def timed(work: Callable[[], object]) -> float:
    """In seconds."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def milliseconds(work: Callable[[Any], object], inputs: Iterable[Any], warming: int = 3) -> tuple[float, float]:
    """The median and the 99th percentile, one input at a time. The first few only warm up."""
    times = [timed(lambda given=given: work(given)) for given in inputs][warming:]
    median, slow = 1000 * np.percentile(times, [50, 99])
    return float(median), float(slow)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("\n|", " | ".join(header), "|\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print(
            "|", " | ".join(f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in row), "|", flush=True
        )
