"""Collections and images through the client, embedded and over gRPC."""

import hashlib
import io
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from figures import DISC_AND_BAR, RED_DISC, encode, figure, random_file
from PIL import Image

from intarsia import Client, Upload
from intarsia.errors import AlreadyExistsError, InvalidArgumentError, NotFoundError
from intarsia.v1.intarsia_pb2 import Query, UpsertResult


def outcomes(results):
    return [UpsertResult.Outcome.Name(result.outcome) for result in results]


def test_a_collection_is_created_listed_described_and_deleted(client):
    created = client.create_collection("{shop}: 'a'", partitions=2, preview_size=0)
    with pytest.raises(AlreadyExistsError, match="shop"):
        client.create_collection(created.name)
    client.upsert(created.name, "a", DISC_AND_BAR)
    assert created.name in [collection.name for collection in client.list_collections()]
    described = client.get_collection(created.name)
    assert (described.image_count, described.partitions, described.preview_size) == (1, 2, 0)
    client.delete_collection(created.name)
    with pytest.raises(NotFoundError, match="no collection") as raised:
        client.upsert(created.name, "a", DISC_AND_BAR)
    assert raised.value.reason == "UNKNOWN_COLLECTION"
    client.create_collection(created.name)
    assert client.get_collection(created.name).image_count == 0
    client.delete_collection(created.name)


def test_an_image_is_created_left_alone_replaced_and_deleted(client, name):
    assert outcomes([client.upsert(name, "a", DISC_AND_BAR)]) == ["CREATED"]
    first = client.get_image(name, "a")
    assert (first.width, first.height, first.content_hash) == (128, 128, hashlib.sha256(DISC_AND_BAR).hexdigest())
    assert outcomes([client.upsert(name, "a", DISC_AND_BAR)]) == ["UNCHANGED"]
    assert client.get_image(name, "a") == first
    assert outcomes([client.upsert(name, "a", random_file(1))]) == ["UPDATED"]
    assert client.get_image(name, "a").picture_time.ToNanoseconds() > first.picture_time.ToNanoseconds()
    assert client.delete_images(name, "a", "a", "never") == 1
    with pytest.raises(NotFoundError, match="'a'"):
        client.get_image(name, "a")


def test_bad_images_fail_alone_in_a_bulk_upsert(client, name, tmp_path):
    photo = encode(figure(RED_DISC).convert("RGB"), "JPEG")
    sources = [DISC_AND_BAR, b"<html>", photo[: len(photo) * 3 // 4], b"", tmp_path / "missing.png", photo]
    results = list(client.upsert_many(name, [Upload(str(number), source) for number, source in enumerate(sources)]))
    assert [result.id for result in results] == list("012345")
    assert outcomes(results) == ["CREATED", *["FAILED"] * 4, "CREATED"]
    assert {result.error.status for result in results[1:5]} == {"INVALID_ARGUMENT"}
    assert "empty" in results[3].error.message
    assert "No such file" in results[4].error.message
    assert [image.id for image in client.list_images(name)] == ["0", "5"]


def test_the_last_of_an_ids_images_in_a_stream_stays(client, name):
    client.upsert(name, "a", DISC_AND_BAR)
    for padding in 0, 20:
        others = [Upload(str(seed), random_file(seed)) for seed in range(padding)]
        results = list(client.upsert_many(name, [Upload("a", random_file(0)), *others, Upload("a", DISC_AND_BAR)]))
        assert outcomes([results[0], results[-1]]) == ["UPDATED", "UPDATED"]
        assert client.get_image(name, "a").content_hash == hashlib.sha256(DISC_AND_BAR).hexdigest()


def test_a_fault_in_the_callers_iterator_reaches_the_caller(client, name):
    def uploads():
        yield Upload("a", DISC_AND_BAR)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        list(client.upsert_many(name, uploads()))


def test_bad_requests_name_their_cause_and_store_nothing(client, name):
    with pytest.raises(InvalidArgumentError, match="cannot decode"):
        client.upsert(name, "a", b"not an image")
    with pytest.raises(InvalidArgumentError, match="length of the id"):
        client.upsert(name, "", DISC_AND_BAR)
    with pytest.raises(InvalidArgumentError, match="preview_size is 300"):
        client.create_collection("refused", preview_size=300)
    with pytest.raises(NotFoundError, match="nowhere"):
        list(client.upsert_many("nowhere", [Upload("a", DISC_AND_BAR)]))
    assert client.get_collection(name).image_count == 0


def test_previews_are_small_and_keep_transparency(client, name):
    client.upsert(name, "clear", encode(figure(RED_DISC, size=(1024, 512), background=(0, 0, 0, 0))))
    client.upsert(name, "opaque", DISC_AND_BAR)
    clear = Image.open(io.BytesIO(client.get_preview(name, "clear").data))
    assert (clear.size, clear.getpixel((200, 100))[3], clear.getpixel((8, 16))[3]) == ((256, 128), 0, 255)
    assert client.get_preview(name, "opaque").media_type == "image/jpeg"


def test_listing_pages_through_every_id_in_order(client, name, monkeypatch):
    monkeypatch.setattr("intarsia.rpc.paging.PAGE_SIZE", 4)
    ids = [f"{number * 7 % 23}é" for number in range(23)]
    list(client.upsert_many(name, [Upload(image_id, DISC_AND_BAR) for image_id in ids]))
    client.delete_images(name, *ids[:11])
    assert [image.id for image in client.list_images(name)] == sorted(ids[11:])


def test_random_writes_and_deletes_are_searchable_at_once(client, name):
    chance, model = random.Random(4), {}
    for step in range(60):
        image_id = str(chance.randrange(8))
        if chance.random() < 0.3:
            assert client.delete_images(name, image_id) == (model.pop(image_id, None) is not None)
        else:
            model[image_id] = random_file(step)
            client.upsert(name, image_id, model[image_id])
            assert client.search(name, model[image_id]).results[0].id == image_id
        assert {result.id for result in client.search(name, DISC_AND_BAR).results} == set(model)


def test_concurrent_writers_to_one_id_leave_one_whole_image(client, name):
    files = [random_file(seed) for seed in range(24)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda data: client.upsert(name, "a", data), files))
    assert sorted(outcomes(results)) == ["CREATED", *["UPDATED"] * 23]
    kept = {hashlib.sha256(data).hexdigest(): data for data in files}[client.get_image(name, "a").content_hash]
    assert client.search(name, kept).results[0].score == client.search(name, Query(id="a")).results[0].score


def test_two_indexers_on_one_store_agree_and_a_deleted_collection_leaves_no_keys(own_redis):
    with Client(redis=own_redis.url) as one, Client(redis=own_redis.url) as other:
        one.create_collection("shared")
        for seed in range(12):
            writer, reader = (one, other) if seed % 2 else (other, one)
            writer.upsert("shared", str(seed), random_file(seed))
            assert reader.get_collection("shared").image_count == seed + 1
        other.delete_collection("shared")
    assert own_redis.client.keys() == [b"intarsia:{registers}:store"]
