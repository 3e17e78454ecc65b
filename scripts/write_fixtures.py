"""Writes what users of the current format have on disk, which every later release must open.

Usage: python scripts/write_fixtures.py tests/fixtures/format-N.tar.xz

Run it once for each format, with the release that writes that format and with Redis 7.0, whose dumps later ones read.
The three copies share most of their bytes, so one archive is a third of their size.
"""

import io
import json
import random
import shutil
import socket
import subprocess
import sys
import tarfile
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import redis
from PIL import Image, ImageDraw

from intarsia import Client, Upload
from intarsia.common.files import content_hash
from intarsia.rpc.json_form import as_json
from intarsia.v1.intarsia_pb2 import Query

NAME, ALIAS, COPY = "shop", "live", "reindexed"
COUNT = 520  # Enough for a candidate stage.
MODES = "similar", "sketch", "part", "shape", "colors", "object-pairs", "feature-elements"
INKS = "#d22", "#2a4", "#24c", "#ec2", "#83b", "#111", "#1bb", "#f80"


def drawn(number: int) -> bytes:
    """A few shapes on white, on nothing, or on a landscape."""
    chance = random.Random(number)
    picture, file = Image.new("RGBA", (96, 72), ("white", 0, "#9cf")[number % 3]), io.BytesIO()
    pen = ImageDraw.Draw(picture)
    if number % 3 == 2:
        pen.polygon([0, chance.randint(10, 50), 96, chance.randint(10, 50), 96, 72, 0, 72], "#7a5")
    for ink in chance.sample(INKS, 3):
        circle = chance.randint(16, 80), chance.randint(16, 56), chance.randint(9, 20)
        pen.regular_polygon(circle, chance.choice([3, 4, 5, 24]), chance.randrange(90), ink)
    picture.save(file, "PNG", optimize=True)
    return file.getvalue()


def upload(number: int) -> Upload:
    metadata = {
        "title": f"Häuschen {number}",
        "product": f"p{number // 4}",
        "price": number / 4,
        "sold": number % 2 == 0,
        "added": date(2024, 2, 29) + timedelta(number),
        "tags": ["new", f"shelf {number % 7}"],
        "sizes": [36 + number % 5, 44],
        "code": number if number % 2 else f"{number:03}",
    }
    box = (0.0, 0.125, 0.75, 1.0) if number % 10 == 3 else None
    return Upload(f"{number:03}" if number else "{clear}: 'é'", drawn(number), metadata if number % 50 else {}, box)


def fill(client: Client, uploads: list[Upload]) -> None:
    client.create_collection(NAME, preview_size=48, partitions=4)
    client.set_alias(ALIAS, NAME)
    assert not any(result.HasField("error") for result in client.upsert_many(NAME, uploads))
    client.create_collection("plain", model="none", preview_size=48)
    list(client.upsert_many("plain", uploads[:6]))
    list(client.reindex("plain", COPY, model=client.get_collection(NAME).model))


def described(client: Client) -> dict[str, object]:
    images = list(client.list_images(NAME))
    searches = {
        mode: {
            image.id: {
                result.id: result.score
                for result in client.search(NAME, Query(id=image.id), mode=mode, top_k=3, exact=True).results
            }
            for image in images[::130]
        }
        for mode in MODES
    }
    previews = [content_hash(client.get_preview(NAME, image.id).data) for image in images]
    return {"images": list(map(as_json, images)), "previews": previews, "searches": searches}


def write_embedded(folder: Path, uploads: list[Upload]) -> dict[str, object]:
    with TemporaryDirectory() as scratch:
        with Client(scratch) as client:  # Closing trains the codebooks.
            fill(client, uploads)
        with Client(scratch) as client, (folder / "export.intarsia").open("wb") as export:
            client.export_collection(NAME, export)
            expected = described(client)
        shutil.copy(Path(scratch, "intarsia.sqlite"), folder)
    return expected


def write_dump(folder: Path, uploads: list[Upload]) -> dict[str, object]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = "--bind", "127.0.0.1", "--port", str(port), "--dir", folder, "--save", "", "--rdbcompression", "no"
    with subprocess.Popen(["redis-server", *options], stdout=subprocess.PIPE) as server:
        try:
            next(line for line in server.stdout if b"Ready to accept" in line)
            with Client(redis=f"redis://127.0.0.1:{port}") as client:
                fill(client, uploads)
            with Client(redis=f"redis://127.0.0.1:{port}") as client:
                expected = described(client)
            redis.Redis("127.0.0.1", port).save()
        finally:
            server.terminate()
    return expected


def main(archive: Path) -> None:
    uploads = [upload(number) for number in range(COUNT)]
    with TemporaryDirectory() as scratch, tarfile.open(archive, "w:xz", preset=9) as tar:
        folder = Path(scratch)
        expected = {"sqlite": write_embedded(folder, uploads), "redis": write_dump(folder, uploads)}
        (folder / "expected.json").write_text(json.dumps(expected, sort_keys=True))
        (folder / "originals").mkdir()
        for each in uploads:
            (folder / "originals" / f"{content_hash(each.source)}.png").write_bytes(each.source)
        for path in sorted(folder.iterdir()):
            tar.add(path, path.name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
