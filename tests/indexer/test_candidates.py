"""Collections too large to rank whole, on one indexer and split among three."""

import io
import socket
from contextlib import ExitStack, closing

import numpy as np
import pytest
from figures import encode, figure, random_figure, random_file
from hypothesis import given
from hypothesis import strategies as st
from processes import RedisServer, eventually
from searches import MODES, ids
from stacks import serving

from intarsia import Client, Upload
from intarsia.common.settings import Settings
from intarsia.errors import FailedPreconditionError, InvalidArgumentError, UnavailableError
from intarsia.gateway.collections.fencing import write_images
from intarsia.indexer.candidates.partitions import Lists
from intarsia.indexer.candidates.projection import Projection
from intarsia.matcher.scoring import Scorer
from intarsia.runtime.assembly import alone
from intarsia.sections.regions import REGIONS
from intarsia.v1 import intarsia_pb2 as api

COUNT = 700
CHEQUERED = encode(figure(("rectangle", "black", (0, 0, 64, 64)), ("rectangle", "black", (64, 64, 128, 128))))


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("large")) as server:
        with Client(redis=server.url) as client:
            client.create_collection("large", preview_size=0)
            uploads = (
                Upload(str(n), random_file(n), {"n": n, "product": f"p{n % 90}", "third": n % 3}) for n in range(COUNT)
            )
            list(client.upsert_many("large", uploads))
        yield server.url


@pytest.fixture(scope="module")
def whole(redis):
    with Client(redis=redis) as client:
        yield client


@pytest.fixture(scope="module")
def shards(redis):
    with ExitStack() as running:
        yield [running.enter_context(serving("indexer", redis=redis, shard=f"{n}/3")) for n in (1, 2, 3)]


def in_front_of(running, *indexers):
    peers = {"indexer": " ".join(indexers), "extractor": running.enter_context(serving("extractor"))}
    peers["matcher"] = running.enter_context(serving("matcher", **peers))
    return running.enter_context(Client(server=running.enter_context(serving("gateway", **peers))))


@pytest.fixture(scope="module")
def sharded(shards):
    with ExitStack() as running:
        yield in_front_of(running, *shards)


