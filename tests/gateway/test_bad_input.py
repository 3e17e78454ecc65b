"""Awkward text, bad numbers, malformed records and input past the limits."""

import io
import math
import re
import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
import zstandard
from figures import BAR_AND_DISC, DISC_AND_BAR
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from searches import MODES

from intarsia import Client
from intarsia.common.files import EXPORT_MAGIC
from intarsia.common.settings import MIB
from intarsia.errors import InvalidArgumentError, NotFoundError
from intarsia.gateway.collections.transfer import _frames_in
from intarsia.metadata import BUILT_IN_FIELDS, to_plain
from intarsia.records.packing import unpack
from intarsia.search.registry import BUILT_IN
from intarsia.v1.intarsia_pb2 import Condition, Filter, Query, Sketch, Weights
from intarsia.v1.records_pb2 import Records

SECTIONS = {section.name: section for section in BUILT_IN.sections}
PIECES = [*"{}:*=?%_'\"\\\0\n ", "\r\n", "intarsia:{registers}:collections", "</b><i>", "'; --", "../", "é", "e\u0301"]
texts = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), min_size=1, max_size=6).map("".join)
section_names = st.sampled_from(sorted(SECTIONS))
KEY = re.compile(rb"intarsia:\{(registers|[0-9a-f]+:\d+)\}:(section:)?[a-z-]+")


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def neighboured(request):
    """A client whose store has the collection "neighbour"."""
    client = request.getfixturevalue("embedded" if request.param == "sqlite" else "remote")
    client.create_collection("neighbour")
    client.upsert("neighbour", "own", BAR_AND_DISC)
    yield client
    client.delete_collection("neighbour")


@settings(max_examples=25, phases=[Phase.explicit, Phase.generate])  # A failure leaves names taken: no shrinking.
@given(name=texts, image_id=texts, field=texts.filter(lambda text: text not in BUILT_IN_FIELDS), value=texts)
@example(name="neighbour\0", image_id="own", field="*", value="=")
def test_any_text_stays_text_and_in_its_own_collection(neighboured, shared_redis, name, image_id, field, value):
    client, alias = neighboured, f"{name}}}"
    neighbours = list(client.list_images("neighbour"))
    client.create_collection(name)
    client.set_alias(alias, name)
    client.upsert(alias, image_id, DISC_AND_BAR, {field: value})
    client.upsert(name, f"{image_id}\0", DISC_AND_BAR, {field: f"{value}\0"})
    equal = Filter(condition=Condition(field=field, operator="EQUALS", values=[{"text": value}]))
    for where in equal, "id = '{}'".format(re.sub(r"[\\']", r"\\\g<0>", image_id)):
        (result,) = client.search(name, Query(id=image_id), mode="object-pairs", where=where).results
        assert (result.id, to_plain(result.metadata)) == (image_id, {field: value})
    assert all(map(KEY.fullmatch, shared_redis.client.keys("intarsia:{*:*}*")))
    assert client.delete_images(name, image_id) == 1
    assert [image.id for image in client.list_images(alias)] == [f"{image_id}\0"]
    client.set_alias(alias, None)
    client.delete_collection(name)
    with pytest.raises(NotFoundError, match=re.escape(repr(name))):
        client.get_collection(name)
    assert list(client.list_images("neighbour")) == neighbours


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with Client(tmp_path_factory.mktemp("bad-input")) as client:
        client.create_collection("two")
        client.upsert("two", "a", DISC_AND_BAR)
        client.upsert("two", "b", BAR_AND_DISC)
        client.search("two", Query(id="a"), mode="feature-elements")  # So that exports have codebooks.
        yield client


def assert_sound(response):
    assert [0 <= result.score <= 1 for result in response.results] == [True, True]


weight_names = st.sampled_from([field.name for field in Weights.DESCRIPTOR.fields])
bad_weights = st.just(math.nan) | st.just(math.inf) | st.floats(max_value=0, exclude_max=True, width=32)
good_weights = st.dictionaries(weight_names, st.floats(min_value=0, allow_infinity=False, width=32))


@given(st.sampled_from(MODES), good_weights, weight_names, bad_weights)
def test_one_bad_weight_is_refused_by_name(local, mode, weights, name, bad):
    with pytest.raises(InvalidArgumentError, match=f"the {name} weight"):
        local.search("two", Query(id="a"), mode=mode, weights=weights | {name: bad})


@settings(max_examples=150)
@given(st.sampled_from(MODES), good_weights)
def test_weights_of_any_size_give_scores_from_0_to_1(local, mode, weights):
    try:
        assert_sound(local.search("two", Query(id="a"), mode=mode, weights=weights))
    except InvalidArgumentError as error:
        assert (error.reason, 0 in weights.values()) == ("BAD_WEIGHT", True)


def upsert_bytes(client, size):
    client.upsert("limited", "a", DISC_AND_BAR.ljust(size, b"\0"))


def upsert_metadata(client, size):
    client.upsert("limited", "a", DISC_AND_BAR, {"essay": "x" * size})


