"""The product's own modes, through the client."""

import cv2
import numpy as np
import pytest
from drawings import BLACK, BLUE, CLEAR, GREEN, RED, WHITE, YELLOW, clutter, degenerate_pictures, drawing
from searches import MODES, ids, png, store
from sklearn.datasets import load_sample_images

from intarsia.errors import InvalidArgumentError
from intarsia.v1.intarsia_pb2 import Palette, Query


def sides(box):
    return [box.left, box.top, box.right, box.bottom]


def test_weights_choose_between_colour_and_shape(client, name):
    red_bar, blue_disc = drawing(WHITE, ("ell", RED, 64, 64, 40)), drawing(WHITE, ("disc", BLUE, 64, 64, 40))
    store(client, name, colour=red_bar, shape=blue_disc)
    query = png(drawing(WHITE, ("disc", RED, 64, 64, 40)))
    assert ids(client.search(name, query, weights={"color": 10}))[0] == "colour"
    response = client.search(name, query, weights={"color": 0})
    assert ids(response)[0] == "shape"
    assert (response.weights.color, response.weights.shape, response.weights.HasField("model")) == (0, 1, False)


def test_one_threshold_drops_what_is_unrelated_to_any_query(client, name):
    temple, flower = (cv2.cvtColor(photo, cv2.COLOR_RGB2RGBA) for photo in load_sample_images().images)
    pictures = {"temple": temple, "flower": flower, "blots": clutter(0)}
    pictures |= {
        outline: drawing(CLEAR, (outline, colour, 64, 64, 50)) for outline, colour in (("ell", RED), ("disc", BLUE))
    }
    store(client, name, **pictures)
    for image_id in pictures:
        (only,) = client.search(name, Query(id=image_id), score_threshold=0.6).results
        assert (only.id, only.score) == (image_id, pytest.approx(1, abs=0.001))


def test_a_part_is_found_boxed_and_explained_from_within_its_box(client, name):
    scenes = {str(seed): clutter(seed) for seed in range(5)}
    store(client, name, holder=drawing(clutter(9), ("ell", YELLOW, 90, 40, 20)), **scenes)
    best = client.search(name, png(drawing(CLEAR, ("ell", YELLOW, 64, 64, 50))), mode="part").results[0]
    assert best.id == "holder"
    assert sides(best.box) == pytest.approx(np.array([70, 20, 110, 60]) / 128, abs=0.04)
    assert sides(best.explanation.pairs[0].image_object.box) == pytest.approx(sides(best.box), abs=0.05)


def test_a_query_narrows_to_a_box_or_to_some_objects(client, name):
    store(
        client,
        name,
        disc=drawing(clutter(1), ("disc", RED, 50, 50, 20)),
        ell=drawing(clutter(1), ("ell", BLUE, 50, 50, 20)),
    )
    query = png(drawing(WHITE, ("disc", RED, 32, 64, 24), ("ell", BLUE, 96, 64, 24)))
    assert ids(client.search(name, query, mode="part", box=(0, 0.2, 0.5, 0.8)))[0] == "disc"
    bluest = min(client.analyze(query).objects, key=lambda found: found.luv[2])
    assert ids(client.search(name, query, mode="part", object_ids=[bluest.id]))[0] == "ell"
    with pytest.raises(InvalidArgumentError, match="99"):
        client.search(name, query, mode="part", object_ids=[99])


def test_a_black_mark_finds_its_turned_white_twin_and_says_where(client, name):
    others = {outline: drawing(WHITE, (outline, BLACK, 64, 64, 50)) for outline in ("disc", "square", "triangle")}
    store(client, name, twin=np.rot90(drawing(CLEAR, ("ell", WHITE, 64, 64, 32))), **others)
    best = client.search(name, png(drawing(WHITE, ("ell", BLACK, 64, 64, 50))), mode="shape").results[0]
    assert (best.id, best.explanation.pairs[0].image_object.color) == ("twin", "#ffffff")
    assert best.score > 0.9
    assert sides(best.box) == pytest.approx([0.25, 0.25, 0.75, 0.75], abs=0.03)


def test_colours_are_found_in_their_shares(client, name):
    store(client, name, red=drawing(RED, ("square", BLUE, 64, 64, 35)), blue=drawing(BLUE, ("square", RED, 64, 64, 35)))
    store(client, name, green=drawing(GREEN))
    wanted = Palette(colors=[{"color": "#d22", "share": 0.7}, {"color": "#23c", "share": 0.3}])
    assert ids(client.search(name, wanted)) == ["red", "blue", "green"]


@pytest.mark.parametrize("share", [0.6, 0.8, 0.99])
def test_a_missing_colour_costs_more_than_near_shades_or_other_shares(client, name, share):
    shades = drawing((190, 50, 40, 255), ("square", (50, 70, 170, 255), 64, 64, 30))
    store(client, name, only=drawing(RED), shades=shades, reversed=drawing(BLUE, ("square", RED, 64, 64, 35)))
    wanted = Palette(colors=[{"color": "#dc1e1e", "share": share}, {"color": "#1e32c8", "share": 1 - share}])
    assert ids(client.search(name, wanted))[-1] == "only"


@pytest.mark.parametrize("mode", MODES)
def test_a_like_lifts_its_kind_and_a_dislike_sinks_it(client, name, mode):
    kinds = {"disc": RED, "triangle": BLUE, "ell": GREEN}
    for outline, colour in kinds.items():
        store(client, name, **{f"{outline}{n}": drawing(WHITE, (outline, colour, 64, 64, 44 + n)) for n in range(2)})
    query = png(drawing(WHITE, ("square", (150, 40, 150, 255), 64, 64, 44)))

    def scores(**feedback):
        return {result.id: result.score for result in client.search(name, query, mode=mode, **feedback).results}

    before = scores()
    after = scores(liked=[Query(id="triangle0")], disliked=[png(drawing(WHITE, ("disc", RED, 64, 64, 44)))])
    assert after["triangle1"] > before["triangle1"]
    assert after["triangle1"] > after["ell1"]
    assert after["disc1"] <= 0.7 * before["disc1"]


@pytest.mark.parametrize("mode", MODES)
def test_blank_plain_and_tiny_images_get_defined_scores(embedded, mode):
    name, pictures = embedded.create_collection(f"odd {mode}").name, degenerate_pictures()
    store(embedded, name, **{str(place): picture for place, picture in enumerate(pictures)})
    blank = {"colors": 1, "sketch": 1, "part": 5, "shape": 5, "lines": 5}.get(
        mode, 0
    )  # The clear one, and then the plain ones.
    for picture in pictures[:blank]:
        with pytest.raises(InvalidArgumentError, match=r"nothing to look for|no colours"):
            embedded.search(name, png(picture), mode=mode)
    for picture in pictures[blank:]:
        scores = [result.score for result in embedded.search(name, png(picture), mode=mode).results]
        assert len(scores) == len(pictures)
        assert all(0 <= score <= 1 for score in scores)
