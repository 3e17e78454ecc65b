"""A sketch of lines is matched by its form, and a mark of one colour by its silhouette."""

import cv2
import numpy as np
import pytest
from drawings import BLACK, BLUE, CLEAR, GREEN, OUTLINES, RED, WHITE, YELLOW, as_jpeg, clutter, drawing
from searches import ids, png, store

from intarsia.scene.line_art import clean_lines
from intarsia.v1.intarsia_pb2 import Sketch

NAVY = 20, 30, 70, 255
FORMS = {name: drawing(WHITE, (name, GREEN, 64, 64, 50)) for name in OUTLINES}


def traced(outline, ink, paper, side=256, width=2):
    """Off centre, and by an unsteady hand."""
    corners = (
        np.array(OUTLINES[outline]) * 0.3 + (0.4, 0.55) + np.random.default_rng(0).normal(0, 0.008, (1, 2))
    ) * side
    return cv2.polylines(drawing(paper, size=(side, side)), [corners.astype(np.int32)], True, ink, width)


def stroked(outline, colour, **stroke):
    points = [{"x": 0.5 + 0.35 * x, "y": 0.5 + 0.35 * y} for x, y in [*OUTLINES[outline], OUTLINES[outline][0]]]
    return Sketch(shapes=[{"color": colour, "stroke": {"points": points, **stroke}}])


def on_uneven_paper(outline):
    light = np.linspace(0.8, 1, 256)[:, None, None] ** [1, 1, 1, 0]
    return as_jpeg((traced(outline, BLACK, (235, 228, 210, 255)) * light).astype(np.uint8))


WAYS = {
    "black on white": lambda outline: png(traced(outline, BLACK, WHITE)),
    "white on navy": lambda outline: png(traced(outline, WHITE, NAVY)),
    "white on clear": lambda outline: png(traced(outline, WHITE, CLEAR)),
    "blue pen": lambda outline: png(traced(outline, BLUE, WHITE)),
    "hair lines on a large page": lambda outline: png(traced(outline, BLACK, WHITE, side=2000)),
    "a photo of paper": lambda outline: png(on_uneven_paper(outline)),
    "thin strokes": lambda outline: stroked(outline, "red", width=0.01),
    "default strokes": lambda outline: stroked(outline, "black"),
}


@pytest.mark.parametrize("way", WAYS)
def test_lines_are_noticed_and_matched_by_form(embedded, way):
    name = embedded.create_collection(f"lines {way}").name
    store(embedded, name, **FORMS)
    for outline in "ell", "triangle", "disc":
        response = embedded.search(name, WAYS[way](outline), mode="sketch")
        assert (response.mode_name, ids(response)[0]) == ("lines", outline)


def test_paint_stays_a_colour_sketch(client, name):
    store(client, name, **FORMS)
    for query in stroked("ell", "green"), png(FORMS["ell"]), png(clutter(0)):
        assert client.search(name, query, mode="sketch").mode_name == "sketch"
    assert all(clean_lines(drawing(ground, ("disc", RED, 64, 64, 30))) is None for ground in (CLEAR, GREEN, BLACK))


def test_a_drawing_can_match_as_its_mirror_image(client, name):
    store(client, name, **FORMS)
    best = client.search(name, png(traced("ell", BLACK, WHITE)[:, ::-1]), mode="sketch", mirror=True).results[0]
    assert (best.id, best.explanation.mirrored) == ("ell", True)


@pytest.mark.parametrize(("ink", "ground"), [(BLACK, WHITE), (WHITE, NAVY), (RED, CLEAR)])
def test_a_mark_in_one_colour_finds_its_coloured_original(client, name, ink, ground):
    def mark(outlines, inks, ground):
        return drawing(ground, (outlines[0], inks[0], 40, 44, 22), (outlines[1], inks[1], 84, 84, 22))

    store(client, name, original=mark(["ell", "disc"], [YELLOW, BLUE], CLEAR))
    store(client, name, same_ink=mark(["triangle", "ell"], [ink, ink], ground))
    query = np.pad(mark(["ell", "disc"], [ink, ink], ground), [(10, 60), (70, 5), (0, 0)], "edge")
    assert ids(client.search(name, png(query)))[0] == "original"
