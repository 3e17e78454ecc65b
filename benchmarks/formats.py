"""Compares Intarsia's reading of every image under a folder with Pillow's, and can draw both on a contact sheet.

Usage: python benchmarks/formats.py FOLDER [SHEET.png]
Exits 1 if a file that Pillow reads is refused, or comes out different.
"""

import io
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageDraw, ImageOps

from intarsia.client.walking import find_images
from intarsia.errors import InvalidArgumentError
from intarsia.extractor.decoding.decode import decode

TOLERANCE = 5.0  # Mean difference, in levels of 255. The two shrink with different filters.
PNG_DEPTH = 24  # The offset of the bits a sample.
BACKDROP = (255, 128, 255, 255)
CELL, CAPTION, COLUMNS = 96, 14, 8


def reference(path: Path) -> Image.Image:
    """The full-size upright sRGB picture, by Pillow alone."""
    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file)
    if file.format == "PNG" and image.mode == "L" and "transparency" in image.info:
        image.info["transparency"] *= 255 // (2 ** path.read_bytes()[PNG_DEPTH] - 1)  # Pillow scales only the pixels.
    if image.mode.startswith("I;16"):  # Pillow would clip these to 255.
        levels = np.asarray(image)
        alpha = np.where(levels == image.info.get("transparency", -1), 0, 255)
        return Image.fromarray(np.dstack([levels >> 8, alpha]).astype(np.uint8)).convert("RGBA")
    if profile := image.info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError):
            mode = "RGBA" if image.mode == "RGBA" else "RGB"
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode) or image
    return image.convert("RGBA")


def flattened(image: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, BACKDROP), image).convert("RGB")


def compare(path: Path) -> tuple[bool, str, list[Image.Image]]:
    """Whether the file passes, a verdict, and Intarsia's picture followed by Pillow's."""
    theirs = None
    with suppress(OSError):
        theirs = reference(path)
    try:
        picture, width, height = decode(path.read_bytes())
    except InvalidArgumentError as error:
        return theirs is None, f"refused: {error}", []
    ours = flattened(Image.fromarray(picture))
    if theirs is None:
        return True, "read, but not by Pillow", [ours]
    small = flattened(theirs).resize(ours.size, Image.Resampling.HAMMING)
    difference = np.abs(np.asarray(ours, float) - np.asarray(small)).mean()
    verdict = f"{width} × {height} against {theirs.width} × {theirs.height}, difference {difference:.2f}"
    return bool(difference <= TOLERANCE) and theirs.size == (width, height), verdict, [ours, small]


def contact_sheet(pairs: dict[Path, list[Image.Image]]) -> Image.Image:
    width, height = 2 * CELL + 8, CELL + CAPTION
    sheet = Image.new("RGB", (COLUMNS * width, -(-len(pairs) // COLUMNS) * height), "white")
    for at, (path, pair) in enumerate(pairs.items()):
        left, top = at % COLUMNS * width, at // COLUMNS * height
        ImageDraw.Draw(sheet).text((left, top), path.name[:36], "black")
        for side, image in enumerate(pair):
            sheet.paste(ImageOps.contain(image, (CELL, CELL)), (left + side * CELL, top + CAPTION))
    return sheet


def main(folder: Path, sheet: Path | None = None) -> int:
    with suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()
    pairs, failures = {}, 0
    for path in find_images([folder]):
        passes, verdict, pairs[path] = compare(path)
        failures += not passes
        print("ok     " if passes else "DIFFERS", f"{path.parent.name}/{path.name}: {verdict}")
    print(f"{len(pairs)} files, {failures} differ")
    if sheet:
        contact_sheet(pairs).save(sheet)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:3])))
