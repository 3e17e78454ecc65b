import cv2
import numpy as np
import pytest
from drawings import (
    BLACK,
    BLUE,
    CLEAR,
    GREEN,
    GREY,
    RED,
    WHITE,
    YELLOW,
    as_jpeg,
    clutter,
    degenerate_pictures,
    drawing,
    rows_of,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from intarsia.compare import alignment
from intarsia.compare.alignment import MOST_PAIRS
from intarsia.compare.terms import Terms
from intarsia.records import mosaic
from intarsia.search.modes.part import METHOD as PART
from intarsia.search.modes.similar import METHOD as SIMILAR
from intarsia.search.modes.sketch import METHOD as SKETCH
from intarsia.sections.regions import REGIONS

every_mode = pytest.mark.parametrize("mode", [SIMILAR, SKETCH, PART], ids=["similar", "sketch", "part"])


def distances(*compared, **options):
    return alignment.match(*compared, **options).distances


def explain(query, stored, weights, mode, mirror=False):
    return alignment.explain(alignment.match(query, stored, weights, mode, mirror), stored, mode)


def scores(mode, query, pictures, mirror=False, **weights):
    return 1 - distances(rows_of(query), rows_of(*pictures), mode.weights._replace(**weights), mode, mirror)


def emblem(x=64, y=64, radius=56, colours=(RED, YELLOW)):
    return ("ell", colours[0], x, y, radius), ("disc", colours[1], x + 0.4 * radius, y - 0.4 * radius, radius / 2)


def figure(first=("disc", RED), second=("triangle", BLUE), ground=WHITE):
    return drawing(ground, (*first, 36, 40, 24), (*second, 92, 88, 24))


@every_mode
def test_an_image_matches_itself_and_no_unrelated_one(mode):
    pictures = [clutter(1), clutter(2), figure(), drawing(CLEAR, *emblem(50, 70, 35))]
    table = np.array([scores(mode, query, pictures) for query in pictures])
    assert table.diagonal().min() > 0.97
    assert table[~np.eye(4, dtype=bool)].max() < 0.55


@every_mode
def test_blank_and_tiny_images_match_themselves_and_give_no_nan(mode):
    stored = rows_of(*degenerate_pictures(), figure())
    for image in range(len(stored)):
        query = stored[image : image + 1]
        found = distances(query, stored, mode.weights, mode, mirror=True)
        assert ((found >= 0) & (found <= 1)).all()
        assert found[image] < 0.05
        assert np.isfinite([each.costs for each in explain(query, stored, mode.weights, mode)]).all()
    assert distances(stored[:1], stored[:0], mode.weights, mode).shape == (0,)


@every_mode
def test_a_distance_depends_on_its_own_pair_and_on_the_ratios_of_the_weights(mode):
    query, stored = rows_of(figure()), rows_of(clutter(1), clutter(2, (40, 128)), figure(ground=CLEAR))
    together = distances(query, stored, mode.weights, mode)
    tripled = Terms(*(3 * weight for weight in mode.weights))
    alone = [distances(query, stored[image : image + 1], tripled, mode)[0] for image in range(3)]
    assert alone == pytest.approx(together, abs=1e-6)


@every_mode
@settings(derandomize=True, deadline=None, max_examples=20)
@given(seed=st.integers(0, 2**32), weights=st.tuples(*[st.sampled_from([0.0, 1e-9, 1.0, 1e308])] * 4))
def test_any_sound_bytes_and_any_weights_give_a_distance(mode, seed, weights):
    random = np.random.default_rng(seed)
    rows = np.frombuffer(bytearray(random.bytes(3 * REGIONS.dtype.itemsize)), REGIONS.dtype)
    rows["size"] = random.choice([1, 2, 5, 40, 64], (3, 2))
    rows["labels"] %= mosaic.PIECES
    rows["count"] %= mosaic.OBJECTS + 1
    rows["pieces"][:, mosaic.TEXTURE :] %= mosaic.FULL + 1
    rows["figure"] = np.hstack([rows["size"] // 3, rows["size"]])
    rows = REGIONS.unpack(rows.tobytes(), 3)
    found = distances(rows[:1], rows, Terms(*weights), mode, mirror=True)
    assert ((found >= 0) & (found <= 1)).all()


@every_mode
def test_colour_and_shape_weights_decide_between_a_recoloured_and_a_reshaped_figure(mode):
    rivals = [figure(("disc", GREEN), ("triangle", BLACK)), figure(("ell", RED), ("square", BLUE))]
    assert scores(mode, figure(), rivals, colour=0).argmax() == 0
    assert scores(mode, figure(), rivals, shape=0).argmax() == 1
    assert scores(mode, figure(), rivals, shape=30).argmax() == 0
    assert scores(mode, figure(), rivals, colour=30).argmax() == 1


@every_mode
def test_the_layout_weight_decides_whether_places_matter(mode):
    swapped = figure(("triangle", BLUE), ("disc", RED))
    other_shades = figure(("disc", (230, 90, 40, 255)), ("triangle", (60, 110, 220, 255)))
    assert scores(mode, figure(), [swapped, other_shades]).argmax() == 1
    assert scores(mode, figure(), [swapped, other_shades], layout=0).argmax() == 0


@pytest.mark.parametrize("mode", [SIMILAR, PART], ids=["similar", "part"])
def test_the_texture_weight_decides_between_grain_and_colour(mode):
    def grainy(picture):
        checks = 30 * (np.indices((128, 128)).sum(axis=0) % 2) - 15
        return np.dstack([np.clip(picture[..., :3] + checks[..., None], 0, 255), picture[..., 3]]).astype(np.uint8)

    smooth, recoloured = figure(ground=GREY), figure(("disc", (200, 110, 40, 255)), ground=GREY)
    rivals = [smooth, grainy(recoloured)]
    assert scores(mode, grainy(smooth), rivals, texture=0).argmax() == 0
    assert scores(mode, grainy(smooth), rivals, texture=3).argmax() == 1


@pytest.mark.parametrize("ground", [WHITE, BLACK])
def test_a_flattened_icon_finds_its_transparent_twin_whatever_the_margin(ground):
    others = [figure(ground=ground), drawing(CLEAR, ("disc", RED, 64, 64, 56))]
    found = scores(SIMILAR, as_jpeg(drawing(ground, *emblem(radius=40))), [drawing(CLEAR, *emblem()), *others])
    assert found[0] > 0.65 > found[1:].max()


@pytest.mark.parametrize("ink", [WHITE, BLACK])
def test_silhouettes_differ_by_shape(ink):
    outlines = ["disc", "triangle", "ell", "square", "bar"]
    stored = [drawing(CLEAR, (outline, ink, 64, 64, 56)) for outline in outlines]
    for index, outline in enumerate(outlines):
        found = scores(SIMILAR, drawing(CLEAR, (outline, ink, 56, 70, 40)), stored)
        assert found[index] > np.delete(found, index).max() + 0.05


@pytest.mark.parametrize("canvas", [CLEAR, WHITE])
def test_anything_may_lie_where_a_sketch_is_unpainted(canvas):
    sketch = drawing(canvas, ("disc", (255, 0, 0, 255), 40, 40, 26), ("square", (0, 0, 255, 255), 90, 90, 22))
    shapes = ("disc", (170, 40, 40, 255), 45, 36, 24), ("square", (40, 50, 150, 255), 86, 94, 24)
    elsewhere = drawing(WHITE, ("disc", RED, 90, 40, 24), ("square", BLUE, 40, 90, 24))
    found = scores(SKETCH, sketch, [drawing(clutter(1), *shapes), clutter(1), elsewhere])
    assert found[0] > 0.5 > found[1:].max()


@pytest.mark.parametrize("ground", [CLEAR, WHITE])
def test_a_part_is_found_and_boxed_among_clutter(ground):
    query = rows_of(drawing(ground, *emblem(radius=45)))
    stored = rows_of(drawing(clutter(1), *emblem(90, 40, 20)), clutter(1), clutter(2))
    found = distances(query, stored, PART.weights, PART)
    assert found[0] < 0.5 < found[1:].min()
    explanation = explain(query, stored, PART.weights, PART)[0]
    assert explanation.box == pytest.approx(np.array([70, 20, 110, 60]) / 128, abs=0.025)
    assert not explanation.mirrored


def test_a_crop_finds_its_source():
    photos = [clutter(seed, (192, 128)) for seed in range(6)]
    query = rows_of(as_jpeg(photos[4][60:103, 100:164]))
    assert distances(query, rows_of(*photos), PART.weights, PART).argmin() == 4
    box = explain(query, rows_of(photos[4]), PART.weights, PART)[0].box
    assert box == pytest.approx((100 / 192, 60 / 128, 164 / 192, 103 / 128), abs=0.03)


def test_a_recoloured_part_is_found_without_colour():
    stored = [drawing(clutter(1), *emblem(40, 80, 24, (WHITE, BLACK))), clutter(1), figure()]
    found = scores(PART, drawing(CLEAR, *emblem()), stored, colour=0)
    assert found[0] > 0.5 > found[1:].max()


def test_a_mirrored_part_is_found_only_on_request():
    query, flipped = drawing(CLEAR, *emblem()), cv2.flip(drawing(clutter(1), *emblem(40, 80, 24)), 1)
    assert scores(PART, query, [flipped], mirror=True)[0] > 0.65 > scores(PART, query, [flipped])[0]
    explanation = explain(rows_of(query), rows_of(flipped), PART.weights, PART, mirror=True)[0]
    assert explanation.mirrored
    assert explanation.box == pytest.approx(np.array([64, 56, 112, 104]) / 128, abs=0.025)


def test_a_narrowed_query_looks_only_for_what_is_left():
    query = rows_of(figure())
    stored = rows_of(*(drawing(clutter(1), (*shape, 70, 50, 20)) for shape in (("disc", RED), ("triangle", BLUE))))
    assert distances(mosaic.within(query, (0, 0, 0.5, 0.5)), stored, PART.weights, PART).argmin() == 0
    assert distances(mosaic.within(query, (0.5, 0.45, 1, 0.95)), stored, PART.weights, PART).argmin() == 1


@every_mode
def test_explanations_pair_objects_of_the_same_colour(mode):
    query, stored = (
        rows_of(figure()),
        rows_of(drawing(WHITE, ("disc", RED, 38, 42, 22), ("triangle", BLUE, 90, 86, 22))),
    )
    pairs = explain(query, stored, mode.weights, mode)[0].pairs
    assert 2 <= len({pair.image_object for pair in pairs}) == len(pairs) <= MOST_PAIRS
    for own, partner, costs in pairs[:2]:
        assert REGIONS.objects(query)[0].colours[own] == pytest.approx(
            REGIONS.objects(stored)[0].colours[partner], abs=8
        )
        assert costs.colour < 0.05
