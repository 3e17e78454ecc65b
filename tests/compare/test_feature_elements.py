"""The feature-elements method: edge maps, hue regions, codebooks and ranking."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from intarsia.compare.feature_elements import distances, explain
from intarsia.compare.terms import Terms
from intarsia.errors import InvalidArgumentError
from intarsia.indexer.candidates.clusters import MAX_CLUSTERS, train
from intarsia.scene.hue_regions import MAX_REGIONS
from intarsia.scene.scene import Scene
from intarsia.scene.wavelet_edges import edge_maps, shape_table
from intarsia.search.modes.feature_elements import FEATURE_ELEMENTS
from intarsia.sections.elements import ELEMENTS, VECTOR_NAMES, encode, objects, vectors

pytestmark = pytest.mark.filterwarnings("error")

RED, GREEN, BLUE = (255, 0, 0, 255), (0, 160, 0, 255), (0, 0, 255, 255)
WHITE, GREY, BLACK, CLEAR = (255, 255, 255, 255), (128, 128, 128, 255), (0, 0, 0, 255), (0, 0, 0, 0)
COLOUR_ONLY = Terms(colour=1)


def stripes(*colours):
    return cv2.resize(np.uint8([colours]), (64, 64), interpolation=cv2.INTER_NEAREST)


def ellipse(axes, centre=(128, 128), angle=0, colour=BLACK, background=WHITE):
    return cv2.ellipse(np.full((256, 256, 4), background, np.uint8), centre, axes, angle, 0, 360, colour, -1)


def extract(*pictures):
    return ELEMENTS.unpack(
        np.concatenate([ELEMENTS.of(Scene(picture)) for picture in pictures]).tobytes(), len(pictures)
    )


def random_rows(count, seed=0):
    rows = np.frombuffer(np.random.default_rng(seed).bytes(count * ELEMENTS.dtype.itemsize), ELEMENTS.dtype)
    rows = rows.copy()
    rows["count"] %= MAX_REGIONS + 1
    return rows


def against_first(rows, weights=FEATURE_ELEMENTS.weights, using=distances):
    codes = encode(rows, train(rows))
    compared = rows[:1], rows, codes != codes[0]
    return explain(*compared) if using is explain else distances(*compared, weights)


def test_edge_maps_are_thin_outlines_at_six_halving_scales():
    maps = edge_maps(ellipse((80, 80)))
    assert [len(edges) for edges in maps] == [130, 67, 36, 20, 12, 8]
    for edges, radius in zip(maps, (40, 20, 10), strict=False):
        points = np.argwhere(edges)
        assert np.linalg.norm(points - points.mean(axis=0), axis=1) == pytest.approx(radius, abs=1.5)
        assert len(points) == pytest.approx(2 * np.pi * radius, rel=0.3)


@pytest.mark.parametrize("column", range(128, 132))
def test_a_sharp_edge_shows_at_every_scale_wherever_it_falls(column):
    picture = np.full((256, 256, 4), WHITE, np.uint8)
    picture[:, column:] = BLACK
    assert all(edges.max() > 0.5 for edges in edge_maps(picture))


def test_a_flat_picture_has_no_edges_even_at_its_border():
    assert not shape_table(stripes(GREY)).any()


def test_shape_table_follows_the_outline_not_its_place_turn_or_ground():
    table = shape_table(ellipse((70, 25))).astype(int)
    assert table.shape == (6, 7)
    for same in (
        ellipse((70, 25), centre=(100, 150)),
        ellipse((70, 25), angle=90),
        ellipse((70, 25), background=CLEAR),
        ellipse((70, 25), colour=WHITE, background=CLEAR),
    ):
        assert np.abs(shape_table(same) - table)[:3].max() <= 3
    assert (table[:3, 1] - shape_table(ellipse((45, 45)))[:3, 1] > 15).all()


def test_hue_regions_have_their_colour_area_box_and_parameters():
    (row,) = extract(stripes(RED, RED, BLUE, CLEAR))
    found = objects(row)
    assert found.areas == pytest.approx([0.5, 0.25], abs=0.005)
    assert found.boxes == pytest.approx(np.array([[0, 0, 0.5, 1], [0.5, 0, 0.75, 1]]), abs=0.005)
    assert found.colours[0] == pytest.approx([53.2, 175.0, 37.8], abs=2.5)
    expected = [0.5**0.5, 0.25, 0.5, 0.5 / 3**0.5, 1 / 3**0.5, 31 / 32]
    assert row["parameters"][0] / 255 == pytest.approx(expected, abs=0.005)


def test_hues_across_zero_degrees_are_one_region_and_neutrals_are_three():
    across_zero = stripes((255, 0, 100, 255), (255, 0, 120, 255))
    assert np.prod(Scene(across_zero).cells[0, [0, -1], 2]) < 0
    assert extract(across_zero, stripes(BLACK, GREY, WHITE))["count"].tolist() == [1, 3]


def test_tiny_regions_are_dropped():
    assert extract(ellipse((8, 8), colour=RED), ellipse((30, 30), colour=RED))["count"].tolist() == [1, 2]


def test_the_vectors_are_the_rows_the_columns_and_the_whole_table():
    rows = random_rows(2)
    table = rows["table"][1]
    expected = [*table.tolist(), *table.T.tolist(), table.ravel().tolist()]
    assert [vector[1].tolist() for vector in vectors(rows)] == expected
    assert len(set(VECTOR_NAMES)) == 14


@pytest.mark.parametrize(("count", "clusters"), [(1, 1), (3, 2), (200, 5), (6000, MAX_CLUSTERS)])
def test_codebooks_grow_with_the_collection(count, clusters):
    rows = random_rows(count)
    codes = encode(rows, train(rows))
    assert (codes.shape, codes.dtype) == ((count, 14), np.uint8)
    assert {len(np.unique(column)) for column in codes.T} == {clusters}


def test_codebooks_are_seeded_survive_as_bytes_and_code_a_row_as_they_code_a_batch():
    rows = random_rows(100)
    codebooks = train(rows)
    assert np.array_equal(codebooks, train(rows))
    restored = np.frombuffer(codebooks.tobytes(), np.float32)
    assert np.array_equal(encode(rows[7:8], restored)[0], encode(rows, codebooks)[7])
    assert encode(rows[:0], codebooks).shape == (0, 14)


def test_identical_images_train_and_share_their_codes():
    rows = random_rows(1).repeat(300)
    assert not encode(rows, train(rows)).any()


def test_shape_distance_is_the_share_of_codes_that_differ():
    rows = extract(stripes(RED))
    differs = np.ones((1, 14), bool)
    differs[0, [0, 7, 13]] = False
    assert distances(rows, rows, differs, Terms(colour=3, shape=1)) == pytest.approx([11 / 14 / 4])
    (why,) = explain(rows, rows, differs)
    assert why.agreeing_components == ("scale 1", "invariant 2", "whole table")
    assert why.costs == pytest.approx(Terms(shape=11 / 14))


def test_hue_is_an_angle_and_lambda_depends_on_who_chose_the_pair():
    rows = ELEMENTS.blank(2)
    rows["count"] = 1, 2
    rows["colours"][0, 0], rows["colours"][1, :2] = (100, 50, 240), [(100, 50, 16), (100, 50, 48)]
    rows["parameters"][:, :2, 0] = 100
    near, far = 0.2 * 0.25, 0.2 * 0.5  # Only the floor and the hue are left of D.
    for order, strength in (rows, 0.5), (rows[::-1], 0.75):
        mean = (2 * near + strength * far) / 3
        assert against_first(order, COLOUR_ONLY)[1] == pytest.approx(1 - np.exp(-mean / 0.5))
    why = against_first(rows, using=explain)[1]
    assert [(pair.query_object, pair.image_object) for pair in why.pairs] == [(0, 0), (0, 1)]
    assert why.pairs[1].costs.colour == pytest.approx(1 - np.exp(-far / 0.5))


def test_equal_hues_still_differ_by_size_and_place():
    layouts = (RED, RED, BLUE, BLUE), (RED, RED, RED, BLUE), (BLUE, BLUE, RED, RED), (GREEN,)
    found = against_first(extract(*(stripes(*colours) for colours in layouts)), COLOUR_ONLY)
    assert found[0] == 0
    assert 0.1 < min(found[1:3]) <= max(found[1:3]) < found[3]


def test_black_and_white_pictures_rank_by_likeness():
    alike = ellipse((86, 32), centre=(124, 130))
    negative = ellipse((60, 60), colour=WHITE, background=BLACK)
    found = against_first(extract(ellipse((90, 30)), alike, ellipse((60, 60)), negative))
    assert (np.diff(found) > 0).all()


def test_degenerate_pictures_match_themselves_best():
    line = np.full((1, 256, 4), GREEN, np.uint8)
    rows = extract(stripes(CLEAR), stripes(WHITE), stripes(BLACK), np.uint8([[RED]]), line)
    for shift in range(len(rows)):
        found = against_first(np.roll(rows, shift))
        assert found[0] == 0
        assert (found[1:] > 0.1).all()


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 2**32), st.floats(1e-300, 1e308), st.floats(0, 1e308))
def test_any_sound_bytes_give_distances_in_range_that_depend_on_the_pair_alone(seed, colour, shape):
    rows, weights = random_rows(6, seed), Terms(colour, shape)
    codes = encode(rows, train(rows[:2]))
    found = distances(rows[:1], rows, codes != codes[0], weights)
    assert ((found >= 0) & (found <= 1)).all()
    assert distances(rows[:1], rows[4:], codes[4:] != codes[0], weights) == pytest.approx(found[4:])


def test_malformed_rows_are_refused():
    with pytest.raises(InvalidArgumentError, match="malformed"):
        ELEMENTS.unpack(b"\xff" * ELEMENTS.dtype.itemsize, 1)
