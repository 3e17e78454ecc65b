"""The clients in examples/, against a live gateway that wants a key."""

import os
import re
import subprocess
import sys

import pytest
from processes import ROOT, Served
from tools import missing, program

from intarsia import Client

EXAMPLES = ROOT / "examples"
KEY = "an example's key"


@pytest.fixture(scope="module")
def output_of(tmp_path_factory):
    shop = tmp_path_factory.mktemp("shop")
    subprocess.run([sys.executable, EXAMPLES / "sample_catalogue.py", shop], check=True)
    with (shop / "query.jpg").open("ab") as query:
        query.write(bytes(5 * 2**20))  # Past gRPC's default limit, and a shell's for an argument.
    with Served(shop, INTARSIA_API_KEY=KEY) as server, Client(server=server.address, api_key=KEY) as client:

        def run(*command):
            environment = os.environ | {"INTARSIA_SERVER": server.address, "INTARSIA_API_KEY": KEY}
            done = subprocess.run([*command, shop], capture_output=True, text=True, env=environment, timeout=300)
            assert (done.returncode, done.stderr) == (0, "")
            assert client.list_collections() == []
            return done.stdout

        yield run


def assert_each_mug_once_and_red_first(products):
    assert products[0] == "mug-red"
    assert sorted(products) == ["mug-blue", "mug-green", "mug-red", "mug-yellow"]


def assert_report(text):
    count, *results, error = text.splitlines()
    assert (count, error) == ("36 images", "NOT_FOUND: there is no image with the id 'no such id'")
    assert_each_mug_once_and_red_first([line.split()[1] for line in results])


def test_python(output_of):
    assert_report(output_of(sys.executable, EXAMPLES / "client.py"))


def test_node(output_of):
    if not (EXAMPLES / "node" / "node_modules" / "@grpc").exists():
        missing("examples/node/node_modules")
    assert_report(output_of(program("node"), EXAMPLES / "node" / "client.js"))


def test_grpcurl(output_of):
    program("grpcurl")
    text = output_of(EXAMPLES / "grpcurl.sh")
    assert "intarsia.v1.Intarsia.Search\n" in text
    assert text.count('"CREATED"') == 36
    assert_each_mug_once_and_red_first(re.findall(r'"product": {\s*"text": "(.*?)"', text))
    assert "UNKNOWN_IMAGE" in text