def search_shapes(client, count):
    shape = {"ellipse": {"left": 0.2, "top": 0.2, "right": 0.6, "bottom": 0.6}, "color": "red"}
    client.search("limited", Sketch(shapes=[shape] * count))


def count_nested(client, depth):
    client.count_images("limited", "not " * (depth - 1) + "n = 1")


@pytest.mark.parametrize(
    ("setting", "call", "within", "past", "cause"),
    [
        ({"max_image_mib": 1}, upsert_bytes, MIB, MIB + 1, "the limit is 1 MiB"),
        ({"max_metadata_kib": 1}, upsert_metadata, 1000, 1025, "the limit is 1,024"),
        ({"max_sketch_shapes": 3}, search_shapes, 3, 4, "shapes in the sketch is 4"),
        ({"max_filter_depth": 3}, count_nested, 3, 4, "nested too deeply"),
        ({}, count_nested, 32, 5000, "nested too deeply"),
    ],
)
def test_each_limit_follows_its_setting(tmp_path, setting, call, within, past, cause):
    with Client(tmp_path, **setting) as client:
        client.create_collection("limited")
        call(client, within)
        with pytest.raises(InvalidArgumentError, match=cause):
            call(client, past)


@given(section_names, st.integers(0, 2**32 - 1), st.binary(max_size=300), st.booleans())
@example("regions", 2**32 - 1, b"", True)
@example("texture", 0, b"not a frame", False)
def test_arbitrary_bytes_unpack_to_the_stated_count_or_are_refused(name, count, data, is_framed):
    records = Records(count=count, sections={name: zstandard.compress(data) if is_framed else data})
    with suppress(InvalidArgumentError):
        (rows,) = unpack(records, [SECTIONS[name]]).values()
        assert (len(rows), rows.tobytes()) == (count, data)


def imported(client, spoil, outdated=()):
    """Imports "two" as "spoilt", with its images changed by `spoil` and the checksums right."""
    file = io.BytesIO()
    client.export_collection("two", file)
    frames = _frames_in(iter([file.getvalue()]))
    header, images, count = next(frames), next(frames), next(frames)
    spoil(*images.images.writes)
    for name in outdated:
        header.header.collection.feature_versions[name] -= 1
    bodies = [frame.SerializeToString() for frame in (header, images, count)]
    data = EXPORT_MAGIC + b"".join(struct.pack("<II", len(body), zlib.crc32(body)) + body for body in bodies)
    return client.import_collection(io.BytesIO(data), "spoilt")


def move_a_row(one, other):
    one.record.sections["pairs"] += other.record.sections["pairs"]
    other.record.sections["pairs"] = b""


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (move_a_row, "'pairs' records are malformed"),
        (lambda one, _: one.record.sections.pop("regions"), "other sections"),
        (lambda one, _: setattr(one.record, "count", 2), "other sections"),
        (lambda one, _: one.ClearField("record"), "other sections"),
        (lambda one, _: one.image.ClearField("id"), "length of the id"),
        (lambda one, _: setattr(one.image.box, "right", math.nan), "the box"),
        (lambda one, _: setattr(one.image.metadata["n"], "number", math.nan), "finite"),
        (lambda one, _: setattr(one.image.picture_time, "seconds", 2**60), "time is out of range"),
        (lambda one, other: setattr(one.image, "id", other.image.id), "1 of its 2"),
    ],
)
def test_an_export_with_a_malformed_image_imports_nothing(local, spoil, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        imported(local, spoil)
    assert [collection.name for collection in local.list_collections()] == ["two"]


def test_an_outdated_section_does_not_let_the_others_in_unchecked(local):
    with pytest.raises(InvalidArgumentError, match="'pairs' records are malformed"):
        imported(local, move_a_row, outdated=["texture"])


@settings(max_examples=100)
@given(section_names, st.data())
def test_a_record_with_any_values_is_refused_or_ranked_soundly(local, name, data):
    field = data.draw(st.sampled_from(SECTIONS[name].dtype.names))
    values = data.draw(st.lists(st.sampled_from([0, 1, 127, 128, 255]) | st.integers(0, 255), min_size=1, max_size=4))

    def spoil(one, _):
        rows = unpack(one.record, [SECTIONS[name]])[SECTIONS[name]].copy()
        rows[field] = np.resize(values, rows[field].shape).astype(rows[field].dtype)
        one.record.sections[name] = zstandard.compress(rows.tobytes())

    try:
        imported(local, spoil)
    except InvalidArgumentError as error:
        assert error.reason == "MALFORMED_RECORD"
        return
    try:
        for mode in MODES:
            for image_id in "ab":
                try:
                    assert_sound(local.search("spoilt", Query(id=image_id), mode=mode))
                except InvalidArgumentError as error:  # Such as a fully transparent one.
                    assert (image_id, error.reason) == ("a", "BAD_QUERY")
    finally:
        local.delete_collection("spoilt")
