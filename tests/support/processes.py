"""Real servers for tests, on loopback."""

import os
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import redis

ROOT = Path(__file__).parents[2]
INTARSIA = str(Path(sys.executable).with_name("intarsia"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(attempt, seconds=90):
    """The first true result of `attempt`, which may raise until then."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = attempt()
            assert result
            return result
        except Exception:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def run(*arguments, code=0, **environment):
    command = [INTARSIA, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=300)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


class Process:
    def __init__(self, command, environment=None, **options):
        self._command, self._options = [str(part) for part in command], options
        self._environment = os.environ | (environment or {})
        self.start()

    def start(self):
        self.popen = subprocess.Popen(self._command, env=self._environment, **self._options)

    def stop(self, number=signal.SIGTERM):
        self.popen.send_signal(number)
        return self.popen.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)


class RedisServer(Process):
    def __init__(self, folder, *options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis(port=self.port, host="127.0.0.1")
        command = ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--dir", folder, "--save", ""]
        super().__init__([*command, *options], stdout=subprocess.DEVNULL)

    def start(self):
        super().start()
        eventually(self.client.ping)


class RedisWithReplica(ExitStack):
    def __init__(self, folder):
        super().__init__()
        with ExitStack() as starting:
            self.master = starting.enter_context(_redis_in(folder / "master"))
            self.replica = starting.enter_context(_redis_in(folder / "replica"))
            self.replica.client.replicaof("127.0.0.1", self.master.port)
            wait_for_replica(self.master)
            self.push(starting.pop_all())


class RedisCluster(ExitStack):
    """Three masters with a replica each."""

    def __init__(self, folder):
        super().__init__()
        with ExitStack() as starting:
            options = "--cluster-enabled", "yes", "--cluster-node-timeout", 1000, "--cluster-port"
            self.nodes = [starting.enter_context(_redis_in(folder / str(n), *options, free_port())) for n in range(6)]
            addresses = [f"127.0.0.1:{node.port}" for node in self.nodes]
            command = ["redis-cli", "--cluster", "create", *addresses, "--cluster-replicas", "1", "--cluster-yes"]
            subprocess.run(command, check=True, capture_output=True, timeout=120)
            self.settle()
            self.push(starting.pop_all())

    def masters(self):
        running = (node for node in self.nodes if node.popen.poll() is None)
        return [node for node in running if node.client.info("replication")["role"] == "master"]

    def settle(self):
        eventually(lambda: len(self.masters()) == 3)
        for master in self.masters():
            wait_for_replica(master)
        for node in self.nodes:
            eventually(lambda node=node: node.client.execute_command("CLUSTER INFO")["cluster_state"] == "ok")
            eventually(lambda node=node: str(node.client.execute_command("CLUSTER NODES")).count("slave") == 3)


def _redis_in(folder, *options):
    folder.mkdir()
    return RedisServer(folder, "--repl-diskless-sync-delay", 0, *options)


def wait_for_replica(master):
    eventually(lambda: master.client.info("replication")["slave0"]["state"] == "online" and master.client.wait(1, 100))


@contextmanager
def load(call, threads):
    """Calls `call(a new number)` over and over. Yields the lists of its results and of its errors, as they grow."""
    results, errors, numbers, stopping = [], [], iter(range(10**9)), threading.Event()

    def work():
        while not stopping.is_set():
            try:
                results.append(call(next(numbers)))
            except Exception as error:
                errors.append(error)

    workers = [threading.Thread(target=work, daemon=True) for _ in range(threads)]
    for worker in workers:
        worker.start()
    try:
        yield results, errors
    finally:
        stopping.set()
        for worker in workers:
            worker.join(120)


def wait_for_more(results, count=20):
    enough = len(results) + count
    eventually(lambda: len(results) >= enough)


class Served(Process):
    """`intarsia serve` on a store in `folder`."""

    def __init__(self, folder, *arguments, ca=None, **environment):
        grpc_port, http_port = free_port(), free_port()
        self.address, self.url = f"127.0.0.1:{grpc_port}", f"{'https' if ca else 'http'}://127.0.0.1:{http_port}"
        self.trust, self.log = ssl.create_default_context(cafile=ca), folder / "log"
        options = ["--data", folder / "data", "--grpc-port", grpc_port, "--http-port", http_port]
        with self.log.open("w") as log:
            super().__init__([INTARSIA, "serve", *arguments, *options], environment, stderr=log)
        eventually(lambda: httpx.get(f"{self.url}/health", verify=self.trust).is_success, 240)
