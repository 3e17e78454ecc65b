"""Small image files for tests."""

import io
import random

from PIL import Image, ImageDraw

COLOURS = ["#d22", "#2a4", "#24c", "#ec2", "#83b", "#111", "#1bb", "#f80"]


def encode(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def figure(*shapes, size=(128, 128), background="white"):
    """Each shape is ("ellipse" or "rectangle", colour, box in pixels)."""
    image = Image.new("RGBA", size, background)
    for kind, colour, box in shapes:
        getattr(ImageDraw.Draw(image), kind)(box, colour)
    return image


def random_figure(seed):
    chance = random.Random(seed)
    shapes = []
    for cell, colour in zip(chance.sample(range(9), 3), chance.sample(COLOURS, 3), strict=True):
        left, top = 4 + cell % 3 * 41, 4 + cell // 3 * 41
        box = left, top, left + chance.randint(16, 36), top + chance.randint(16, 36)
        shapes.append((chance.choice(["ellipse", "rectangle"]), colour, box))
    return figure(*shapes)


def random_file(seed):
    return encode(random_figure(seed))


def write_folder(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{seed:03}.png" for seed in range(count)]
    for seed, path in enumerate(paths):
        path.write_bytes(random_file(seed))
    return paths


RED_DISC = "ellipse", "#d22", (8, 40, 56, 88)
BLUE_BAR = "rectangle", "#24c", (88, 16, 112, 112)
DISC_AND_BAR = encode(figure(RED_DISC, BLUE_BAR))
BAR_AND_DISC = encode(figure(RED_DISC, BLUE_BAR).transpose(Image.Transpose.FLIP_LEFT_RIGHT))
