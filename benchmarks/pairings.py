"""Whether words together with colours, a sketch or an image beat either half, on small generated tasks.

Usage: python benchmarks/pairings.py EMOJI_FOLDER

The folder has a subfolder for each emoji, named by its code point. Each thing is stored in several looks. A query asks
for one thing in one look, so neither half can answer alone.
"""

import io
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from intarsia import Client
from intarsia.client.uploads import Upload
from intarsia.client.walking import find_images
from intarsia.extractor.decoding.decode import decode
from intarsia.v1 import intarsia_pb2 as api

THINGS = {"1f392": "a backpack", "1f3a9": "a top hat", "1f3bb": "a violin", "1f40e": "a horse", "1f418": "an elephant"}
THINGS |= {"1f422": "a turtle", "1f451": "a crown", "1f45b": "a purse", "1f461": "a sandal", "1f69a": "a truck"}
THINGS |= {"1f3a7": "headphones", "1f413": "a rooster"}
COLOURS = "red", "green", "blue", "purple", "orange", "yellow"
TWO_TONES = [("navy", "gold"), ("navy", "pink"), ("darkred", "gold"), ("darkred", "skyblue"), ("darkgreen", "pink")]
PLACES = [(0.05, 0.05), (0.55, 0.05), (0.05, 0.55), (0.55, 0.55), (0.3, 0.3)]
_SIDE, _SIZE, _SKY = 256, 0.4, "lightblue"


class Case(NamedTuple):
    picture: Image.Image
    words: str
    rest: Any
    """The other half of the query that asks for the picture."""


def two_toned(thing: Image.Image, dark: str, light: str) -> Image.Image:
    grey = np.asarray(thing.convert("L"))
    is_light = grey > np.median(grey[np.asarray(thing)[..., 3] > 127])
    return _cut_out(ImageOps.colorize(Image.fromarray(is_light * np.uint8(255)), dark, light), thing)


def tinted(thing: Image.Image, colour: str) -> Image.Image:
    return _cut_out(ImageOps.colorize(thing.convert("L"), "black", "white", colour), thing)


def with_colours(thing: Image.Image, name: str) -> Iterator[Case]:
    for tones in TWO_TONES:
        yield Case(two_toned(thing, *tones), name, api.Palette(colors=[api.ColorShare(color=each) for each in tones]))


def with_sketch(thing: Image.Image, name: str) -> Iterator[Case]:
    small = tinted(thing, "brown").resize((round(_SIZE * _SIDE),) * 2)
    for left, top in PLACES:
        picture = Image.new("RGBA", (_SIDE, _SIDE), _SKY)
        picture.alpha_composite(small, (round(left * _SIDE), round(top * _SIDE)))
        blob = api.Shape(color="brown", ellipse=api.Box(left=left, top=top, right=left + _SIZE, bottom=top + _SIZE))
        yield Case(
            picture, name, api.Sketch(shapes=[api.Shape(color=_SKY, rectangle=api.Box(right=1, bottom=1)), blob])
        )


def with_image(thing: Image.Image, _: str) -> Iterator[Case]:
    """The query shows the thing in the next colour, and that picture is stored too."""
    for colour, other in zip(COLOURS, [*COLOURS[1:], COLOURS[0]], strict=True):
        yield Case(tinted(thing, colour), f"in {colour}", _encoded(tinted(thing, other)))


def _cut_out(painted: Image.Image, thing: Image.Image) -> Image.Image:
    painted.putalpha(thing.getchannel("A"))
    return painted


def _encoded(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()


def mean_precisions(client: Client, cases: list[Case]) -> list[float]:
    """By the words, by the rest, and by both. Each query has one right answer."""
    ids = [str(each) for each in np.random.default_rng(0).permutation(len(cases))]
    client.create_collection("pairs")
    client.upsert_many("pairs", [Upload(id, _encoded(case.picture)) for id, case in zip(ids, cases, strict=True)])

    def precision(right: str, rest: Any, words: str) -> float:
        found = client.search("pairs", rest, text=words, top_k=len(cases), max_explained=0).results
        return 1 / (1 + [result.id for result in found].index(right))

    rows = [
        [precision(right, *halves) for halves in ((None, case.words), (case.rest, ""), (case.rest, case.words))]
        for right, case in zip(ids, cases, strict=True)
    ]
    client.delete_collection("pairs")
    return np.mean(rows, axis=0).tolist()


def main(folder: Path) -> None:
    files = {name: find_images([folder / code])[0] for code, name in THINGS.items()}
    things = [(Image.fromarray(decode(file.read_bytes()).picture), name) for name, file in files.items()]
    print("| Words with | Words alone | The rest alone | Both |\n|---|---|---|---|")
    with TemporaryDirectory() as scratch, Client(scratch) as client:
        for title, make in ("colours", with_colours), ("a sketch", with_sketch), ("an image", with_image):
            cases = list(itertools.chain.from_iterable(itertools.starmap(make, things)))
            print("| {} | {:.2f} | {:.2f} | {:.2f} |".format(title, *mean_precisions(client, cases)), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
