"""Searching through the client, embedded and over gRPC."""

import io

import pytest
from figures import BAR_AND_DISC, DISC_AND_BAR, random_file
from PIL import Image

from intarsia import Client, Upload
from intarsia.errors import InvalidArgumentError, NotFoundError
from intarsia.v1.intarsia_pb2 import Query, Sketch

GALLERY = [Upload("right", DISC_AND_BAR), Upload("swapped", BAR_AND_DISC)]
GALLERY += [Upload(f"other {seed}", random_file(seed)) for seed in range(20)]
SKETCH = Sketch(
    shapes=[
        {"color": "red", "ellipse": {"left": 0.05, "top": 0.3, "right": 0.45, "bottom": 0.7}},
        {"color": "#23c", "stroke": {"points": [{"x": 0.78, "y": 0.2}, {"x": 0.78, "y": 0.8}], "width": 0.18}},
    ]
)
SVG = b"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 10 10"><circle cx="2.5" cy="5" r="2" fill="red"/>
<rect x="7" y="1" width="2" height="8" fill="#23c"/></svg>"""


@pytest.fixture
def gallery(client, name):
    list(client.upsert_many(name, GALLERY))
    return name


def ids(response):
    return [result.id for result in response.results]


@pytest.mark.parametrize("query", [DISC_AND_BAR, Query(id="right"), SKETCH, SVG], ids=["image", "id", "shapes", "svg"])
def test_each_kind_of_query_finds_the_figure(client, gallery, query):
    response = client.search(gallery, query, mode="object-pairs", top_k=5)
    scores = [result.score for result in response.results]
    assert ids(response)[0] == "right"
    assert len(scores) == 5
    assert scores == sorted(scores, reverse=True)
    assert 0 <= scores[-1] < scores[0] <= 1


def test_a_result_says_what_was_paired_and_what_it_cost(client, gallery):
    response = client.search(gallery, DISC_AND_BAR, mode="object-pairs", top_k=30)
    why = {result.id: result.explanation for result in response.results}["swapped"]
    assert why.costs.layout > 0.5
    assert max(why.costs.color, why.costs.shape) < 0.05
    assert len(why.pairs) == 2
    for pair in why.pairs:
        mine = response.query_objects[pair.query_object]
        assert pair.image_object.color == mine.color
        assert pair.image_object.box.left == pytest.approx(1 - mine.box.right, abs=0.02)


def test_without_the_layout_weight_the_arrangement_is_ignored(client, gallery):
    response = client.search(gallery, DISC_AND_BAR, mode="object-pairs", weights={"layout": 0}, score_threshold=0.97)
    assert sorted(ids(response)) == ["right", "swapped"]


def test_equal_scores_come_in_the_order_of_their_ids(client, name):
    list(client.upsert_many(name, [Upload(image_id, DISC_AND_BAR) for image_id in "dbeac"]))
    response = client.search(name, DISC_AND_BAR, top_k=3, max_explained=1)
    assert ids(response) == ["a", "b", "c"]
    assert [result.HasField("explanation") for result in response.results] == [True, False, False]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": {"color": -1}}, "color weight is -1"),
        ({"weights": {"shape": float("nan")}}, "shape weight is nan"),
        ({"weights": {"layout": float("inf")}}, "layout weight is inf"),
        ({"weights": {"color": 0, "shape": 0, "layout": 0}, "mode": "object-pairs"}, "must be above 0"),
        ({"weights": {"smell": 1}}, "smell"),
        ({"top_k": 10_001}, "top_k is 10001"),
        ({"score_threshold": 2}, "score_threshold is 2"),
        ({"mode": "psychic"}, "psychic"),
    ],
)
def test_bad_options_name_their_cause(client, name, options, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        client.search(name, DISC_AND_BAR, **options)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (Query(), "empty"),
        (b"GIF89a", "cannot decode"),
        (Sketch(), "number of shapes"),
        (Sketch(shapes=[{"color": "red"}]), "no outline"),
        (Sketch(shapes=[{"color": "reddish", "ellipse": {"right": 1, "bottom": 1}}]), "reddish"),
        (Sketch(shapes=[{"color": "red", "stroke": {"points": [{"x": 40, "y": 40}]}}]), "within 0 to 1"),
    ],
)
def test_bad_queries_name_their_cause(client, name, query, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        client.search(name, query)


def test_unknown_names_are_not_found_and_an_empty_collection_has_no_results(client, name):
    with pytest.raises(NotFoundError, match="'nowhere'"):
        client.search("nowhere", DISC_AND_BAR)
    with pytest.raises(NotFoundError, match="'nothing'"):
        client.search(name, Query(id="nothing"))
    assert ids(client.search(name, DISC_AND_BAR)) == []


def test_analysis_gives_each_objects_colour_box_and_invariants(client):
    analysis = client.analyze(DISC_AND_BAR, mode="object-pairs", draw=True)
    bar, disc = analysis.objects
    assert [bar.box.left, bar.box.top, bar.box.right, bar.box.bottom] == pytest.approx(
        [0.69, 0.12, 0.88, 0.88], abs=0.02
    )
    assert list(bytes.fromhex(disc.color[1:])) == pytest.approx([0xDD, 0x22, 0x22], abs=12)
    assert disc.hu_invariants[0] == pytest.approx(0.159, abs=0.005)
    assert len(disc.hu_invariants) == 7
    assert Image.open(io.BytesIO(analysis.drawing)).getpixel((100, 300))[:3] == tuple(bytes.fromhex(disc.color[1:]))


def test_a_folder_and_a_server_answer_alike_whatever_the_matcher_can_cache(tmp_path, remote, monkeypatch):
    monkeypatch.setattr("intarsia.matcher.service.MIB", 2000)
    with Client(tmp_path, matcher_cache_mib=1) as local:
        for client in local, remote:
            client.create_collection("alike")
            list(client.upsert_many("alike", GALLERY))
        for upload in GALLERY[:5]:
            assert local.search("alike", upload.source) == remote.search("alike", upload.source)
    remote.delete_collection("alike")
