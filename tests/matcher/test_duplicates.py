import itertools

import cv2
import numpy as np
import pytest
from drawings import (
    BLUE,
    CLEAR,
    GREEN,
    GREY,
    RED,
    WHITE,
    YELLOW,
    as_jpeg,
    clutter,
    degenerate_pictures,
    drawing,
    rows_of,
)
from own_models import write_model

from intarsia.client.uploads import Upload
from intarsia.errors import NotFoundError
from intarsia.matcher.duplicates import fingerprints
from intarsia.matcher.duplicates import grouping as duplicates
from intarsia.records.vectors import quantised

SHAPES = [("disc", RED, 35, 40, 16), ("square", BLUE, 90, 45, 14), ("triangle", GREEN, 60, 92, 18)]
FIGURE = drawing(WHITE, *SHAPES)
ICON = drawing(CLEAR, ("ell", RED, 64, 64, 45))


def png(picture):
    return cv2.imencode(".png", cv2.cvtColor(np.ascontiguousarray(picture), cv2.COLOR_RGBA2BGRA))[1].tobytes()


def store(client, name, pictures):
    results = client.upsert_many(name, [Upload(image_id, png(picture)) for image_id, picture in pictures.items()])
    assert not any(result.HasField("error") for result in results)


def copies_of(title, picture):
    marked = cv2.putText(picture.copy(), "mark", (96, 122), cv2.FONT_HERSHEY_SIMPLEX, 0.35, GREY, 1, cv2.LINE_AA)
    edits = {
        "source": picture,
        "smaller": cv2.resize(picture, (80, 80), interpolation=cv2.INTER_AREA),
        "larger": cv2.resize(picture, (300, 300)),
        "darker": cv2.multiply(picture, (0.88, 0.88, 0.88, 1)),
        "brighter": cv2.multiply(picture, (1.12, 1.12, 1.12, 1)),
        "cropped": picture[4:-1, 2:-5],
    }
    if picture[..., 3].all():
        edits |= {"jpeg": as_jpeg(picture), "marked": cv2.addWeighted(picture, 0.5, marked, 0.5, 0)}
    return {f"{title} {edit}": copy for edit, copy in edits.items()}


def test_copies_group_and_look_alikes_do_not(client, name):
    families = [copies_of("figure", FIGURE), copies_of("icon", ICON), copies_of("photo", clutter(1))]
    look_alikes = {
        "another colour": drawing(CLEAR, ("ell", BLUE, 64, 64, 45)),
        "a near colour": drawing(CLEAR, ("ell", (230, 110, 30, 255), 64, 64, 45)),
        "pale pink": drawing(CLEAR, ("ell", (255, 225, 230, 255), 64, 64, 45)),
        "pale blue": drawing(CLEAR, ("ell", (220, 235, 255, 255), 64, 64, 45)),
        "repainted": drawing(WHITE, ("disc", YELLOW, 35, 40, 16), *SHAPES[1:]),
        "reshaped": drawing(WHITE, ("square", RED, 35, 40, 14), *SHAPES[1:]),
        "moved": drawing(WHITE, ("disc", RED, 35, 30, 16), *SHAPES[1:]),
        "removed": drawing(WHITE, *SHAPES[1:]),
        "added in a corner": drawing(FIGURE, ("disc", BLUE, 116, 116, 7)),
        "pasted on": drawing(clutter(1), ("disc", YELLOW, 64, 64, 12)),
        "another photo": clutter(2),
    }
    for pictures in [look_alikes, *families]:
        store(client, name, pictures)
    assert client.find_duplicates(name) == [sorted(family) for family in families]


def test_collections_without_duplicates(client, name):
    assert client.find_duplicates(name) == []
    store(client, name, {"only": FIGURE})
    assert client.find_duplicates(name) == []


def test_blank_and_thin_pictures_group_only_with_their_own_copies(client, name):
    pictures = degenerate_pictures()
    for side in "ab":
        store(client, name, {f"{number}{side}": picture for number, picture in enumerate(pictures)})
    assert client.find_duplicates(name) == [[f"{number}a", f"{number}b"] for number in range(len(pictures))]


def test_an_alias_is_followed_and_an_unknown_name_refused(client, name):
    store(client, name, {"a": FIGURE, "b": as_jpeg(FIGURE)})
    client.set_alias(f"to-{name}", name)
    assert client.find_duplicates(f"to-{name}") == [["a", "b"]]
    client.set_alias(f"to-{name}", None)
    with pytest.raises(NotFoundError, match=f"to-{name}"):
        client.find_duplicates(f"to-{name}")


def test_a_model_changes_nothing(embedded, tmp_path):
    pictures = copies_of("icon", ICON)
    embedded.create_collection("duplicates-with-model", model=write_model(tmp_path))
    store(embedded, "duplicates-with-model", pictures | {"blue": drawing(CLEAR, ("ell", BLUE, 64, 64, 45))})
    assert embedded.find_duplicates("duplicates-with-model") == [sorted(pictures)]
    embedded.delete_collection("duplicates-with-model")


@pytest.mark.parametrize("fetches_before", [0, 1], ids=["once listed", "once fingerprinted"])
@pytest.mark.parametrize(("deleted", "expected"), [("b", [["a", "c"]]), ("abc", [])])
def test_images_deleted_meanwhile_are_left_out(client, name, monkeypatch, fetches_before, deleted, expected):
    store(client, name, {"a": FIGURE, "b": as_jpeg(FIGURE), "c": FIGURE[2:, 2:]})
    fetch, fetches = duplicates._Grouping._fetch, itertools.count()

    def fetch_after_deleting(grouping, numbers):
        if next(fetches) == fetches_before:
            client.delete_images(name, *deleted)
        return fetch(grouping, numbers)

    monkeypatch.setattr(duplicates._Grouping, "_fetch", fetch_after_deleting)
    assert client.find_duplicates(name) == expected


def test_crowds_of_copies_form_one_group_at_a_linear_cost(client, name, monkeypatch):
    """Each crowd is larger than a list of neighbours, so no image has one of another crowd among its nearest."""
    chance, photo = np.random.default_rng(0), clutter(3)
    pictures = {
        f"{crowd} {number:02}": cv2.add(crop, chance.integers(2, size=crop.shape, dtype=np.uint8))
        for crowd, crop in enumerate([photo, photo[6:, 6:], photo[:-6, :-6]])
        for number in range(2 * fingerprints.NEIGHBOURS)
    }
    pictures |= {f"same {number:02}": photo for number in range(30)}
    store(client, name, pictures)
    compare, compared = duplicates.are_copies, []
    monkeypatch.setattr(duplicates, "are_copies", lambda *pair: compared.append(pair) or compare(*pair))
    assert client.find_duplicates(name) == [sorted(pictures)]
    assert len(compared) < len(pictures)


def test_the_inverted_file_finds_the_copies_among_many_fingerprints():
    chance, count = np.random.default_rng(0), 3000
    sources = chance.normal(size=(count, fingerprints.fingerprints(rows_of(FIGURE)).shape[1]))
    prints = quantised(np.vstack([sources, sources + chance.normal(0, 0.2, sources.shape)]))
    pairs, is_crowded = fingerprints.near_pairs(prints, np.ones(len(prints), bool))
    assert (pairs[:, 1] == pairs[:, 0] + count).all()
    assert len(np.unique(pairs, axis=0)) >= 0.99 * count
    assert not is_crowded.any()
