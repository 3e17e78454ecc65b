import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from intarsia.compare import outlines
from intarsia.scene.scene import Scene
from intarsia.sections.outline import OUTLINE

BLACK, WHITE, RED, CLEAR = (0, 0, 0, 255), (255, 255, 255, 255), (220, 30, 30, 255), (0, 0, 0, 0)


def circle(radius, x=0.0, y=0.0):
    angles = np.linspace(0, 2 * np.pi, 60)
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


FIGURES = {
    "hook": [np.array([(-5, -8), (-1, -8), (-1, 4), (6, 1), (6, 8), (-5, 8)]) / 10],
    "triangle": [np.array([(0, -1), (0.9, 0.4), (-0.9, 0.4)])],
    "disc": [circle(1)],
    "ring": [circle(1), circle(0.7)],
    "two dots": [circle(0.35, -0.6), circle(0.35, 0.6)],
    "three dots": [circle(0.3, 0, -0.65), circle(0.3, -0.56, 0.33), circle(0.3, 0.56, 0.33)],
}


def drawn(name, ink=BLACK, ground=WHITE, turn=0.0, radius=100, mirror=1):
    cosine, sine = np.cos(turn), np.sin(turn)
    matrix = radius * np.array([[cosine * mirror, sine], [-sine * mirror, cosine]])
    picture = np.full((240, 256, 4), ground, np.uint8)
    cv2.fillPoly(picture, [np.rint(piece @ matrix + 120).astype(np.int32) for piece in FIGURES[name]], ink)
    return OUTLINE.of(Scene(picture))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.sampled_from(list(FIGURES)),
    st.sampled_from([(WHITE, BLACK), (WHITE, CLEAR), (BLACK, CLEAR), (RED, WHITE)]),
    st.floats(0, 6.3),
    st.integers(40, 110),
    st.sampled_from([1, -1]),
)
def test_a_figure_is_found_whatever_its_colour_turn_size_and_mirror(name, colours, turn, radius, mirror):
    gallery = np.concatenate([drawn(other) for other in FIGURES])
    distances = outline_distances(drawn(name, *colours, turn, radius, mirror), gallery)
    assert list(FIGURES)[distances.argmin()] == name
    assert distances.min() < 0.15


def test_a_white_twin_is_exact_and_another_figure_is_far():
    gallery = np.concatenate([drawn("hook", WHITE, CLEAR), drawn("ring"), drawn("two dots")])
    twin, *others = outline_distances(drawn("hook"), gallery)
    assert twin == 0
    assert min(others) > 0.5


def test_a_hole_counts():
    ring, disc = outline_distances(drawn("ring"), np.concatenate([drawn("ring", radius=50), drawn("disc")]))
    assert ring < 0.02 < 0.1 < disc


def outline_distances(query, stored):
    return outlines.compare(query, stored)[0]


def test_a_mirror_image_is_told_from_a_turned_one():
    gallery = np.concatenate([drawn("hook", turn=1), drawn("hook", turn=1, mirror=-1)])
    assert outlines.compare(drawn("hook"), gallery)[1].tolist() == [False, True]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.sampled_from([1, 2, 7, 256]),
    st.sampled_from([1, 3, 256]),
    st.sampled_from([0, 0.0001, 0.01, 0.5, 1]),
    st.sampled_from([CLEAR, WHITE]),
)
def test_blanks_specks_and_noise_have_an_outline(height, width, density, ground):
    picture = np.full((height, width, 4), ground, np.uint8)
    picture[np.random.default_rng(0).random((height, width)) < density] = RED
    with np.errstate(all="raise"):
        row = OUTLINE.of(Scene(picture))
    own, other = outline_distances(row, np.concatenate([row, drawn("hook")]))
    assert own == 0 < other <= 1


@pytest.mark.parametrize("count", [0, 50])
def test_any_bytes_give_distances_in_range(count):
    rows = OUTLINE.unpack(np.random.default_rng(0).bytes(count * OUTLINE.dtype.itemsize), count)
    distances = outline_distances(drawn("hook"), rows)
    assert distances.shape == (count,)
    assert ((distances >= 0) & (distances <= 1)).all()
