"""Indexing, whole-collection calls, and the command line."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from corpus import CACHE
from processes import INTARSIA, RedisServer

from intarsia.client.walking import find_images
from intarsia.common.pipeline import batched
from intarsia.common.settings import DEFAULT_MODEL
from speed.rig import Rig, Server, milliseconds, table, timed

_BASELINE_IMAGES, _BASELINE_BATCH = 48, 8
_INDEXED_IMAGES = 500
_EMBEDDED_IMAGES = 10_000
_WARM = {"PYTHONDONTWRITEBYTECODE": ""}


def indexing(rig: Rig) -> None:
    """The client, the server and Redis all share one core."""
    import torch
    from peers import embed_images

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    torch.set_num_threads(1)
    rows = []
    for task, models in ("photos", (DEFAULT_MODEL, "none")), ("marks", (DEFAULT_MODEL,)):
        files = find_images([rig.tasks / task / "gallery"])
        files = files[:: len(files) // _INDEXED_IMAGES]
        some = files[:: len(files) // _BASELINE_IMAGES]
        embed_images(some[:_BASELINE_BATCH])
        baseline = 1000 * timed(lambda some=some: list(map(embed_images, batched(some, _BASELINE_BATCH)))) / len(some)
        rows += [(f"`{task}`, {what}", each, baseline, baseline / each) for what, each in _indexed(files, models)]
    os.sched_setaffinity(0, cores)
    table(["On one core", "ms an image", "Baseline", "Times as fast"], rows)


def _indexed(files: list[Path], models: tuple[str, ...]) -> Iterator[tuple[str, float]]:
    with (
        TemporaryDirectory() as folder,
        RedisServer(folder) as redis,
        Server("serve", redis=redis.url) as server,
        server.client() as client,
    ):
        for model in models:
            for name, some in ("warming", files[::8]), ("timed", files):
                client.create_collection(name, model=model, preview_size=0)
                seconds = timed(lambda name=name, some=some: client.index(name, *some))
                client.search(name, files[0], mode="feature-elements")  # Lets training end.
                client.delete_collection(name)
            yield f"model `{model}`", 1000 * seconds / len(files)


def collections(rig: Rig) -> None:
    rows = []
    with rig.served(rig.real_count) as server, server.client() as client, TemporaryFile() as file:
        client.count_images("bench")
        rows.append((f"`duplicates`, {rig.real_count:,} images", timed(lambda: client.find_duplicates("bench"))))
        rows.append((f"`export`, {rig.real_count:,} images", timed(lambda: client.export_collection("bench", file))))
        file.seek(0)
        rows.append((f"`import`, {rig.real_count:,} images", timed(lambda: client.import_collection(file, "copy"))))
        client.delete_collection("copy")
        client.create_collection("photos", model="none")
        count = len(client.index("photos", rig.tasks / "photos" / "gallery"))
        seconds = timed(lambda: list(client.reindex("photos", "learned", model=DEFAULT_MODEL)))
        rows.append((f"`reindex` to the default model, {count:,} photos", seconds))
    table(["Through gRPC, on all cores", "Seconds"], rows)


def command_line(rig: Rig) -> None:
    folder = CACHE / "embedded"
    shutil.rmtree(folder, ignore_errors=True)
    rig.fill(_EMBEDDED_IMAGES, data=folder)
    photos = find_images([rig.tasks / "photos" / "gallery"])[:8]
    commands = {
        "`intarsia --help`": [["--help"]] * 8,
        f"`intarsia search`, embedded, {_EMBEDDED_IMAGES:,} images": [
            ["search", photo, "--data", folder, "--collection", "bench"] for photo in photos
        ],
    }

    def run(arguments: list[str]) -> None:
        subprocess.run([INTARSIA, *arguments], check=True, capture_output=True, env=os.environ | _WARM)

    table(["Command", "Median, ms"], ((name, milliseconds(run, lines)[0]) for name, lines in commands.items()))
