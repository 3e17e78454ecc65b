import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from intarsia.records.vectors import cosine_distances
from intarsia.scene.scene import Scene
from intarsia.sections.texture import TEXTURE, texture_vectors

RED, BLUE = (200, 40, 40), (40, 90, 220)


def cloth(colour, weave, seed=0, side=256):
    noise = np.random.default_rng(seed).random((side, side))
    shade = cv2.GaussianBlur(noise, None, 2) if weave == "mottled" else cv2.blur(noise, (side, 3))
    shade = 0.8 + 0.08 * (shade - shade.mean()) / shade.std()
    return np.dstack([(shade[..., None] * colour).clip(0, 255), np.full((side, side), 255)]).astype(np.uint8)


def distances(query, *pictures, **options):
    rows = np.concatenate([TEXTURE.of(Scene(np.ascontiguousarray(picture))) for picture in (query, *pictures)])
    vectors = texture_vectors(rows, **options)
    return cosine_distances(vectors[0], vectors[1:])


def test_copies_and_other_cuts_of_one_cloth_are_near_and_another_cloth_is_far():
    picture = cloth(RED, "mottled")
    small = cv2.resize(picture, (160, 160), interpolation=cv2.INTER_AREA)
    alike = distances(picture, picture, picture[:, ::-1], small, cloth(RED, "mottled", seed=1))
    assert alike.max() < 0.05
    assert distances(picture, cloth(BLUE, "striped"))[0] > 0.5


def test_weights_choose_between_colour_and_texture():
    pictures = cloth(RED, "mottled"), cloth(RED, "striped"), cloth(BLUE, "mottled", seed=1)
    same_colour, same_weave = distances(*pictures, texture=0)
    assert same_colour < 0.05 < 0.5 < same_weave
    same_colour, same_weave = distances(*pictures, colour=0)
    assert same_weave < 0.15 < 0.5 < same_colour


def test_a_transparent_margin_has_no_colour():
    picture = cloth(RED, "mottled")
    framed = cv2.copyMakeBorder(picture[:128, :128], 64, 64, 64, 64, cv2.BORDER_CONSTANT, value=0)
    assert distances(picture, framed, texture=0)[0] < 0.03


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from([1, 2, 9, 256]), st.sampled_from([1, 3, 256]), st.sampled_from([1, 2, 256]))
def test_any_picture_is_its_own_best_match(height, width, levels):
    picture = np.random.default_rng(0).integers(0, levels, (height, width, 4), np.uint8)
    own, other = distances(picture, picture, cloth(RED, "striped"))
    assert own == pytest.approx(0, abs=1e-4)
    assert 0.1 < other <= 1
