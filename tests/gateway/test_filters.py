"""Metadata, filters, groups and pages, embedded and over gRPC."""

import operator
from datetime import UTC, date, datetime

import pytest
from figures import BLUE_BAR, DISC_AND_BAR, RED_DISC, encode, figure, random_file
from hypothesis import given
from hypothesis import strategies as st

from intarsia import Upload
from intarsia.errors import InvalidArgumentError
from intarsia.metadata import to_plain
from intarsia.v1.intarsia_pb2 import Filter, Query, UpsertResult

CATALOGUE = {
    "007": {"brand": "Ace", "price": 10, "tags": ["red", "sale"], "stocked": True, "added": date(2026, 1, 5)},
    "b": {"brand": "Acme 'x' \"y\"", "price": 49.5, "tags": ["blue"], "stocked": False, "added": date(2026, 3, 1)},
    "c": {"brand": "Bolt", "price": 50, "list price": 60, "index": 1},
    "d": {},
}


@pytest.fixture
def shop(client, name):
    list(client.upsert_many(name, [Upload(key, DISC_AND_BAR, fields) for key, fields in CATALOGUE.items()]))
    return name


def ids(response):
    return [result.id for result in response.results]


def test_expressions_pick_the_same_images_in_search_list_and_count(client, shop):
    digest = client.get_image(shop, "d").content_hash
    expected = {
        'brand = "Ace"': "007",
        "brand != 'Ace'": "b c d",
        r"""brand == 'Acme \'x\' "y"'""": "b",
        'brand starts with "Ac" AND NOT stocked = TRUE': "b",
        "price < 50": "007 b",
        "price >= 49.5 and price <= 5e1": "b c",
        'tags in ("sale", "blue") or `list price` > 1': "007 b c",
        'tags not in ["red"] and (price exists or index = 1)': "b c",
        "added > 2026-02-01": "b",
        'added <= "2026-01-05T01:00:00+01:00"': "007",
        'brand > "Acme"': "b c",
        'id in ("007", "zz") or id > "c"': "007 d",
        f'content_hash = "{digest}" and content_hash starts with "{digest[:5]}"': "007 b c d",
        "picture_time < 2020-01-01 or tags in ()": "",
        " ": "007 b c d",
    }
    for where, picked in expected.items():
        assert [image.id for image in client.list_images(shop, where)] == picked.split(), where
        assert ids(client.search(shop, DISC_AND_BAR, where=where)) == picked.split(), where
        assert client.count_images(shop, where) == len(picked.split()), where


def test_a_filter_that_is_wrong_says_how(client, shop):
    causes = {
        "price <": "at its end",
        "brand = Ace": "at 'Ace'",
        "brand = 7": "holds text values, not number",
        'price = "10"': "holds number values, not text",
        'Brand = "Ace"': "did you mean 'brand'",
        "id = 007": "quote the value",
        "added > 2026-13-01": "cannot read 2026-13-01",
        "price > 1e999": "finite",
        "not " * 40 + "price = 1": "too deeply",
        "not " * 20_000 + "price = 1": "too deeply",
    }
    for where, cause in causes.items():
        with pytest.raises(InvalidArgumentError, match=cause):
            client.count_images(shop, where)


def test_deleting_by_filter_refuses_what_would_take_everything_by_mistake(client, shop):
    for where in "", Filter(), 'brnad != "Ace"', Filter(all_of={"filters": []}), Filter(negated={}):
        with pytest.raises(InvalidArgumentError):
            client.delete_images(shop, where=where)
    assert client.delete_images(shop, where="price < 50") == 2
    assert [image.id for image in client.list_images(shop)] == ["c", "d"]


def test_metadata_merges_and_outlives_a_new_picture(client, shop):
    before = client.get_image(shop, "007").picture_time
    changes = {"007": {"price": 12, "tags": None}, "nobody": {"price": 1}, "b": {"id": "x"}, "c": {"price": 50}}
    results = client.update_metadata(shop, changes | {"d": {"essay": "x" * 70_000}})
    assert [result.error.reason for result in results] == [
        "",
        "UNKNOWN_IMAGE",
        "BAD_METADATA",
        "",
        "METADATA_TOO_LARGE",
    ]
    assert results[3].outcome == UpsertResult.UNCHANGED
    assert client.get_image(shop, "007").picture_time == before
    client.upsert(shop, "007", random_file(1), {"stocked": False})
    (result,) = client.search(shop, DISC_AND_BAR, where="price = 12").results
    added = datetime(2026, 1, 5, tzinfo=UTC)
    assert to_plain(result.metadata) == {"brand": "Ace", "price": 12, "stocked": False, "added": added}


