"""Precision and recall of `intarsia duplicates`, on copies and look-alikes generated from real images.

Each folder gives the same number of sources. Their content splits them into two halves: even seeds draw from
one and odd seeds from the other, so that thresholds can be tuned on one half and reported on the other.

Usage: python benchmarks/duplicates.py FOLDER... [--sources N] [--seed N]
"""

import argparse
import io
import itertools
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageEnhance, ImageFont

from intarsia.client.client import Client
from intarsia.client.uploads import Upload
from intarsia.client.walking import find_images
from intarsia.common.arrays import Mask, Picture

COPIES = 4
# A look-alike differs from its source by this many levels of 255, in this share of the pixels at least.
VISIBLE_LEVELS, VISIBLE_SHARE = 60, 0.003
# Two sources are one picture if no pixel of their 32 × 32 thumbnails differs by more.
TWIN_LEVELS = 24


class Made(NamedTuple):
    source: int
    kind: str

    @property
    def picture(self) -> tuple[int, str]:
        """The same for a source and its copies."""
        return self.source, self.kind if self.kind in LOOK_ALIKES else ""


def encoded(image: Image.Image, form: str = "PNG", **options: int) -> bytes:
    file = io.BytesIO()
    (image.convert("RGB") if form == "JPEG" else image).save(file, form, compress_level=1, **options)
    return file.getvalue()


def resized(image: Image.Image, chance: Generator) -> Image.Image:
    """Never to below 64 pixels, unless the source is."""
    scale = chance.uniform(min(max(0.3, 64 / max(image.size)), 1), 1.5)
    method = [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS][chance.integers(3)]
    return image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))), method)


def reencoded(image: Image.Image, chance: Generator) -> Image.Image:
    form = "JPEG" if np.asarray(image)[..., 3].min() == 255 and chance.random() < 0.7 else "WEBP"
    return Image.open(io.BytesIO(encoded(image, form, quality=int(chance.integers(40, 91))))).convert("RGBA")


def brightened(image: Image.Image, chance: Generator) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(1 + chance.choice([-1, 1]) * chance.uniform(0.05, 0.15))


def cropped(image: Image.Image, chance: Generator) -> Image.Image:
    left, top, right, bottom = np.rint(chance.uniform(0, 0.04, 4) * (image.size * 2)).tolist()
    return image.crop((left, top, image.width - right, image.height - bottom))


def watermarked(image: Image.Image, chance: Generator) -> Image.Image:
    """Six half-transparent letters in a corner, in white on dark and in black on light."""
    font = ImageFont.load_default(max(min(image.size) * chance.uniform(0.05, 0.08), 4))
    text = "".join(chance.choice(list("abcdeghknoprstuABCEHKRS"), 6))
    is_right, is_low = chance.integers(2, size=2).tolist()
    place = image.width * (0.03, 0.97)[is_right], image.height * (0.03, 0.97)[is_low]
    grey = 255 * (int(np.asarray(image.convert("L"))[int(place[1]), int(place[0])]) < 160)
    layer = Image.new("RGBA", image.size, (grey, grey, grey, 0))
    ImageDraw.Draw(layer).text(place, text, (grey, grey, grey, 128), font, "lr"[is_right] + "tb"[is_low])
    return Image.alpha_composite(image, layer)


def combined(image: Image.Image, chance: Generator) -> Image.Image:
    edit = [brightened, cropped, watermarked][chance.integers(3)]
    return reencoded(resized(edit(image, chance), chance), chance)


def recoloured(image: Image.Image, chance: Generator) -> Image.Image:
    """Every hue turned by 60° or more."""
    pixels = np.array(image)
    hsv = cv2.cvtColor(pixels[..., :3], cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + chance.integers(30, 151, dtype=np.int64)) % 180
    pixels[..., :3] = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
    return Image.fromarray(pixels)


def object_changed(image: Image.Image, chance: Generator) -> Image.Image:
    """One flat object is repainted, removed or reshaped. A picture that has none gains one."""
    pixels = np.array(image)
    paint = (*chance.integers(256, size=3).tolist(), 255)
    objects = list(flat_objects(pixels))
    if not objects:
        centre, radius = chance.uniform(0.2, 0.8, 2) * image.size, chance.uniform(0.08, 0.15) * min(image.size)
    else:
        inside = objects[chance.integers(len(objects))]
        change = chance.choice(["repaint", "remove", "reshape"])
        if change == "repaint":
            pixels[inside] = paint
            return Image.fromarray(pixels)
        paint = tuple(pixels[inside][0].tolist())
        with_rim, with_ground = (cv2.dilate(inside.view(np.uint8), np.ones((side, side))) > 0 for side in (3, 5))
        pixels[with_rim] = np.median(pixels[with_ground & ~with_rim], axis=0)
        if change == "remove":
            return Image.fromarray(pixels)
        centre, radius = np.argwhere(inside).mean(axis=0)[::-1], np.sqrt(inside.sum() / 2)
    changed = Image.fromarray(pixels).copy()
    circle = (*centre.tolist(), radius)
    ImageDraw.Draw(changed).regular_polygon(circle, int(chance.integers(3, 5)), chance.uniform(0, 360), paint)
    return changed


