"""Search by words, alone and with the rest, through each interface."""

import json

import httpx
import pytest
from drawings import BLUE, GREEN, RED, WHITE, drawing
from figures import encode
from PIL import Image
from processes import Served, run
from searches import ids, png
from sklearn.datasets import load_sample_images
from stacks import four_services

from intarsia import Client, Upload
from intarsia.common.settings import DEFAULT_MODEL
from intarsia.errors import FailedPreconditionError, InvalidArgumentError
from intarsia.models.dinov2 import DINOV2
from intarsia.models.encoder import OnnxEncoder
from intarsia.v1.intarsia_pb2 import Palette, Query, Sketch

TEMPLE, FLOWER = (encode(Image.fromarray(pixels)) for pixels in load_sample_images().images)
INKS = {"red": RED, "green": GREEN, "blue": BLUE}
SHAPES = {
    f"{ink} {outline} {side}": (png(drawing(WHITE, (outline, INKS[ink], x, 64, 26))), {"outline": outline, "ink": ink})
    for outline in ("disc", "triangle", "square")
    for ink in INKS
    for side, x in (("left", 32), ("right", 96))
}
GALLERY = [Upload("temple", TEMPLE), Upload("flower", FLOWER), *(Upload(name, *each) for name, each in SHAPES.items())]


@pytest.fixture(scope="module")
def learned(shared_redis, model_cache):
    with (
        four_services(redis=shared_redis.url, model=DEFAULT_MODEL, cache=model_cache) as address,
        Client(server=address) as client,
    ):
        client.create_collection("words")
        client.upsert_many("words", GALLERY)
        yield client
        client.delete_collection("words")


@pytest.mark.parametrize("text", ["a flower", "eine Blume", "une fleur", "цветок", "一朵花", "زهرة"])
def test_words_find_their_subject_in_many_languages(learned, text):
    response = learned.search("words", text=text)
    assert (ids(response)[0], response.mode_name) == ("flower", "words")


def test_only_what_the_words_describe_reaches_the_borderline(learned):
    assert ids(learned.search("words", text="a chinese pagoda by a lake", score_threshold=0.5)) == ["temple"]
    assert ids(learned.search("words", text="a dog on a sofa", score_threshold=0.5)) == []


