"""Redis and the four services as five processes on loopback, to be killed and started again."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from processes import INTARSIA, Process, RedisServer, free_port
from redis import Redis

from intarsia import Client
from intarsia.rpc.contracts import DESCRIPTORS


class Stack(NamedTuple):
    processes: dict[str, Process]
    redis: Redis
    client: Client

    def kill(self, name: str) -> None:
        self.processes[name].stop(signal.SIGKILL)

    def start(self, name: str) -> None:
        self.processes[name].start()


@contextmanager
def running_stack(folder: Path, redis_options: Sequence[str]) -> Iterator[Stack]:
    """The services may still be starting. Their warnings go to `log` in the folder."""
    ports = {name: free_port() for name in DESCRIPTORS}
    addresses = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    with ExitStack() as running:
        log = running.enter_context((folder / "log").open("w"))
        processes = {"redis": running.enter_context(RedisServer(folder, *redis_options))}
        settings = {"redis": processes["redis"].url, "model": "none", "http_port": "0", "log_level": "WARNING"}
        environment = {name: "" for name in os.environ if name.startswith("INTARSIA_")}
        environment |= {f"INTARSIA_{name.upper()}": value for name, value in (settings | addresses).items()}
        for name, port in ports.items():
            command = [INTARSIA, "service", name, "--grpc-port", port]
            processes[name] = running.enter_context(Process(command, environment, stderr=log))
        yield Stack(processes, processes["redis"].client, running.enter_context(Client(server=addresses["gateway"])))
