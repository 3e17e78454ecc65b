"""The stores, dumps and exports that earlier releases wrote."""

import numpy as np
import pytest
from figures import DISC_AND_BAR
from google.protobuf.json_format import ParseDict
from releases import ARCHIVES, released_store, unpacked

from intarsia import Client, Upload
from intarsia.common.files import content_hash
from intarsia.compare.borderline import centred
from intarsia.search.registry import BUILT_IN
from intarsia.v1.intarsia_pb2 import Image, Query, UpsertResult

each_format = pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
FIELDS = {"added": "date", "code": "any", "price": "number", "product": "text", "sold": "boolean", "title": "text"}
FIELDS |= {"sizes": "list of number", "tags": "list of text"}


def check_whole(client, name, expected, originals):
    images = [ParseDict(image, Image()) for image in expected["images"]]
    assert list(client.list_images(name)) == images
    assert [content_hash(client.get_preview(name, image.id).data) for image in images] == expected["previews"]
    assert client.count_images(name, "price < 10 and sizes = 44 and added > 2024-03-01 and sold = true") == 19
    assert client.list_fields(name) == FIELDS

    for mode, searches in expected["searches"].items():
        for image_id, scores in searches.items():
            results = client.search(name, Query(id=image_id), mode=mode, top_k=3, exact=True).results
            assert results[0].id in scores
            if mode not in ("colors", "similar"):  # Their scoring has changed since.
                bent = 1 - centred(1 - np.array(list(scores.values())), BUILT_IN.mode(mode).scorer.borderline)
                wanted = dict(zip(scores, bent, strict=True))
                # Between two equally good placements of a part, the CPU's rounding decides.
                slack = 3e-2 if mode == "part" else 3e-3
                assert {result.id: result.score for result in results} == pytest.approx(wanted, abs=slack)
        # Stored features and codes must still agree with fresh ones.
        original = originals / f"{images[7].content_hash}.png"
        found = client.search(name, original, mode=mode, candidate_budget=100)
        assert (found.results[0].id, found.exhaustive) == (images[7].id, False)

    client.upsert(name, "new", DISC_AND_BAR, {"price": "7.5"})
    assert [result.id for result in client.search(name, DISC_AND_BAR, where="price = 7.5").results] == ["new", "030"]


@each_format
@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_a_store_opens_whole(archive, kind, tmp_path, model_cache):
    with released_store(archive, kind, tmp_path) as (store, expected), Client(**store, cache=model_cache) as client:
        assert (client.get_collection("live").name, client.get_collection("live").from_preview_count) == ("shop", 0)
        check_whole(client, "live", expected, tmp_path / "originals")

        assert client.get_collection("reindexed").from_preview_count == 6
        images = client.list_images("reindexed")
        uploads = [Upload(image.id, tmp_path / "originals" / f"{image.content_hash}.png") for image in images]
        assert {result.outcome for result in client.upsert_many("reindexed", uploads)} == {UpsertResult.UPDATED}
        assert list(client.list_images("reindexed")) == list(client.list_images("plain"))


@each_format
def test_an_export_imports_whole_into_redis(archive, own_redis, tmp_path, model_cache):
    expected = unpacked(archive, tmp_path / "release")["sqlite"]
    with Client(redis=own_redis.url, cache=model_cache) as client:
        with (tmp_path / "release" / "export.intarsia").open("rb") as file:
            assert client.import_collection(file).name == "shop"
        check_whole(client, "shop", expected, tmp_path / "release" / "originals")
