"""Searches for logos as people bring them: with a margin, in one colour, light on dark, or tilted.

Usage: python benchmarks/brand_tasks.py SVG_FOLDER DISTRACTOR_FOLDER
"""

import random
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image, ImageOps
from quality import loaded

from intarsia.client.walking import find_images
from intarsia.common.settings import DEFAULT_MODEL
from intarsia.evaluation.metrics import figures
from intarsia.evaluation.task import load_task
from intarsia.extractor.decoding.decode import decode

GALLERY, QUERIES = 500, 100


def _on(ground: str, mark: Image.Image, margins: tuple[int, ...] = (8,) * 4) -> Image.Image:
    framed = ImageOps.expand(mark, margins, (0, 0, 0, 0))
    return Image.alpha_composite(Image.new("RGBA", framed.size, ground), framed).convert("RGB")


def _is_plate(figure: np.ndarray) -> bool:
    return figure.sum() > 0.97 * cv2.contourArea(cv2.convexHull(cv2.findNonZero(figure.view(np.uint8))))


def _inked(mark: Image.Image, ink: str, chance: random.Random) -> Image.Image:
    """White details are left out half of the time, and always where filling them in would leave a bare plate."""
    pixels, inked = np.asarray(mark), Image.new("RGBA", mark.size, ink)
    kept = (pixels[..., :3].min(axis=2) < 235) | (chance.random() < 0.5 and not _is_plate(pixels[..., 3] > 127))
    inked.putalpha(Image.fromarray(pixels[..., 3] * kept if (pixels[..., 3] * kept).any() else pixels[..., 3]))
    return inked


def versions(mark: Image.Image, chance: random.Random) -> dict[str, Image.Image]:
    margins = tuple(round(max(mark.size) * chance.uniform(0.15, 0.6)) for _ in range(4))
    return {
        "margin": _on("white", mark, margins),
        "one-colour": _on("white", _inked(mark, chance.choice(["black", "#1a4fa0", "#b3202c"]), chance)),
        "light-on-dark": _on(chance.choice(["black", "#14213d", "#333"]), _inked(mark, "white", chance)),
        "tilted": _on("white", mark.rotate(chance.choice([-15, 15]), Image.Resampling.BICUBIC, expand=True)),
    }


def write_tasks(brands: Path, distractors: Path, target: Path) -> list[Path]:
    """One gallery, and the folders of each kind of query."""
    chance, logos, gallery = random.Random(0), find_images([brands])[:GALLERY], target / "gallery"
    others = chance.sample(find_images([distractors]), GALLERY - len(logos))
    for number, path in enumerate([*logos, *others]):
        (folder := gallery / (path.stem if path in logos else "_")).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / f"{number}{path.suffix}")
    for path in chance.sample(logos, QUERIES):
        for kind, query in versions(Image.fromarray(decode(path.read_bytes(), side=300).picture), chance).items():
            (folder := target / "queries" / kind / path.stem).mkdir(parents=True)
            query.save(folder / f"query.{chance.choice(['png', 'jpg'])}", quality=90)
    return sorted((target / "queries").iterdir())


def main(brands: Path, distractors: Path) -> None:
    with TemporaryDirectory() as folder:
        kinds = write_tasks(brands, distractors, Path(folder))
        with loaded(load_task(folder, kinds[0]), DEFAULT_MODEL) as ready:
            for kind in kinds:
                outcomes = ready.asking(load_task(folder, kind)).run().outcomes
                print(f"{kind.name}: first for {figures(outcomes, [1])['precision_at'][1]:.0%}", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
