import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import onnx.parser
import pytest
from sklearn.datasets import load_sample_images

from intarsia.errors import FailedPreconditionError
from intarsia.extractor import dinov2
from intarsia.extractor.encoder import load_encoder
from intarsia.extractor.stencil import stencil_embeddings
from intarsia.records.embedding import embedding_vectors
from intarsia.settings import DEFAULT_MODEL

ARROW = np.array([(10, 50), (70, 50), (70, 20), (118, 64), (70, 100), (70, 78), (10, 90)])
CROSS = np.array([(10, 10), (118, 118), (118, 10), (10, 118)])


@pytest.fixture(scope="module")
def encoder(model_cache):
    return load_encoder(DEFAULT_MODEL, model_cache)


@pytest.fixture(scope="module")
def photos():
    images = load_sample_images().images
    return [cv2.cvtColor(cv2.resize(image, (256, 171)), cv2.COLOR_RGB2RGBA) for image in images]


def mark(corners, ink, ground=(0, 0, 0, 0)):
    return cv2.fillPoly(np.full((128, 128, 4), ground, np.uint8), [corners], (*ink, 255))


def cosines(rows):
    vectors = embedding_vectors(rows)
    return vectors[1:] @ vectors[0]


def own_encoder(folder, width=3, config=None):
    """A model whose output is a fixed linear function of the mean colour."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        encoder (float[batch, 3, height, width] image) => (float[batch, {width}] vector) {{
            mean = ReduceMean <axes = [2, 3], keepdims = 0> (image)
            vector = MatMul (mean, matrix)
        }}""")
    matrix = np.linalg.qr(np.random.default_rng(0).normal(size=(width, 3)))[0].T.astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(matrix, "matrix"))
    onnx.save(model, folder / "model.onnx")
    if config:
        (folder / "preprocessor_config.json").write_text(json.dumps(config))
    return load_encoder(str(folder), folder)


def test_a_grey_mirrored_crop_is_the_same_subject_and_another_photo_is_not(encoder, photos):
    temple, flower = photos
    edited = cv2.cvtColor(cv2.cvtColor(temple[15:, 220::-1], cv2.COLOR_RGBA2GRAY), cv2.COLOR_GRAY2RGBA)
    same, other = cosines(encoder.embed([temple, edited, flower]))
    assert other < 0.25 < 0.7 < same


def test_an_embedding_depends_on_neither_its_batch_nor_its_thread(encoder, photos):
    pictures = [*photos, np.zeros((1, 1, 4), np.uint8), np.full((1, 256, 4), 255, np.uint8)]
    with ThreadPoolExecutor(2) as pool:
        alone = np.concatenate(list(pool.map(lambda picture: encoder.embed([picture]), pictures)))
    assert encoder.embed(pictures).tobytes() == alone.tobytes()
    assert len(encoder.embed([])) == 0


def test_a_white_mark_on_transparency_is_seen(encoder):
    white = 255, 255, 255
    moved, other = cosines(encoder.embed([mark(ARROW, white), mark(ARROW + 4, white), mark(CROSS, white)]))
    assert other < 0.95 < moved


def test_stencils_ignore_colour_turn_and_mirror_and_skip_photos(encoder, photos):
    turned = np.ascontiguousarray(mark(ARROW, (200, 0, 0), (255, 255, 255, 255)).transpose(1, 0, 2))
    rows = stencil_embeddings(encoder, [mark(ARROW, (9, 9, 9)), turned, mark(CROSS, (9, 9, 9)), photos[0]])
    twin, other, photo = cosines(rows)
    assert photo == 0 < other < 0.85 < 0.97 < twin


def test_a_cached_model_loads_without_the_hub(encoder, model_cache):
    script = f"""
import pathlib, sys
from intarsia.extractor.encoder import load_encoder
print(load_encoder({DEFAULT_MODEL!r}, pathlib.Path({str(model_cache)!r})).identity)
assert not {{"onnx", "huggingface_hub"}} & set(sys.modules)"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == encoder.identity == f"{DEFAULT_MODEL}@{dinov2.REVISION}"


def test_a_failed_download_names_the_ways_out_and_leaves_nothing(tmp_path, monkeypatch):
    def offline(*arguments, **options):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    with pytest.raises(FailedPreconditionError, match=r"no network.*--model none.*--model FOLDER"):
        load_encoder(DEFAULT_MODEL, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_missing_or_broken_model_is_refused(tmp_path):
    with pytest.raises(FailedPreconditionError, match=r"holds model\.onnx"):
        load_encoder(str(tmp_path), tmp_path)
    (tmp_path / "model.onnx").write_text("not a model")
    with pytest.raises(FailedPreconditionError, match="--model none"):
        load_encoder(str(tmp_path), tmp_path)


@pytest.mark.parametrize(("width", "tolerance"), [(3, 0.01), (384, 0.01), (1000, 0.1)])
def test_an_own_encoder_of_any_width_keeps_its_cosines(tmp_path, width, tolerance):
    encoder = own_encoder(tmp_path, width, {"size": {"height": 8, "width": 8}, "do_normalize": False})
    colours = (255, 0, 0, 255), (255, 255, 0, 255), (0, 0, 255, 255)
    rows = encoder.embed([np.full((5, 7, 4), colour, np.uint8) for colour in colours])
    assert cosines(rows) == pytest.approx([0.5**0.5, 0], abs=tolerance)


def test_an_own_encoder_is_known_by_its_content(tmp_path):
    first = own_encoder(tmp_path).identity
    assert own_encoder(tmp_path).identity == first
    assert own_encoder(tmp_path, width=4).identity != first
    assert own_encoder(tmp_path, config={"size": 32}).identity != first
