"""Runs the commands, settings and health checks of docker-compose.yml as local processes.

Each container becomes a process with a loopback address of its own, which stands in for its host name.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from figures import write_folder
from processes import INTARSIA, ROOT, Process, eventually, run

KEYS = {"INTARSIA_API_KEY": "a key", "INTARSIA_SECRET": "a secret"}
HOSTS = {
    "redis": ["127.0.77.1"],
    "extractor": ["127.0.77.2"],
    "indexer": ["127.0.77.3"],
    "matcher": ["127.0.77.4", "127.0.77.5"],
    "gateway": ["127.0.77.6"],
}


@pytest.fixture(scope="module")
def services():
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    printed = subprocess.run(
        [*compose, "config"], cwd=ROOT, check=True, capture_output=True, env=os.environ | KEYS
    ).stdout
    return yaml.safe_load(printed)["services"]


def local_environment(service, host):
    environment = {"PATH": f"{Path(INTARSIA).parent}{os.pathsep}{os.environ['PATH']}"}
    for variable, value in service.get("environment", {}).items():
        value = value.replace("0.0.0.0", host).replace("//redis:", f"//{HOSTS['redis'][0]}:")
        if target := re.fullmatch(r"([a-z]+):(\d+)", value):
            value = "ipv4:" + ",".join(f"{address}:{target[2]}" for address in HOSTS[target[1]])
        environment[variable] = value
    return environment


def start(services, folder, stack):
    processes, checks = [], []
    for name, hosts in HOSTS.items():
        for host in hosts:
            command, (_, *check) = services[name]["command"], services[name]["healthcheck"]["test"]
            if name == "redis":
                command, check = [*command, "--bind", host], [check[0], "-h", host, *check[1:]]
            environment = local_environment(services[name], host)
            processes.append(stack.enter_context(Process(command, environment, cwd=folder)))
            checks.append((check, os.environ | environment))
    for check, environment in checks:
        eventually(
            lambda check=check, env=environment: not subprocess.run(check, env=env, capture_output=True).returncode
        )
    return processes


def test_only_the_gateway_is_published_and_redis_has_a_volume(services):
    assert [name for name, service in services.items() if service.get("ports")] == ["gateway"]
    assert "/data" in str(services["redis"]["volumes"])
    assert not any("container_name" in service for service in services.values())  # It would forbid --scale.


@pytest.mark.skipif(sys.platform != "linux", reason="needs the whole loopback range")
def test_the_stack_indexes_searches_stops_cleanly_and_remembers(services, tmp_path, monkeypatch):
    monkeypatch.setenv("INTARSIA_API_KEY", KEYS["INTARSIA_API_KEY"])
    paths, server = write_folder(tmp_path / "images", 20), f"{HOSTS['gateway'][0]}:50051"
    with ExitStack() as stack:
        processes = start(services, tmp_path, stack)
        run("index", tmp_path / "images", "--server", server)
        before = run("search", *paths[:4], "--json", "--server", server).stdout
        assert [json.loads(line)["results"][0]["id"] for line in before.splitlines()] == list(map(str, paths[:4]))
        assert [process.stop() for process in reversed(processes)] == [0] * len(processes)
        start(services, tmp_path, stack)
        assert run("search", *paths[:4], "--json", "--server", server).stdout == before
