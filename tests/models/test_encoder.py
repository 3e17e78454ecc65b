import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from own_models import write_model
from sklearn.datasets import load_sample_images

from intarsia.common.settings import Settings
from intarsia.errors import FailedPreconditionError
from intarsia.extractor.encoders import Encoders
from intarsia.models.dinov2 import DINOV2
from intarsia.records.vectors import unit
from intarsia.scene.scene import Scene
from intarsia.search.registry import BUILT_IN
from intarsia.sections.learned import learned_sections

ARROW = np.array([(10, 50), (70, 50), (70, 20), (118, 64), (70, 100), (70, 78), (10, 90)])
CROSS = np.array([(10, 10), (118, 118), (118, 10), (10, 118)])


class Loaded:
    """A model's sections, as an extractor makes them."""

    def __init__(self, name, cache):
        encoders = Encoders(Settings(cache=cache), BUILT_IN, opens_any_folder=True)
        self.model = encoders.resolve(name)
        self._encoders = {self.model.identity: encoders.image_encoder(self.model)}
        self.embedding, self.stencil, *_ = learned_sections(0, self.model, None)

    def embed(self, pictures, section=None):
        return np.concatenate([(section or self.embedding).of(Scene(each, self._encoders)) for each in pictures])


@pytest.fixture(scope="module")
def encoder(model_cache):
    return Loaded(DINOV2.name, model_cache)


@pytest.fixture(scope="module")
def photos():
    images = load_sample_images().images
    return [cv2.cvtColor(cv2.resize(image, (256, 171)), cv2.COLOR_RGB2RGBA) for image in images]


def mark(corners, ink, ground=(0, 0, 0, 0)):
    return cv2.fillPoly(np.full((128, 128, 4), ground, np.uint8), [corners], (*ink, 255))


def cosines(rows):
    vectors = unit(rows["vector"])
    return vectors[1:] @ vectors[0]


def test_a_grey_mirrored_crop_is_the_same_subject_and_another_photo_is_not(encoder, photos):
    temple, flower = photos
    edited = cv2.cvtColor(cv2.cvtColor(temple[15:, 220::-1], cv2.COLOR_RGBA2GRAY), cv2.COLOR_GRAY2RGBA)
    same, other = cosines(encoder.embed([temple, edited, flower]))
    assert other < 0.25 < 0.7 < same


def test_an_embedding_depends_on_no_other_thread(encoder, photos):
    pictures = [*photos, np.zeros((1, 1, 4), np.uint8), np.full((1, 256, 4), 255, np.uint8)]
    with ThreadPoolExecutor(2) as pool:
        alone = np.concatenate(list(pool.map(lambda picture: encoder.embed([picture]), pictures)))
    assert encoder.embed(pictures).tobytes() == alone.tobytes()


def test_a_white_mark_on_transparency_is_seen(encoder):
    white = 255, 255, 255
    moved, other = cosines(encoder.embed([mark(ARROW, white), mark(ARROW + 4, white), mark(CROSS, white)]))
    assert other < 0.95 < moved


def test_stencils_ignore_colour_turn_and_mirror_and_skip_photos(encoder, photos):
    turned = np.ascontiguousarray(mark(ARROW, (200, 0, 0), (255, 255, 255, 255)).transpose(1, 0, 2))
    rows = encoder.embed([mark(ARROW, (9, 9, 9)), turned, mark(CROSS, (9, 9, 9)), photos[0]], encoder.stencil)
    twin, other, photo = cosines(rows)
    assert photo == 0 < other < 0.85 < 0.97 < twin


def test_a_cached_model_loads_without_the_hub(encoder, model_cache):
    script = f"""
import sys
from intarsia import Client
with Client(cache={str(model_cache)!r}) as client:
    print(client.create_collection("cached", model={DINOV2.name!r}).model_identity)
assert not {{"onnx", "huggingface_hub"}} & set(sys.modules)"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == DINOV2.identity


def test_a_missing_or_broken_model_is_refused(tmp_path):
    with pytest.raises(FailedPreconditionError, match=r"holds model\.onnx"):
        Loaded(str(tmp_path), tmp_path)
    (tmp_path / "model.onnx").write_text("not a model")
    with pytest.raises(FailedPreconditionError, match="--model none"):
        Loaded(str(tmp_path), tmp_path)


@pytest.mark.parametrize("width", [3, 384, 1000])
def test_an_own_encoder_of_any_width_keeps_its_width_and_cosines(tmp_path, width):
    encoder = Loaded(write_model(tmp_path, width, {"size": {"height": 8, "width": 8}, "do_normalize": False}), tmp_path)
    colours = (255, 0, 0, 255), (255, 255, 0, 255), (0, 0, 255, 255)
    rows = encoder.embed([np.full((5, 7, 4), colour, np.uint8) for colour in colours])
    assert cosines(rows) == pytest.approx([0.5**0.5, 0], abs=0.01)
    assert rows["vector"].shape == (3, width)


def test_an_own_encoder_is_known_by_its_content(tmp_path):
    first, again, wider, smaller = (
        Loaded(write_model(tmp_path, **change), tmp_path).model.identity
        for change in ({}, {}, {"width": 4}, {"config": {"size": 32}})
    )
    assert again == first not in (wider, smaller)
