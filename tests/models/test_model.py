"""Collections with the real model, through the client."""

import pytest
from drawings import BLACK, CLEAR, RED, WHITE, clutter, drawing
from figures import encode
from own_models import write_model
from PIL import Image, ImageOps
from searches import ids, png
from sklearn.datasets import load_sample_images
from stacks import four_services

from intarsia import Client, Upload
from intarsia.common.settings import DEFAULT_MODEL
from intarsia.errors import FailedPreconditionError
from intarsia.models.dinov2 import DINOV2
from intarsia.v1.intarsia_pb2 import Query

TEMPLE, FLOWER = (Image.fromarray(pixels) for pixels in load_sample_images().images)
GREY_FLOWER = encode(ImageOps.mirror(FLOWER.crop((150, 60, 480, 390))).convert("L"))
GALLERY = [Upload("temple", encode(TEMPLE)), Upload("flower", encode(FLOWER))]
GALLERY += [Upload("grey", encode(Image.fromarray(clutter(0)).convert("L")))]
GALLERY += [Upload(outline, png(drawing(CLEAR, (outline, WHITE, 64, 64, 50)))) for outline in ("ell", "disc")]


@pytest.fixture(scope="module")
def learned(shared_redis, model_cache):
    with (
        four_services(redis=shared_redis.url, model=DEFAULT_MODEL, cache=model_cache) as address,
        Client(server=address) as client,
    ):
        assert client.create_collection("learned").model == DEFAULT_MODEL
        list(client.upsert_many("learned", GALLERY))
        yield client
        client.delete_collection("learned")


def test_the_model_knows_the_subject_and_its_weight_can_be_turned_off(learned):
    response = learned.search("learned", GREY_FLOWER)
    first, second = response.results[:2]
    assert (first.id, response.weights.model) == ("flower", 1)
    assert first.explanation.costs.model < 0.5 < second.explanation.costs.model
    assert first.explanation.pairs
    assert ids(learned.search("learned", GREY_FLOWER, weights={"model": 0}))[0] != "flower"


def test_a_box_crops_what_the_model_sees(learned):
    both = Image.new("RGB", (2 * TEMPLE.width, TEMPLE.height))
    both.paste(TEMPLE)
    both.paste(FLOWER, (TEMPLE.width, 0))
    only_model = {"color": 0, "shape": 0, "texture": 0, "layout": 0}
    for image_id, box in ("temple", (0, 0, 0.5, 1)), ("flower", (0.5, 0, 1, 1)):
        best = learned.search("learned", encode(both), box=box, weights=only_model).results[0]
        assert (best.id, best.score) == (image_id, pytest.approx(1, abs=0.1))


def test_the_shape_mode_asks_the_model_about_silhouettes_only(learned):
    response = learned.search("learned", png(drawing(WHITE, ("ell", BLACK, 64, 64, 40))), mode="shape")
    assert (ids(response)[0], response.weights.model) == ("ell", 0.5)
    assert response.results[0].explanation.costs.model < response.results[1].explanation.costs.model
    assert not learned.search("learned", Query(id="temple"), mode="shape").weights.HasField("model")


def test_reindexing_adds_the_model_and_the_alias_can_go_back(learned):
    learned.create_collection("plain", model="none")
    list(learned.upsert_many("plain", GALLERY))
    learned.set_alias("live", "plain")
    list(learned.reindex("plain", "richer", model=DEFAULT_MODEL, alias="live"))
    assert ids(learned.search("live", GREY_FLOWER))[0] == "flower"
    assert learned.set_alias("live", "plain") == "richer"
    assert not learned.search("live", GREY_FLOWER).weights.HasField("model")
    learned.set_alias("live", None)
    for name in "plain", "richer":
        learned.delete_collection(name)


def test_an_own_encoder_serves_its_collection_until_it_is_changed(tmp_path):
    write_model(tmp_path, 64)
    with Client(tmp_path / "data") as client:
        client.create_collection("own", model=str(tmp_path))
        list(client.upsert_many("own", GALLERY))
        assert ids(client.search("own", encode(FLOWER, "JPEG")))[0] == "flower"
    write_model(tmp_path, 32)
    with Client(tmp_path / "data") as client, pytest.raises(FailedPreconditionError, match="model"):
        client.upsert("own", "more", GREY_FLOWER)


def test_a_further_model_is_added_with_its_own_width_and_counts_in_the_ranking(tmp_path):
    first, second = write_model(tmp_path / "first", 8), write_model(tmp_path / "second", 600, {"do_normalize": False})
    with Client(tmp_path / "data") as client:
        client.create_collection("two", model=first)
        client.upsert_many("two", GALLERY[1:])
        before = {result.id: result.explanation.costs.model for result in client.search("two", GREY_FLOWER).results}
        assert client.upgrade("two", model=second).from_previews == len(GALLERY) - 1
        client.upsert_many("two", GALLERY[:1])
        models = client.get_collection("two").models
        assert [(model.name, model.width) for model in models] == [(first, 8), (second, 600)]
        after = {result.id: result.explanation.costs.model for result in client.search("two", GREY_FLOWER).results}
    assert after.keys() == before.keys() | {"temple"}
    assert after["flower"] != pytest.approx(before["flower"], abs=0.01)


def test_a_part_that_the_mosaic_cannot_place_is_still_known_by_the_model(learned):
    turned = encode(FLOWER.crop((150, 60, 480, 390)).rotate(90).convert("L"))
    first, second = learned.search("learned", turned, mode="part").results[:2]
    assert first.id == "flower"
    assert first.score > 0.5 > second.score


def test_unrelated_things_on_white_stay_under_the_borderline(learned):
    learned.create_collection("on white")
    things = {outline: png(drawing(WHITE, (outline, RED, 64, 64, 40))) for outline in ("ell", "disc")}
    things |= {
        name: encode(ImageOps.expand(photo, 150, "white")) for name, photo in (("temple", TEMPLE), ("flower", FLOWER))
    }
    learned.upsert_many("on white", [Upload(*each) for each in things.items()])
    for name in "temple", "flower":
        assert ids(learned.search("on white", things[name], score_threshold=0.5)) == [name]
    learned.delete_collection("on white")


def test_a_companion_that_becomes_the_only_model_sees_figures_too(learned):
    learned.reindex("learned", "smaller", model=DINOV2.name)
    best = learned.search("smaller", Query(id="ell")).results[0]
    learned.delete_collection("smaller")
    assert [model.photos_only for model in learned.get_collection("learned").models] == [False, True]
    assert (best.id, best.explanation.costs.model) == ("ell", pytest.approx(0, abs=0.001))