@pytest.mark.parametrize("text", ["Große Blüte", "ΛΟΥΛΟΥΔΙΑ ΚΗΠΟΣ", "kırmızı çiçek"])
def test_letter_case_and_spacing_change_nothing(learned, text):
    first, *others = (
        learned.search("words", text=each).results for each in (text, text.upper(), f" {text.lower()}\r\n")
    )
    assert others == [first, first]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"text": "x" * 1001}, "at most 1,000"),
        ({"text": "red " * 64}, "at most 63"),
        ({"text": " \n"}, "blank"),
        ({"text": "red", "mode": "shape"}, "no text alone"),
        ({"text": "red", "box": (0, 0, 0.5, 0.5)}, "cannot be narrowed"),
        ({"query": FLOWER, "mode": "words"}, "takes no image"),
        ({"query": FLOWER, "liked": [Query(text="red")]}, "only if the query has"),
    ],
)
def test_bad_words_are_refused_by_their_cause(learned, asked, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        learned.search("words", **asked)


@pytest.mark.parametrize("model", ["none", DINOV2.name])
def test_a_collection_whose_model_reads_no_text_says_so_and_can_be_given_one(tmp_path, model_cache, model):
    with Client(tmp_path, cache=model_cache) as client:
        client.create_collection("old", model=model)
        client.upsert_many("old", GALLERY[:3])
        with pytest.raises(FailedPreconditionError, match=f"no model that reads text.*{model}.*upgrade"):
            client.search("old", text="a flower")
        client.upgrade("old", model=DEFAULT_MODEL)
        assert ids(client.search("old", text="a flower"))[0] == "flower"


@pytest.mark.parametrize(
    ("rest", "text", "wanted", "mode"),
    [
        (
            Palette(colors=[{"color": "#1e32c8", "share": 0.1}, {"color": "white"}]),
            "a triangle",
            "blue triangle",
            "colors",
        ),
        (
            Sketch(shapes=[{"color": "#1ea032", "ellipse": {"left": 0.55, "top": 0.3, "right": 0.95, "bottom": 0.7}}]),
            "a triangle",
            "green triangle right",
            "sketch",
        ),
        (SHAPES["blue triangle left"][0], "in red", "red triangle", "similar"),
    ],
    ids=["colours", "sketch", "image"],
)
def test_words_together_with_the_rest_find_what_fits_both(learned, rest, text, wanted, mode):
    best = learned.search("words", rest, text=text).results[0]
    assert best.id.startswith(wanted)
    assert (set(best.explanation.shares), sum(best.explanation.shares.values())) == ({"text", mode}, pytest.approx(1))
    assert best.explanation.pairs
    assert ids(learned.search("words", rest, text=text, weights={"text": 0}, top_k=3)) == ids(
        learned.search("words", rest, top_k=3)
    )


@pytest.mark.parametrize("rest", [None, Palette(colors=[{"color": "red"}])], ids=["alone", "with colours"])
def test_filters_groups_pages_and_feedback_apply(learned, rest):
    def search(**options):
        return learned.search("words", rest, text="a triangle", **options)

    assert {name.split()[1] for name in ids(search(where='outline = "disc"'))} == {"disc"}
    assert sorted(name.split()[0] for name in ids(search(where='outline = "triangle"', group_by="ink"))) == sorted(INKS)
    first = search(top_k=4)
    assert ids(first) + ids(search(top_k=4, page_token=first.next_page_token)) == ids(search(top_k=8))
    judged = ids(search(liked=[Query(id="blue triangle left")], disliked=[Query(id="red triangle left")], top_k=20))
    assert judged.index("blue triangle right") < judged.index("red triangle right")


def test_words_come_by_http_and_from_the_command_line(tmp_path, model_cache, monkeypatch):
    monkeypatch.setenv("INTARSIA_MODEL", DEFAULT_MODEL)
    for label, data, text in ("flower", FLOWER, "A Flower"), ("temple", TEMPLE, "a <b>pagoda"):
        for part, name, content in ("gallery", "1.png", data), ("queries", "query.TXT", f"\ufeff{text}\r\n".encode()):
            (tmp_path / "task" / part / label).mkdir(parents=True)
            (tmp_path / "task" / part / label / name).write_bytes(content)
    with Served(tmp_path) as server:
        remote = "--server", server.address
        run("index", tmp_path / "task" / "gallery", *remote)
        by_http = httpx.post(f"{server.url}/v1/Search?collection=default&query.text=a+flower", timeout=120).json()[
            "results"
        ]
        for asked in ["--text", "a flower"], [tmp_path / "task" / "queries" / "flower" / "query.TXT"]:
            results = json.loads(run("search", *asked, "--json", *remote).stdout)["results"]
            assert [(each["id"], each["score"]) for each in results] == [
                (each["id"], each["score"]) for each in by_http
            ]
        assert "flower" in by_http[0]["id"]
        report = tmp_path / "report.html"
        result = json.loads(run("evaluate", tmp_path / "task", "--json", "--report", report, *remote).stdout)
    assert (result["map"], result["mode"], result["queries"]) == (1, "words", 2)
    assert "a &lt;b&gt;pagoda" in report.read_text()


def test_colours_beside_words_are_not_shown_to_the_image_tower(tmp_path, model_cache, monkeypatch):
    with Client(tmp_path, cache=model_cache) as client:
        client.create_collection("words", model=DEFAULT_MODEL)
        client.upsert_many("words", GALLERY[:2])
        monkeypatch.delattr(OnnxEncoder, "embed")
        orange = Palette(colors=[{"color": "#e07020"}])
        assert ids(client.search("words", orange, text="a flower")) == ["flower", "temple"]
