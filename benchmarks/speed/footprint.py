"""Memory, restarts, and what a second matcher adds."""

import os
import re
import time
from contextlib import ExitStack, closing
from pathlib import Path

from processes import Process, eventually, load

from intarsia.common.settings import Settings
from intarsia.gateway.collections.deleting import delete_images
from intarsia.runtime.assembly import remote
from intarsia.v1 import intarsia_pb2 as api
from speed.rig import Rig, Server, image_id, table, timed

_BENCH = api.GetCollectionRequest(name="bench")
_CHURNED, _CHURN_ROUNDS = 5000, 12
_LOAD_SECONDS = 15


def memory(rig: Rig) -> None:
    rows = []
    for size in rig.sizes[0], rig.sizes[-1]:
        with rig.redis(size) as redis, Server("service", "indexer", redis=redis.url) as server:
            indexer = remote("indexer", server.address, Settings())
            seconds = timed(lambda indexer=indexer: eventually(lambda: indexer.get_collection(_BENCH), 600))
            rows.append((size, redis.client.info("memory")["used_memory"], _resident(server), seconds))
    (few, *small, _), (many, *large, seconds) = rows
    in_redis, in_indexer = ((more - less) // (many - few) for less, more in zip(small, large, strict=True))
    header = "Bytes an image in Redis", "In an indexer", f"Seconds from an indexer's start to serving {many:,}"
    table(header, [(in_redis, in_indexer, seconds)])
    _churn(rig)


def _churn(rig: Rig) -> None:
    size, rows = rig.sizes[1], []
    with (
        rig.redis(size) as redis,
        Server("service", "indexer", redis=redis.url) as server,
        closing(remote("indexer", server.address, Settings())) as indexer,
    ):
        collection = eventually(lambda: indexer.get_collection(_BENCH))
        for turn in range(1, _CHURN_ROUNDS + 1):
            start = size + turn * _CHURNED
            rig.write(indexer, collection, start, start + _CHURNED)
            ids = map(image_id, range(start, start + _CHURNED))
            delete_images(indexer, collection, api.DeleteImagesRequest(ids=ids))
            time.sleep(2)
            if turn % 4 == 0:
                rows.append((turn, redis.client.info("memory")["used_memory"] / 2**20, _resident(server) / 2**20))
    table([f"Rounds of adding {_CHURNED:,} to {size:,} and deleting them", "Redis, MiB", "Indexer, MiB"], rows)


def matchers(rig: Rig) -> None:
    """Exact searches for parts, in which the matcher does nearly all the work."""
    size, cores, rates = rig.sizes[0], [str(core) for core in sorted(os.sched_getaffinity(0))], []
    for count in 1, 2:
        with ExitStack() as running:
            indexer = running.enter_context(
                Server("service", "indexer", redis=running.enter_context(rig.redis(size)).url)
            )
            peers = {
                "indexer": indexer.address,
                "extractor": running.enter_context(Server("service", "extractor")).address,
            }
            pinned = [
                running.enter_context(Server("service", "matcher", cores=core, **peers)) for core in cores[:count]
            ]
            target = "ipv4:" + ",".join(matcher.address for matcher in pinned)
            client = running.enter_context(
                running.enter_context(Server("service", "gateway", matcher=target, **peers)).client()
            )

            def search(number: int, client=client) -> object:
                return client.search("bench", api.Query(id=image_id(number % size)), mode="part", exact=True)

            with load(search, threads=6) as (results, errors):
                eventually(lambda: len(results) > 60)
                before = len(results)
                time.sleep(_LOAD_SECONDS)
                rates.append((len(results) - before) / _LOAD_SECONDS)
            assert not errors, errors[0]
    table(["Searches a second with one matcher", "With two", "Ratio"], [(*rates, f"{rates[1] / rates[0]:.2f}")])


def _resident(process: Process) -> int:
    return 1024 * int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.popen.pid}/status").read_text())[0])
