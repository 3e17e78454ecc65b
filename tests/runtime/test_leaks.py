"""Nothing leaves, shows or lingers that the user did not ask for."""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from figures import DISC_AND_BAR, write_folder
from processes import INTARSIA, run
from stacks import four_services
from tools import program

import intarsia
from intarsia import Client
from intarsia.common.compiling import compiled
from intarsia.common.settings import DEFAULT_MODEL
from intarsia.errors import IntarsiaError


def test_with_the_model_cached_nothing_connects_and_nothing_is_left_at_home(tmp_path, model_cache):
    photo, *_ = write_folder(tmp_path / "images", 2)
    with Client(cache=model_cache) as client:
        client.create_collection("default", model=DEFAULT_MODEL)
    (home := tmp_path / "home").mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "ORT_", "CI"))}
    environment |= {"HOME": str(home), "INTARSIA_CACHE": str(model_cache)}
    tracing = [
        program("strace"),
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmmsg",
        "-o",
        tmp_path / "calls",
    ]
    for command in ["index", photo.parent], ["search", photo, "--text", "a shape"]:
        subprocess.run([*tracing, INTARSIA, *command], env=environment, check=True, capture_output=True)
        assert not re.search("AF_INET", (tmp_path / "calls").read_text())
    assert list(home.iterdir()) == []


@pytest.mark.parametrize(
    "password", ["hunter/swordfish", "7/swordfish", "hunter#fish", "hunter?sword=fish", "[hunter]"]
)
def test_no_part_of_a_password_is_shown(own_redis, password):
    with (
        pytest.raises(IntarsiaError) as raised,
        Client(redis=f"redis://:{password}@127.0.0.1:{own_redis.port}") as client,
    ):
        client.list_collections()
    assert not re.search("hunter|fish|:7\\b", str(raised.value))


def test_a_key_that_cannot_be_sent_is_not_shown(gateway):
    done = run("collections", "--server", gateway, code=1, INTARSIA_API_KEY="hunter\né")
    assert "printable" in done.stderr and "hunter" not in done.stderr


def test_control_characters_do_not_reach_the_terminal(tmp_path):
    hostile = "a\x1b[2J\nb\x9b\u202e"
    (tmp_path / "query.png").write_bytes(DISC_AND_BAR)
    with Client() as client:
        client.create_collection("default")
        client.set_alias(hostile, "default")
        for image_id in hostile, "copy":
            client.upsert("default", image_id, DISC_AND_BAR, {"label": hostile, hostile: 1})
    search = ["search", tmp_path / "query.png", "--group-by", "label"]
    for command in ["list"], ["collections"], ["fields"], ["duplicates"], search:
        printed = run(*command).stdout
        assert r"a\x1b[2J\nb\x9b\u202e" in printed and printed.replace("\n", "").isprintable()
    assert run("index", tmp_path / hostile, code=1).stderr.removesuffix("\n").isprintable()


@pytest.mark.parametrize("variable", ["http_proxy", "grpc_proxy"])
def test_a_proxy_gets_no_call_to_loopback_or_between_services(monkeypatch, variable):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv(variable, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        with four_services(timeout=20) as address, Client(server=address.replace("127.0.0.1", "localhost")) as client:
            client.create_collection("direct")
            assert not client.search("direct", DISC_AND_BAR).results
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_compiled_code_follows_a_change_in_another_file_and_stays_in_the_cache(tmp_path):
    package = tmp_path / "install" / "intarsia"
    shutil.copytree(Path(intarsia.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    header = f"from {compiled.__module__} import compiled\n"
    (package / "caller.py").write_text(f"{header}from intarsia.callee import one\n@compiled\ndef two(): return one()")

    def answer(number, cache):
        (package / "callee.py").write_text(f"{header}@compiled\ndef one(): return {number}")
        command = [sys.executable, "-B", "-c", "from intarsia.caller import two; print(two())"]
        environment = os.environ | {"INTARSIA_CACHE": str(cache)}
        return int(subprocess.check_output(command, cwd=package.parent, env=environment))

    unwritable = package / "caller.py" / "cache"
    assert [answer(1, tmp_path / "cache"), answer(2, tmp_path / "cache"), answer(3, unwritable)] == [1, 2, 3]
    assert list((tmp_path / "cache").rglob("caller*.nbc")) and not list(package.rglob("*.nbc"))