def flat_objects(pixels: Picture) -> Iterator[Mask]:
    """Connected areas of exactly one opaque colour, from 0.5% to 15% of the picture, and no hairlines."""
    colours = pixels.view(np.uint32)[..., 0]
    values, counts = np.unique(colours[pixels[..., 3] == 255], return_counts=True)
    least, most = 0.005 * colours.size, 0.15 * colours.size
    for value in values[counts >= least]:
        _, labels, measures, _ = cv2.connectedComponentsWithStats((colours == value).view(np.uint8))
        for label, area in enumerate(measures[1:, cv2.CC_STAT_AREA], 1):
            if least <= area <= most and cv2.erode((labels == label).view(np.uint8), np.ones((3, 3))).any():
                yield labels == label


Edit = Callable[[Image.Image, Generator], Image.Image]
EDITS: dict[str, Edit] = {
    "resized": resized,
    "re-encoded": reencoded,
    "brightness": brightened,
    "cropped": cropped,
    "watermark": watermarked,
    "combined": combined,
}
LOOK_ALIKES: dict[str, Edit] = {"recoloured": recoloured, "object changed": object_changed}


def levels(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("RGBa"), np.int16)


def family(source: Image.Image, chance: Generator) -> Iterator[tuple[str, Image.Image]]:
    yield "source", source
    for kind in chance.choice(list(EDITS), COPIES, replace=False).tolist():
        yield kind, EDITS[kind](source, chance)
    for kind, edit in LOOK_ALIKES.items():
        other = edit(source, chance)
        differs = np.abs(levels(other) - levels(source)).max(axis=2) >= VISIBLE_LEVELS
        is_blank = other.getcolors(1) is not None  # Those of different sources would be true copies.
        if differs.mean() >= VISIBLE_SHARE and not is_blank:
            yield kind, other


def draw_sources(folders: list[Path], count: int, seed: int) -> list[Image.Image]:
    chance, sources = np.random.default_rng(seed), []
    for folder in folders:
        half = [path for path in find_images([folder]) if zlib.crc32(path.read_bytes()) % 2 == seed % 2]
        sources += [
            Image.open(half[at]).convert("RGBA") for at in chance.permutation(len(half))[: count // len(folders)]
        ]
    return sources


def twins(sources: list[Image.Image]) -> set[tuple[int, int]]:
    """The folders' own duplicates, judged by pixels and not by the product."""
    thumbnails = np.array([levels(source.resize((32, 32), Image.Resampling.BOX)).ravel() for source in sources])
    return {
        (one, other)
        for other, thumbnail in enumerate(thumbnails)
        for one in np.flatnonzero(np.abs(thumbnails[:other] - thumbnail).max(axis=1) <= TWIN_LEVELS).tolist()
    }


def generate(sources: list[Image.Image], seed: int) -> Iterator[tuple[Made, bytes]]:
    for number, source in enumerate(sources):
        for kind, image in family(source, np.random.default_rng([seed, number])):
            yield Made(number, kind), encoded(image)


def report(made: list[Made], groups: list[list[Made]], same_sources: set[tuple[int, int]]) -> None:
    found = {pair for group in groups for pair in itertools.combinations(sorted(group), 2)}
    true = sum(one.picture == other.picture for one, other in found)
    wanted = sum(size * (size - 1) // 2 for size in Counter(one.picture for one in made).values())
    strangers = [(one, other) for one, other in found if one.source != other.source]
    unjudged = sum(
        (one.source, other.source) in same_sources and not (one.picture[1] or other.picture[1])
        for one, other in strangers
    )
    print(f"{len(made)} images, {wanted} pairs of copies, {len(found)} pairs found")
    print(f"precision {true / max(len(found) - unjudged, 1):.4f}, recall {true / wanted:.4f}")
    print(f"left out: {unjudged} pairs found across {len(same_sources)} pairs of sources that are one picture")
    print(f"precision if those count as wrong: {true / max(len(found), 1):.4f}")
    print(f"wrong pairs across different sources: {len(strangers) - unjudged}")
    print("\n| Kind | Images | Grouped with their source |\n|---|---|---|")
    for kind in EDITS | LOOK_ALIKES:
        pairs = [tuple(sorted([one, Made(one.source, "source")])) for one in made if one.kind == kind]
        print(f"| {kind} | {len(pairs)} | {len(found.intersection(pairs))} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", metavar="FOLDER", type=Path, nargs="+")
    parser.add_argument("--sources", type=int, default=490)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    sources = draw_sources(given.folders, given.sources, given.seed)
    if not sources:
        parser.error("these folders hold no images for this seed")
    made: list[Made] = []

    def uploads() -> Iterator[Upload]:
        for one, data in generate(sources, given.seed):
            made.append(one)
            yield Upload(str(len(made) - 1), data)

    with TemporaryDirectory() as scratch, Client(scratch) as client:
        client.create_collection("copies", model="none", preview_size=0)
        for result in client.upsert_many("copies", uploads()):
            if result.HasField("error"):
                raise SystemExit(result.error.message)
        groups = [[made[int(image_id)] for image_id in group] for group in client.find_duplicates("copies")]
    report(made, groups, twins(sources))


if __name__ == "__main__":
    main()
