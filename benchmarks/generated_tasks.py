"""Write a retrieval task from any folder of images, in the layout that `intarsia evaluate` reads.

    python benchmarks/generated_tasks.py crops PHOTOS TASK
    python benchmarks/generated_tasks.py sketches PHOTOS TASK

Every image goes into the gallery. Each query is made from one of them, its only right answer.
"""

import argparse
import io
import shutil
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageOps

from intarsia.common.arrays import Floats
from intarsia.extractor.decoding.decode import decode
from intarsia.scene.scene import Scene

CANVAS_SIDE = 256
Queries = dict[str, bytes]
"""The contents of query files, by name."""


def crops(source: Path, random: np.random.Generator) -> Queries:
    """A half and a third of each side, at random places, encoded again as JPEG."""
    with Image.open(source) as opened:
        image = ImageOps.exif_transpose(opened).convert("RGB")
    queries = {}
    for name, divisor in (("half.jpg", 2), ("third.jpg", 3)):
        width, height = max(1, image.width // divisor), max(1, image.height // divisor)
        left, top = map(int, random.integers([image.width - width + 1, image.height - height + 1]))
        queries[name] = _encoded(image.crop((left, top, left + width, top + height)), "JPEG")
    return queries


def sketches(source: Path, random: np.random.Generator) -> Queries:
    """The main regions as loosely placed ellipses and rectangles in named colours, on a square canvas.

    The largest region fills the canvas, except in one sketch of four, which leaves it unpainted.
    """
    scene = Scene(decode(source.read_bytes()).picture)
    labels = scene.tree.cut(int(random.integers(4, 9)))
    canvas = Image.new("RGBA", (CANVAS_SIDE, CANVAS_SIDE))
    pen = ImageDraw.Draw(canvas)
    for rank, label in enumerate(np.argsort(-np.bincount(labels.ravel()))):
        rows, columns = np.nonzero(labels == label)
        paint = _remembered_colour(scene.cells[rows, columns, :3], random)
        if rank == 0:
            if random.random() < 0.75:
                pen.rectangle((0, 0, *canvas.size), paint)
            continue
        places = (np.column_stack([columns, rows]) + 0.5) / labels.shape[::-1]
        centre = places.mean(0) + random.normal(0, 0.04, 2)
        reach = (1.8 * places.std(0) + 0.01) * random.lognormal(0, 0.15, 2)
        draw = pen.rectangle if reach.max() > 0.4 or random.random() < 0.3 else pen.ellipse
        draw((CANVAS_SIDE * np.r_[centre - reach, centre + reach]).tolist(), paint)
    return {"sketch.png": _encoded(canvas, "PNG")}


def _remembered_colour(colours: Floats, random: np.random.Generator) -> str:
    """The CSS colour nearest to a brighter, stronger and slightly wrong version of some L*u*v* colours."""
    lightness, u, v = np.median(colours, axis=0)
    chroma = complex(u, v) * random.uniform(1.1, 2.0) * np.exp(1j * random.normal(0, 0.2))
    wanted = 1.15 * lightness + random.normal(0, 8), chroma.real, chroma.imag
    names = sorted(ImageColor.colormap)
    paints = np.array([[ImageColor.getrgb(name) for name in names]], np.float32) / 255
    return names[int(np.linalg.norm(cv2.cvtColor(paints, cv2.COLOR_RGB2Luv)[0] - wanted, axis=1).argmin())]


def _encoded(image: Image.Image, file_format: str) -> bytes:
    file = io.BytesIO()
    image.save(file, file_format)
    return file.getvalue()


MAKERS: dict[str, Callable[[Path, np.random.Generator], Queries]] = {"crops": crops, "sketches": sketches}


def write_task(kind: str, images: Path, task: Path, sources: int = 200, seed: int = 0) -> None:
    """Make queries from `sources` of the images under a folder; the others are distractors."""
    suffixes = Image.registered_extensions()
    files = sorted(path for path in images.rglob("*") if path.suffix.lower() in suffixes)
    if not files:
        raise SystemExit(f"there are no images under {images}")
    if task.exists() and any(task.iterdir()):
        raise SystemExit(f"{task} is not empty; name a new folder")
    random = np.random.default_rng(seed)
    chosen = set(random.permutation(len(files))[:sources].tolist())
    for number, source in enumerate(files):
        name = f"{number:06}"
        folder = task / "gallery" / (name if number in chosen else "_")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / f"{name}{source.suffix}")
        if number in chosen:
            (task / "queries" / name).mkdir(parents=True)
            for file_name, data in MAKERS[kind](source, random).items():
                (task / "queries" / name / file_name).write_bytes(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=MAKERS)
    parser.add_argument("images", type=Path, help="a folder of images")
    parser.add_argument("task", type=Path, help="the folder to write")
    parser.add_argument("--sources", type=int, default=200, help="how many images to make queries from")
    parser.add_argument("--seed", type=int, default=0)
    write_task(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
