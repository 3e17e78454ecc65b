"""The object-pairs method, from pixels to explanations."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from intarsia.compare.object_pairs import DEFAULT_WEIGHTS, distances, explain
from intarsia.compare.spatial import relation
from intarsia.compare.terms import Terms
from intarsia.errors import InvalidArgumentError
from intarsia.scene.knee import MAX_OBJECTS, MIN_REGIONS, hu_invariants, knee, knee_labels
from intarsia.scene.merging import MergeTree
from intarsia.scene.scene import Scene
from intarsia.sections.pairs import PAIRS, level_invariants, objects

RED, GREEN, BLUE = (255, 0, 0, 255), (0, 160, 0, 255), (0, 0, 255, 255)
WHITE, BLACK, CLEAR = (255, 255, 255, 255), (0, 0, 0, 255), (0, 0, 0, 0)
FIGURE = [(RED, 8, 8, 40, 40), (GREEN, 72, 16, 48, 16), (BLUE, 40, 80, 24, 24)]
quick = settings(derandomize=True, deadline=None, max_examples=50)


def draw(rectangles, background=WHITE):
    picture = np.full((128, 128, 4), background, np.uint8)
    for colour, left, top, width, height in rectangles:
        picture[top : top + height, left : left + width] = colour
    return picture


def rows(*pictures):
    return PAIRS.unpack(b"".join(PAIRS.of(Scene(picture)).tobytes() for picture in pictures), len(pictures))


def noise(seed, height=64, width=64):
    picture = np.random.default_rng(seed).integers(0, 256, (8, 8, 4), np.uint8) | np.uint8(BLACK)
    return cv2.resize(picture, (width, height))


@pytest.mark.parametrize(
    ("other", "expected"), [((0, 1), 2), ((1, 2), 3), ((3, 4), 3.5), ((-1, 0), 1), ((-3, -2), 0.5)]
)
def test_worked_relations(other, expected):
    assert relation(0.0, 1.0, *map(float, other)) == pytest.approx(expected)


spans = st.tuples(st.floats(-50, 50), st.floats(0.1, 50)).map(lambda span: (span[0], span[0] + span[1]))


@quick
@given(spans, spans, st.floats(-100, 100), st.floats(0.1, 10))
def test_relation_is_bounded_antisymmetric_and_ignores_shift_and_scale(one, other, shift, scale):
    value = relation(*one, *other)
    assert 0 < value < 4
    assert value + relation(*other, *one) == pytest.approx(4)
    assert relation(*(end * scale + shift for end in one + other)) == pytest.approx(value)


@pytest.mark.parametrize("start", [-2.0, 1.0])
def test_relation_is_continuous_where_spans_touch(start):
    before, after = (relation(0.0, 1.0, start + nudge, start + 2 + nudge) for nudge in (-1e-9, 1e-9))
    assert before == pytest.approx(after)


def test_invariants_ignore_shift_scale_and_rotation_and_the_seventh_tells_a_mirror():
    letter = np.zeros((12, 12), np.uint8)
    letter[1:10, 2:4] = letter[8:10, 2:8] = 1
    expected = hu_invariants(letter)
    enlarged = letter.repeat(5, 0).repeat(5, 1)
    for mask in np.pad(letter, ((7, 0), (3, 0))), enlarged, np.rot90(letter).copy():
        assert hu_invariants(mask) == pytest.approx(expected)
    assert hu_invariants(letter[::-1].copy()) == pytest.approx(expected * [1, 1, 1, 1, 1, 1, -1])
    turned = cv2.warpAffine(np.pad(enlarged, 20), cv2.getRotationMatrix2D((50, 50), 30, 1), (100, 100))
    levelled = level_invariants(np.stack([expected, hu_invariants(turned)]))
    assert levelled[0] == pytest.approx(levelled[1], abs=0.02)


def test_record_holds_objects_in_plain_units_largest_first():
    found = objects(rows(draw(FIGURE))[0])
    assert found.colours[0] == pytest.approx([53.2, 175.0, 37.8], abs=0.8)
    assert found.boxes[1] * 128 == pytest.approx([72, 16, 120, 32])
    assert found.areas * 128**2 == pytest.approx([1600, 768, 576], rel=0.02)
    # A 3 × 1 rectangle: η20 = 3/12 and η02 = 1/36.
    assert found.invariants[1] == pytest.approx([10 / 36, (8 / 36) ** 2, 0, 0, 0, 0, 0], rel=0.03)


def test_knee_on_flat_artwork_is_its_number_of_regions():
    assert knee(Scene(draw(FIGURE)).tree) == 4
    assert knee(Scene(draw([])).tree) == 1


@pytest.mark.parametrize(("sharpest", "expected"), [(14, 14), (3, MIN_REGIONS), (30, MIN_REGIONS)])
def test_knee_is_the_sharpest_bend_within_bounds(sharpest, expected):
    gains = 1e4 / np.arange(1, 64)
    gains[: sharpest - 1] *= 10
    steps = np.arange(1, 64)
    assert knee(MergeTree((8, 8), steps * 0, steps, gains[::-1])) == expected


@pytest.mark.parametrize("background", [WHITE, BLACK, CLEAR])
def test_background_is_no_object(background):
    labels = knee_labels(Scene(draw(FIGURE, background)))
    assert [labels[0, 0], labels[10, 10], labels[10, 40], labels[45, 25]] == [-1, 0, 1, 2]


def test_blended_outlines_are_no_objects_but_a_lone_thin_line_is():
    disc = cv2.circle(draw([]), (61, 67), 40, RED, -1, cv2.LINE_AA)
    assert rows(disc, draw([(BLACK, 10, 60, 100, 2)]))["count"].tolist() == [1, 1]


def test_a_busy_picture_keeps_every_region():
    labels = knee_labels(Scene(noise(0)))
    assert labels.min() == 0
    assert MIN_REGIONS <= labels.max() + 1 <= MAX_OBJECTS


def test_a_moved_and_scaled_part_beats_wrong_places_shapes_and_colours():
    small = [(colour, x // 2 + 60, y // 2 + 50, w // 2, h // 2) for colour, x, y, w, h in FIGURE]
    right = draw([*small, (BLACK, 4, 4, 30, 30)])
    misplaced = draw([(RED, 80, 80, 40, 40), FIGURE[1], (BLUE, 8, 8, 24, 24)])
    misshapen = draw([(RED, 8, 22, 40, 10), *FIGURE[1:]])
    recoloured = draw([(BLACK, 8, 8, 40, 40), *FIGURE[1:]])
    query, stored = rows(draw(FIGURE)), rows(right, misplaced, misshapen, recoloured)
    found = distances(query, stored, DEFAULT_WEIGHTS)
    assert found[0] == pytest.approx(0, abs=1e-9)
    assert (found[1:] > 0.05).all()
    assert distances(query, stored, Terms(colour=1, shape=1))[1] == 0
    assert distances(query, stored, Terms(layout=1))[1] > 0.5


def test_unpaired_query_objects_are_charged_by_size():
    stored = rows(draw(FIGURE[:2]), draw(FIGURE[1:]), draw([], CLEAR))
    sides = np.sqrt([1600, 768, 576])
    expected = [sides[2] / sides.sum(), sides[0] / sides.sum(), 1]
    assert distances(rows(draw(FIGURE)), stored, Terms(colour=1)) == pytest.approx(expected, abs=0.01)


def test_pairing_is_greedy_one_to_one_and_stops_at_the_threshold():
    query = rows(draw([((235, 0, 0, 255), 8, 8, 40, 40), (RED, 80, 80, 20, 20)]))
    (why,) = explain(query, rows(draw([(BLUE, 8, 8, 40, 40), (RED, 80, 80, 20, 20)])), Terms(colour=1))
    assert [(pair.query_object, pair.image_object, pair.costs.colour) for pair in why.pairs] == [(1, 1, 0)]


def test_explanations_add_up_and_distances_depend_on_the_pair_and_weight_ratios_alone():
    stored = rows(*map(noise, range(4)))
    found = distances(stored[:1], stored, Terms(colour=5, shape=3, layout=2))
    weights = Terms(colour=0.5, shape=0.3, layout=0.2, model=9)
    assert [np.dot(why.costs, weights) for why in explain(stored[:1], stored, weights)] == pytest.approx(found)
    assert distances(stored[:1], stored[2:3], weights) == pytest.approx(found[2:3])
    assert distances(stored[:1], stored[:0], weights).shape == (0,)


def test_degenerate_pictures_match_themselves_best():
    pictures = [draw([]), draw([], CLEAR), np.uint8([[RED]]), noise(1, 1, 256), noise(2, 256, 1)]
    stored = rows(*pictures)
    table = np.array([distances(row[None], stored, DEFAULT_WEIGHTS) for row in stored])
    assert table.diagonal() == pytest.approx(0, abs=1e-9)
    assert (table + np.eye(len(stored)) > 0.1).all()


@quick
@given(st.integers(0, 2**32))
def test_any_sound_bytes_give_distances_in_range(seed):
    random = np.random.default_rng(seed)
    stored = np.frombuffer(bytearray(random.bytes(4 * PAIRS.dtype.itemsize)), PAIRS.dtype)
    stored["count"] %= MAX_OBJECTS + 1
    stored["root_areas"] |= 1
    stored["boxes"][..., :2] %= 128
    stored["boxes"][..., 2:] |= 128
    found = distances(
        stored[:1],
        PAIRS.unpack(stored.tobytes(), len(stored)),
        Terms(*random.permutation([1, *random.integers(0, 2, 2)])[[0, 1, 0, 2]]),
    )
    assert ((found >= 0) & (found <= 1)).all()
    assert np.isfinite(objects(stored[0]).invariants).all()


@pytest.mark.parametrize(("field", "value"), [("count", MAX_OBJECTS + 1), ("boxes", 7), ("root_areas", 0)])
def test_malformed_rows_are_refused(field, value):
    row = rows(draw(FIGURE)).copy()
    row[field] = value
    with pytest.raises(InvalidArgumentError, match="malformed"):
        PAIRS.unpack(row.tobytes(), 1)
