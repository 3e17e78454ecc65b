"""The installed command."""

import json
import os
import re

from figures import DISC_AND_BAR, random_file, write_folder
from PIL import Image
from processes import INTARSIA, ROOT, Process, eventually, free_port, run
from typer.testing import CliRunner

from intarsia import Client
from intarsia.cli.main import app
from intarsia.client.walking import find_images
from intarsia.gateway.service import Gateway


def test_the_version_is_the_newest_in_the_changelog():
    (newest, *_) = re.findall(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)
    assert run("--version").stdout == f"intarsia {newest}\n"


def test_help_imports_nothing_heavy():
    imported = set(re.findall(r"\| +(\w+)", run("--help", PYTHONPROFILEIMPORTTIME="1").stderr))
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "grpc", "PIL", "pydantic", "rich", "redis", "starlette", "lark"}


def test_the_candidate_budget_of_search_and_evaluate_reaches_the_gateway(tmp_path, monkeypatch):
    query, *_ = write_folder(tmp_path / "gallery" / "a", 2)
    budgets, search = set(), Gateway.search

    def watched_search(gateway, request):
        budgets.add(request.candidate_budget)
        return search(gateway, request)

    def budgets_of(*arguments):
        budgets.clear()
        assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
        return budgets

    monkeypatch.setattr(Gateway, "search", watched_search)
    run("index", tmp_path / "gallery")
    assert budgets_of("search", query) == {0}
    assert budgets_of("search", query, "--candidates", 70) == {70}
    assert budgets_of("evaluate", tmp_path, "--candidates", 90) == {90}


def test_index_then_search_prints_a_json_line_per_query(tmp_path):
    paths = write_folder(tmp_path / "images", 12)
    assert "12 created" in run("index", os.path.relpath(tmp_path / "images")).stdout
    paths[0].write_bytes(random_file(99))
    assert "0 created, 1 updated, 11 unchanged" in run("index", tmp_path / "images").stdout

    done = run("search", paths[5], tmp_path / "gone.png", paths[0], "--top", 3, "--json", code=1)
    first, gone, last = map(json.loads, done.stdout.splitlines())
    assert [line["query"] for line in (first, last)] == [line["results"][0]["id"] for line in (first, last)]
    assert (len(first["results"]), gone["results"]) == (3, [])
    assert first["results"][0]["score"] > 0.99
    assert "gone.png: cannot read the file" in done.stderr

    assert "1 deleted" in run("delete", paths[5]).stdout
    assert run("list").stdout.split() == [str(path) for path in paths if path != paths[5]]
    assert run("collections").stdout.startswith("default: 11 images")
    run("drop", "default")
    assert "no collection 'default'" in run("search", paths[0], code=1).stderr


def test_index_goes_on_past_bad_files_and_exits_with_1(tmp_path):
    write_folder(tmp_path / "images", 2)
    (tmp_path / "images" / "page.jpg").write_text("<html></html>")
    (tmp_path / "images" / os.fsdecode(b"latin\xe9.png")).write_bytes(DISC_AND_BAR)
    done = run("index", tmp_path / "images", tmp_path / "missing", code=1)
    assert "2 created, 0 updated, 0 unchanged, 3 failed" in done.stdout
    for cause in "page.jpg: cannot decode", "missing: cannot read the file", "not valid UTF-8":
        assert cause in done.stderr


def test_odd_names_and_sizes_are_stored_and_limits_fail_by_name(tmp_path):
    folder = tmp_path / "my [photos]"
    folder.mkdir()
    for name, size in {"thin é.JPG": (2000, 3), "*?.gif": (1, 1), "wide.png": (3000, 3000)}.items():
        Image.new("RGB", size, "red").save(folder / name, "PNG")
    (folder / "heavy.png").write_bytes(bytes(2**21))
    done = run("index", folder, code=1, INTARSIA_MAX_IMAGE_MIB="1", INTARSIA_MAX_PIXELS="1000000")
    assert "heavy.png: the image takes 2.0 MiB" in done.stderr
    assert "wide.png: the image has 3000 × 3000 pixels" in done.stderr
    assert run("list", PYTHONIOENCODING="ascii").stdout == f"{folder}/*?.gif\n{folder}/thin \\xe9.JPG\n"
    assert "not valid UTF-8" in run("delete", os.fsdecode(b"latin\xe9"), code=1).stderr


def test_inspect_lists_and_draws_objects(tmp_path):
    (tmp_path / "a.png").write_bytes(DISC_AND_BAR)
    done = run("inspect", tmp_path / "a.png", "--mode", "object-pairs", "--json", "--picture", tmp_path / "b.png")
    assert len(json.loads(done.stdout)["objects"]) == 2
    assert Image.open(tmp_path / "b.png").size == (512, 512)


def test_serve_answers_commands_and_stops_cleanly(tmp_path):
    paths, port = write_folder(tmp_path / "images", 3), free_port()
    server = f"127.0.0.1:{port}"
    assert "cannot reach" in run("collections", "--server", server, code=1).stderr
    with Process([INTARSIA, "serve", "--grpc-port", port, "--data", tmp_path / "served"]) as process:
        eventually(lambda: run("health", "--server", server))
        run("index", tmp_path / "images", INTARSIA_SERVER=server)
        assert "port in use" in run("serve", "--grpc-port", port, code=1).stderr
        assert process.stop() == 0
    with Client(tmp_path / "served") as client:
        assert client.search("default", paths[1]).results[0].id == str(paths[1])


def test_a_walk_takes_images_only_and_survives_a_link_loop(tmp_path):
    wanted = ["a [1]*.JPG", "deep/é.png", "no extension"]
    (tmp_path / "deep").mkdir()
    (tmp_path / ".hidden").mkdir()
    for file in [*wanted, ".dot.png", ".hidden/b.png"]:
        (tmp_path / file).write_bytes(DISC_AND_BAR)
    (tmp_path / "notes.txt").write_text("words")
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    (tmp_path / "self.png").symlink_to(tmp_path / "self.png")
    assert find_images([tmp_path, tmp_path / "deep" / ".." / "deep"]) == [tmp_path / file for file in wanted]
