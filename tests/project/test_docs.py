"""The manual's commands run as written, and its links lead somewhere."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
import typer.main
from figures import DISC_AND_BAR
from google.protobuf.json_format import Parse
from PIL import Image
from processes import ROOT, Served, free_port

from intarsia.cli.main import app
from intarsia.client.manifest import read_manifest
from intarsia.common.settings import Settings
from intarsia.gateway.checks.filters import resolve_filter
from intarsia.v1 import intarsia_pb2 as api

PAGES = [*ROOT.glob("*.md"), ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def run_shell_blocks(page, folder, **environment):
    """What each block printed, run in order in one shell."""
    command = ["bash", "-euo", "pipefail", "-c", "printf '\\0'\n".join(blocks(page, "sh"))]
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, cwd=folder, env=os.environ | environment, **options) as shell:
        try:
            assert shell.wait(600) == 0
        finally:
            with suppress(ProcessLookupError):  # A failure may leave a server in the background.
                os.killpg(shell.pid, signal.SIGKILL)
        return shell.stdout.read().split("\0")


def test_the_tutorial_does_what_it_says(tmp_path):
    ports = {"INTARSIA_HTTP_PORT": str(free_port()), "INTARSIA_GRPC_PORT": "0"}
    printed = run_shell_blocks("catalogue.md", ROOT, TMPDIR=str(tmp_path), **ports)
    for line in "".join(blocks("catalogue.md", "text")).splitlines():
        assert line in "".join(printed).splitlines()

    def ids(output):
        return re.findall(r"^  \d\.\d{3}  (\d+)", output, re.MULTILINE)

    _, _, plain, grouped, served, _, watched, _ = printed
    assert sorted(ids(plain)) == ["001", "002", "003"]
    assert re.findall(r"product=(\S+)", grouped) == ["mug-red", "mug-yellow"]
    assert [result["id"] for result in json.loads(served.partition("}")[2])["results"]] == ids(grouped)
    assert ids(watched) == ["037"]


def test_the_api_pages_examples_run(tmp_path):
    (tmp_path / "query.jpg").write_bytes(DISC_AND_BAR)
    with Served(tmp_path) as server:
        assert '"results":[{"id":"007"' in run_shell_blocks("api.md", tmp_path, url=server.url)[0]
    assert Image.open(tmp_path / "preview.jpg").format == "JPEG"
    printed = subprocess.check_output([sys.executable, "-c", *blocks("api.md", "python")], cwd=tmp_path, text=True)
    assert re.fullmatch(r"007 [\d.]+ {'price': 8.5}\n", printed)


def test_the_filters_shown_are_accepted():
    table = text_of("filters.md").partition("| Expression |")[2].partition("\n\n")[0]
    filters = [api.Filter(expression=found[1]) for found in re.findall(r"^\| (``?) ?(.+?) ?\1 \|", table, re.MULTILINE)]
    assert len(filters) == table.count("\n") - 1
    for where in *filters, Parse(*blocks("filters.md", "json"), api.Filter()):
        resolve_filter(where, Settings())
        assert where.WhichOneof("kind") not in (None, "expression")


def test_the_two_manifests_shown_say_the_same(tmp_path):
    for language in "csv", "json":
        (tmp_path / language).write_text(*blocks("cli.md", language))
    typed = read_manifest(tmp_path / "csv", {"price": "number", "tags": "list"})
    assert typed.uploads == read_manifest(tmp_path / "json").uploads


def test_every_command_is_described_and_every_option_shown_exists():
    commands = typer.main.get_command(app).commands
    assert [name for name in commands if not re.search(rf"`{name}[ `]", text_of("cli.md"))] == []
    for name, arguments in re.findall(r"\bintarsia (\w+)([^|\n]*)", "".join(blocks("cli.md", "sh"))):
        known = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r" (--?[a-z-]+)", arguments)) <= known


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
