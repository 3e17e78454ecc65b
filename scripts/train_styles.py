"""Write the table of SigLIP 2's styles: the mean embedding of each kind of picture, and that of texts.

Usage: python scripts/train_styles.py FOLDER...

Each folder is one kind, with a subfolder for each label. Every other label is left out, to be measured on. Cut-outs are
also redrawn as three more kinds: traced, black, and white on dark.
"""

import random
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from intarsia.client.walking import find_images
from intarsia.common.arrays import Picture
from intarsia.common.settings import load_settings
from intarsia.extractor.decoding.decode import decode
from intarsia.models.siglip2 import SIGLIP2, TextTower
from intarsia.records.vectors import unit
from intarsia.scene.line_art import clean_lines, filled_in
from intarsia.scene.silhouette import flattened, is_cut_out

MOST_PICTURES, REDRAWN = 400, 100
TEXTS = """dog, a red car, wooden chair, sunset over the sea, running shoe, leather handbag, an old man reading, pizza,
city street at night, blue shirt, a bunch of flowers, laptop, children playing football, mountain lake, coffee cup, cat,
a gold ring, winter forest, guitar, bicycle by a wall, a bottle of wine, church, green apple, an aeroplane taking off,
wedding, teddy bear, kitchen, a yellow star, horse in a field, sunglasses, doctor, a map, bread, train station, arrow,
a woman laughing, wristwatch, desert, umbrella, books on a shelf, acme, northwind, paris, tokyo, christmas, danger"""


def pictures_of(folder: Path) -> list[Picture]:
    paths = find_images(sorted(folder.iterdir())[::2])
    return [decode(path.read_bytes()).picture for path in paths[:: len(paths) // MOST_PICTURES + 1]]


def redrawn(cut_out: Picture) -> Iterator[Picture]:
    framed = np.pad(cut_out, [(12, 12), (12, 12), (0, 0)])
    traced = cv2.dilate(cv2.Canny(flattened(framed), 100, 200), np.ones((2, 2), np.uint8))
    yield filled_in(cv2.cvtColor(255 - traced, cv2.COLOR_GRAY2RGBA))
    for grey in 255 - framed[..., 3], framed[..., 3]:
        yield cv2.cvtColor(grey, cv2.COLOR_GRAY2RGBA)


def main(folders: list[Path]) -> None:
    cache = load_settings().cache.expanduser()
    encoder, tower = SIGLIP2.image_encoder(SIGLIP2.preprocessing, cache), TextTower(cache)
    kinds = [pictures_of(folder) for folder in folders]
    cut_outs = random.Random(0).sample([each for kind in kinds for each in kind if is_cut_out(each)], REDRAWN)
    kinds = [list(map(filled_in, kind)) if is_drawn(kind) else kind for kind in kinds]
    kinds += map(list, zip(*map(redrawn, cut_outs), strict=True))
    means = np.array([unit(np.array(list(map(encoder.embed, kind)))).mean(axis=0) for kind in kinds])
    directions = np.linalg.svd(means - means.mean(axis=0), full_matrices=False).Vh[:-1]
    text = unit(unit(np.array([tower.embed(each) for each in TEXTS.split(",")])).mean(axis=0))
    table = np.vstack([text, means.mean(axis=0), directions])
    np.savetxt(SIGLIP2.styles.file, table, "%.4f", header="Written by scripts/train_styles.py")


def is_drawn(kind: list[Picture]) -> bool:
    return np.mean([clean_lines(picture) is not None for picture in kind]) > 0.5


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