def conditions():
    compare = st.sampled_from([("=", operator.eq), ("<", operator.lt), (">=", operator.ge)])
    return st.builds(
        lambda field, how, bound: (f"{field} {how[0]} {bound}", lambda row: any(how[1](n, bound) for n in row[field])),
        st.sampled_from("xy"),
        compare,
        st.integers(-1, 5),
    )


def combined(parts):
    return st.one_of(
        parts.map(lambda one: (f"not ({one[0]})", lambda row: not one[1](row))),
        st.builds(lambda a, b: (f"({a[0]}) and ({b[0]})", lambda row: a[1](row) and b[1](row)), parts, parts),
        st.builds(lambda a, b: (f"{a[0]} or {b[0]}", lambda row: a[1](row) or b[1](row)), parts, parts),
    )


def test_random_filters_agree_with_python(embedded):
    rows = {str(number): {"x": [number % 5], "y": list(range(number % 3, number % 4))} for number in range(20)}
    embedded.create_collection("random filters")
    list(embedded.upsert_many("random filters", [Upload(key, DISC_AND_BAR, row) for key, row in rows.items()]))

    @given(st.recursive(conditions(), combined, max_leaves=6))
    def agree(where):
        listed = {image.id for image in embedded.list_images("random filters", where[0])}
        assert listed == {key for key, row in rows.items() if where[1](row)}

    agree()


@pytest.mark.parametrize("group_by", ["", "product"])
def test_pages_have_no_repeats_or_gaps_even_among_ties(client, name, group_by):
    products = [{"product": f"p{number % 7}"} if number < 27 else {} for number in range(30)]
    list(client.upsert_many(name, [Upload(str(n), random_file(n % 4), fields) for n, fields in enumerate(products)]))
    whole = client.search(name, DISC_AND_BAR, top_k=100, group_by=group_by)
    assert (len(whole.results), whole.next_page_token) == (7 + 3 if group_by else 30, "")
    paged, token = [], ""
    while token or not paged:
        page = client.search(name, DISC_AND_BAR, top_k=4, group_by=group_by, page_token=token)
        paged, token = paged + ids(page), page.next_page_token
    assert paged == ids(whole)
    token = client.search(name, DISC_AND_BAR, top_k=1).next_page_token
    with pytest.raises(InvalidArgumentError, match="another search"):
        client.search(name, random_file(9), page_token=token)
    with pytest.raises(InvalidArgumentError, match="page_token"):
        client.search(name, DISC_AND_BAR, page_token="nonsense!")


def test_built_in_fields_group(client, name):
    client.upsert_many(name, [Upload(str(number), random_file(number % 3)) for number in range(9)])
    counts = [len(client.search(name, DISC_AND_BAR, group_by=field).results) for field in ("content_hash", "id")]
    assert counts == [3, 9]


def test_a_batch_answers_each_search_and_a_bad_one_fails_alone(client, shop):
    good, bad, by_id = client.search_many(shop, [DISC_AND_BAR, b"junk", Query(id="b")], top_k=2)
    assert (ids(good), bad.error.reason, ids(by_id)) == (["007", "b"], "UNDECODABLE_IMAGE", ["007", "b"])


def test_a_box_indexes_the_product_and_results_speak_of_the_whole_photo(client, name):
    photo, left_half = encode(figure(RED_DISC, BLUE_BAR)), (0, 0.25, 0.5, 0.75)
    client.upsert(name, "whole", photo)
    assert client.upsert(name, "boxed", photo, box=left_half).outcome == UpsertResult.CREATED
    (again,) = client.upsert_many(name, [Upload("boxed", photo, box=left_half)])
    assert again.outcome == UpsertResult.UNCHANGED
    best = client.search(
        name, encode(figure(("ellipse", "#d22", (16, 16, 112, 112)))), mode="object-pairs", where='id = "boxed"'
    ).results[0]
    box = best.explanation.pairs[0].image_object.box
    assert (best.score > 0.9, best.indexed_box.right) == (True, 0.5)
    assert [box.left, box.top, box.right, box.bottom] == pytest.approx([side / 128 for side in RED_DISC[2]], abs=0.02)
    assert next(client.upsert_many(name, [Upload("boxed", photo, box=(0, 0, 1, 1))])).outcome == UpsertResult.UPDATED


def test_a_watched_mark_queries_what_is_new_in_another_collection(client, name):
    client.create_collection("watched")
    client.upsert("watched", "ours", DISC_AND_BAR)
    client.upsert(name, "old copy", DISC_AND_BAR)
    since = client.get_image(name, "old copy").picture_time.ToJsonString()
    list(client.upsert_many(name, [Upload("new copy", DISC_AND_BAR), Upload("new other", random_file(3))]))
    response = client.search(name, Query(collection="watched", id="ours"), where=f"picture_time > {since}")
    assert ids(response) == ["new copy", "new other"]
    client.delete_collection("watched")
