import numpy as np
import pytest
import zstandard
from drawings import BLUE, CLEAR, RED, WHITE, as_jpeg, clutter, degenerate_pictures, drawing, rows_of
from hypothesis import given, settings
from hypothesis import strategies as st

from intarsia.errors import InvalidArgumentError
from intarsia.records import mosaic as regions
from intarsia.records.mosaic import artwork, object_masks, objects, within
from intarsia.sections.regions import REGIONS

SHAPES = ("square", RED, 32, 32, 24), ("bar", BLUE, 96, 96, 24)
RED_LUV = 47.3, 141.1, 30.4


def object_at(row, box):
    gaps = np.abs(objects(row).boxes - box).max(axis=1)
    assert gaps.min() < 0.04
    return int(gaps.argmin())


@pytest.mark.parametrize("ground", [WHITE, CLEAR])
def test_shapes_become_objects_with_their_colour_box_and_area(ground):
    row = rows_of(drawing(ground, *SHAPES))
    square = object_at(row, np.array([8, 8, 56, 56]) / 128)
    assert objects(row).colours[square] == pytest.approx(RED_LUV, abs=6)
    assert objects(row).areas[square] == pytest.approx((48 / 128) ** 2, abs=0.015)
    object_at(row, np.array([72, 89, 120, 103]) / 128)
    assert row["figure"][0].tolist() == pytest.approx([4, 4, 60, 52], abs=1)


def test_soft_rims_are_not_objects():
    shapes = ("disc", RED, 41, 41, 27), ("triangle", BLUE, 95, 95, 22)
    assert len(objects(rows_of(drawing(WHITE, *shapes))).areas) == 3


def test_objects_are_nested_or_apart_and_come_largest_first():
    row = rows_of(clutter(1, (192, 128)))
    masks = object_masks(row)
    assert masks.shape == (regions.OBJECTS, 43, 64)
    flat = masks.reshape(len(masks), -1).astype(int)
    areas, shared = flat.sum(axis=1), flat @ flat.T
    assert (np.diff(areas) <= 0).all()
    assert ((shared == 0) | (shared == np.minimum.outer(areas, areas))).all()
    assert np.triu(shared, 1).any()
    assert objects(row[0]).areas == pytest.approx(areas / (43 * 64), abs=0.005)


def test_artwork_is_told_from_photos():
    icon = drawing(WHITE, *SHAPES)
    shaded = drawing(CLEAR, ("disc", RED, 64, 64, 60))
    shaded[..., 1] = np.arange(128)[:, None] * (shaded[..., 3] > 0)
    flag = drawing(BLUE, ("square", RED, 0, 64, 64))
    assert artwork(rows_of(icon, as_jpeg(icon), shaded, flag, as_jpeg(flag))).min() > 0.8
    assert artwork(rows_of(clutter(1), clutter(2))).max() < 0.2


def test_a_busy_image_compresses_to_a_small_record():
    assert len(zstandard.compress(rows_of(clutter(3, (256, 171))).tobytes())) < 1500


def test_a_box_crops_the_objects():
    cropped = within(rows_of(drawing(WHITE, *SHAPES)), (0, 0, 0.5, 0.25))
    assert regions.label_grid(cropped).shape == (32, 64)
    square = object_at(cropped, [1 / 8, 1 / 4, 7 / 8, 1])
    assert objects(cropped).colours[square] == pytest.approx(RED_LUV, abs=6)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.floats(0, 1), min_size=4, max_size=4), st.integers(0, 6))
def test_every_box_of_every_odd_picture_gives_a_sound_row(sides, which):
    (left, right), (top, bottom) = sorted(sides[:2]), sorted(sides[2:])
    row = rows_of(degenerate_pictures()[which])
    for derived in (row, within(row, (left, top, right, bottom)), regions.mirrored(row)):
        assert all(np.isfinite(values).all() for values in objects(REGIONS.unpack(derived.tobytes(), 1)))


@given(st.tuples(st.floats(0, 100), st.floats(-140, 180), st.floats(-140, 120)))
@settings(derandomize=True)
def test_tones_convert_back_to_colours(colour):
    assert regions.to_colours(regions.to_tones(np.array(colour))) == pytest.approx(colour, abs=1e-6)


@pytest.mark.parametrize(
    ("field", "value"),
    [("size", 0), ("size", 65), ("labels", regions.PIECES), ("count", 25), ("pieces", -1), ("figure", 70)],
)
def test_rows_out_of_range_are_refused(field, value):
    row = rows_of(clutter(1))
    row[field] = value
    with pytest.raises(InvalidArgumentError):
        REGIONS.unpack(row.tobytes(), 1)