@pytest.fixture(params=["whole", "sharded"])
def client(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("mode", MODES)
def test_a_few_candidates_hold_the_best_results(client, mode):
    recalls = []
    for seed in range(6):
        query = encode(random_figure(seed).convert("RGB"), "JPEG", quality=95)
        quick = client.search("large", query, mode=mode, top_k=3, candidate_budget=120)
        exact = client.search("large", query, mode=mode, top_k=3, exact=True)
        assert (quick.exhaustive, exact.exhaustive) == (False, True)
        assert ids(quick)[0] == ids(exact)[0]
        recalls.append(len(set(ids(quick)) & set(ids(exact))) / 3)
    assert np.mean(recalls) > 0.7  # Chance gives 0.17.


@pytest.mark.parametrize("options", [{}, {"group_by": "product"}, {"where": "n >= 400"}], ids=str)
def test_pages_run_through_every_round_with_no_repeats_or_gaps(client, options):
    found, token = [], ""
    while token or not found:
        page = client.search("large", random_file(1), top_k=37, candidate_budget=20, page_token=token, **options)
        found += [int(image_id) % (90 if "group_by" in options else COUNT) for image_id in ids(page)]
        token = page.next_page_token
        assert len(page.results) == 37 or not token
    assert sorted(found) == list(range(400 if "where" in options else 0, 90 if "group_by" in options else COUNT))
    assert page.exhaustive or "group_by" in options


def test_a_threshold_ends_the_rounds(client):
    response = client.search("large", random_file(1), score_threshold=0.95)
    assert (ids(response), response.exhaustive, response.next_page_token) == (["1"], False, "")


def test_liked_examples_bring_their_own_candidates(client):
    assert "5" in ids(client.search("large", CHEQUERED, liked=[api.Query(id="5")], candidate_budget=10))


def test_a_part_search_without_colour_ranks_everything(whole):
    assert whole.search("large", random_file(1), mode="part", weights={"color": 0}).exhaustive


def test_a_write_is_searchable_at_once_and_a_delete_gone(client):
    client.upsert("large", "new", CHEQUERED, {"only": True})
    assert [ids(client.search("large", CHEQUERED, mode=mode, candidate_budget=30))[0] for mode in MODES] == [
        "new"
    ] * len(MODES)
    assert client.delete_images("large", where="only = true") == 1
    assert "new" not in ids(client.search("large", CHEQUERED))


def test_shards_list_count_and_rank_as_one_indexer_does(whole, sharded):
    assert sharded.get_collection("large").image_count == COUNT
    assert sharded.count_images("large", "n < 250") == 250
    listed, request = [], api.ListImagesRequest(collection="large", page_size=64)
    while request.page_token or not listed:
        page = sharded._gateway.list_images(request)
        listed, request.page_token = [*listed, *page.images], page.next_page_token
    assert listed == list(whole.list_images("large"))
    for mode in "similar", "feature-elements":
        one, other = (
            each.search("large", CHEQUERED, mode=mode, exact=True, group_by="product") for each in (whole, sharded)
        )
        assert ids(one) == ids(other)


def test_a_missing_or_misplaced_shard_is_an_error(shards, request):
    silent = socket.socket()
    request.addfinalizer(silent.close)
    silent.bind(("127.0.0.1", 0))  # It never listens, and keeps other servers off the port.
    stopped = f"127.0.0.1:{silent.getsockname()[1]}"
    for indexers, error in (
        (shards[:1], FailedPreconditionError),
        (shards[::-1], FailedPreconditionError),
        ([*shards[:2], stopped], UnavailableError),
    ):
        with ExitStack() as running, pytest.raises(error, match=r"holds shard|cannot reach"):
            in_front_of(running, *indexers).search("large", CHEQUERED)


def test_an_export_carries_the_candidate_stage(whole, tmp_path):
    file = io.BytesIO()
    whole.export_collection("large", file)
    with Client(tmp_path) as client:
        client.import_collection(io.BytesIO(file.getvalue()))
        response = client.search("large", random_file(3))
        assert (ids(response)[0], response.exhaustive) == ("3", False)


def test_a_filter_that_keeps_ten_unlike_images_of_5000_returns_all_ten(whole, redis):
    with closing(alone("indexer", Settings(redis=redis))) as indexer:
        copies = indexer.read_whole(api.BatchGetImagesRequest(collection="large", ids=map(str, range(500))))
        collection = whole.create_collection("copies", preview_size=0)
        for lap in range(10):
            for place, write in enumerate(copies.writes):
                write.image.id = f"{lap}-{place}"
            write_images(indexer, collection, copies.writes)
    eventually(lambda: not whole.get_collection("copies").training)
    assert sorted(ids(whole.search("copies", random_file(1), where="n = 77"))) == [f"{lap}-77" for lap in range(10)]
    assert ids(whole.search("copies", random_file(1), candidate_budget=20)) == [f"{lap}-1" for lap in range(10)]


def test_a_budget_past_the_limit_is_refused(whole):
    with pytest.raises(InvalidArgumentError, match="candidate_budget"):
        whole.search("large", CHEQUERED, candidate_budget=100_001)


def test_codes_give_back_products_and_gaps():
    random = np.random.default_rng(0)
    vectors = (random.normal(size=(300, 12)) @ random.normal(size=(12, 80)) + 3).astype(np.float32)
    projection, slots = Projection.train(vectors, 16), np.arange(300)
    codes, _ = projection.encode(vectors)
    assert np.corrcoef(projection.products(vectors[0], codes, slots), vectors @ vectors[0])[0, 1] > 0.98
    gaps = ((vectors - vectors[0]) ** 2).sum(axis=1)
    assert projection.squared_gaps(vectors[0], codes, slots) == pytest.approx(gaps, abs=float(0.2 * gaps.mean()))


@given(st.integers(0, 99), st.floats(0.01, 1), st.integers(1, 3000))
def test_near_lists_give_enough_matching_slots_each_once(seed, share, count):
    random, lists = np.random.default_rng(seed), Lists()
    numbers, order = random.integers(50, size=3100), random.permutation(50)
    matching = random.random(3100) < share
    lists.extend(numbers[:3000])
    lists.nearest(order, np.ones(3000, bool), 1, 1)
    lists.extend(numbers[3000:])
    slots = lists.nearest(order, matching, count, guess=count)
    assert len(set(slots)) == len(slots) >= min(count, matching.sum())
    assert set(np.flatnonzero(matching & (numbers == order[0]))) <= set(slots) <= set(np.flatnonzero(matching))


@pytest.mark.parametrize("options", [*({"mode": mode} for mode in MODES), {"group_by": "product"}], ids=str)
def test_the_order_does_not_depend_on_the_size_of_a_page(client, options):
    for query in CHEQUERED, random_file(1001):
        whole = client.search("large", query, top_k=400, max_explained=0, **options).results
        assert list(whole) == sorted(whole, key=lambda result: (-result.score, result.id))
        assert ids(client.search("large", query, **options)) == [result.id for result in whole[:10]]
        paged, token = [], ""
        for size in 7, 40, 33:
            page = client.search("large", query, top_k=size, page_token=token, **options)
            paged, token = paged + ids(page), page.next_page_token
        assert paged == [result.id for result in whole[:80]]


def test_an_unchanged_image_comes_exactly_once_while_others_write(client):
    found, token, numbers = [], "", iter(range(2000, 3000))
    while token or not found:
        page = client.search("large", random_file(1), top_k=25, page_token=token, max_explained=0)
        found, token = found + ids(page), page.next_page_token
        client.upsert_many(
            "large", [Upload(f"busy {n % 30}", random_file(next(numbers))) for n in range(len(found), len(found) + 4)]
        )
    client.delete_images("large", where='id starts with "busy"')
    assert len(found) == len(set(found))
    assert {image_id for image_id in found if image_id.isdigit()} == set(map(str, range(COUNT)))


def test_no_candidate_is_ranked_twice_and_few_groups_cost_little(whole, monkeypatch):
    ranked, distances = [], Scorer._distances
    monkeypatch.setattr(Scorer, "_distances", lambda *given: ranked.extend(given[-1][REGIONS]) or distances(*given))
    whole.search("large", CHEQUERED, top_k=COUNT)
    assert len(ranked) == COUNT
    ranked.clear()
    response = whole.search("large", CHEQUERED, group_by="third")
    assert (len(response.results), response.next_page_token) == (3, "")
    assert len(ranked) < COUNT / 2
