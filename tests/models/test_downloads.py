"""`intarsia models`, against a hub of the test's own that holds a tiny model."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from processes import run
from tiny_published import PLUGIN, WEIGHTS

NAME = PLUGIN.models[0].name


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        self.server.starts.append(start)
        status, body = self.server.answer
        self.send_response(206 if start and status == 200 else status)
        self.send_header("Content-Length", len(body) - start)
        self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.end_headers()
        self.wfile.write(body[start:])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.starts, server.answer = [], (200, WEIGHTS)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("INTARSIA_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("INTARSIA_PLUGINS", '["tiny_published:PLUGIN"]')
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1] / "support"))
        yield server
        server.shutdown()


def listed():
    return next(
        model for model in map(json.loads, run("models", "--json").stdout.splitlines()) if model["name"] == NAME
    )


def test_a_download_resumes_and_is_then_listed_kept_and_removed(hub, tmp_path):
    work = PLUGIN.models[0].published.home(tmp_path / "cache") / "unfinished"
    work.mkdir(parents=True)
    (work / hashlib.sha256(WEIGHTS).hexdigest()).write_bytes(WEIGHTS[:1000])
    assert not listed()["ready"]
    assert "100%" in run("models", "fetch", NAME, TQDM_POSITION="-1").stderr  # As on a terminal.
    run("models", "fetch", NAME)
    assert hub.starts == [1000]
    assert listed() == {"name": NAME, "ready": True, "download_bytes": len(WEIGHTS), "bytes": len(WEIGHTS)}
    run("models", "remove", NAME)
    assert (listed()["ready"], listed()["bytes"]) == (False, 0)


@pytest.mark.parametrize(
    ("answer", "cause"), [((404, b""), "404"), ((200, WEIGHTS[::-1]), "damaged")], ids=["missing", "damaged"]
)
def test_a_failed_download_names_its_cause_and_the_ways_out(hub, answer, cause):
    hub.answer = answer
    message = run("models", "fetch", NAME, code=1).stderr
    assert all(part in message for part in (cause, "--model none", "--model FOLDER"))
    assert not listed()["ready"]
    hub.answer = 200, WEIGHTS
    assert "ready" in run("models", "fetch", NAME).stdout
