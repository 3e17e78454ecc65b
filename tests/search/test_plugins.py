"""Sections, a view and a mode from outside the package, added to a collection that is already filled."""

import pytest
from figures import encode, figure, random_file
from processes import eventually, run
from searches import MODES, ids
from stacks import four_services

from intarsia import Client, Upload
from intarsia.errors import FailedPreconditionError, InvalidArgumentError
from intarsia.search.registry import BUILT_IN
from intarsia.v1.intarsia_pb2 import Palette, Query

PLUGINS = ["brightness_plugin:PLUGIN"]


def banded(rows):
    return encode(figure(("rectangle", "black", (0, 0, 600, rows - 1)), size=(600, 600), background="#468"))


def test_a_plugin_is_added_to_a_filled_collection_and_searched_through_grpc(own_redis, tmp_path):
    (tmp_path / "band.png").write_bytes(banded(101))
    with Client(redis=own_redis.url) as client:
        client.create_collection("old")
        client.upsert_many("old", [Upload(str(n), random_file(n)) for n in range(520)])
        client.upsert("old", "band", tmp_path / "band.png")
    with Client(redis=own_redis.url) as client:
        before = {mode: client.search("old", Query(id="3"), mode=mode).results for mode in MODES}

    with four_services(redis=own_redis.url, plugins=PLUGINS) as address, Client(server=address) as client:
        assert [mode.name for mode in client.list_modes()] == [*(mode.name for mode in BUILT_IN.modes), "as-bright"]
        assert {mode: client.search("old", Query(id="3"), mode=mode).results for mode in MODES} == before
        client.upsert("old", "written before", random_file(600))
        with pytest.raises(FailedPreconditionError, match="intarsia upgrade -c old"):
            client.search("old", banded(101), mode="as-bright")

        assert (
            "521 images have features made from previews"
            in run("upgrade", tmp_path / "band.png", "-c", "old", "--server", address).stderr
        )
        client.upsert("old", "written after", banded(100))
        eventually(lambda: not client.get_collection("old").training)
        found = client.search("old", banded(101), mode="as-bright")
        assert (ids(found)[:2], found.exhaustive) == (["band", "written after"], False)
        assert found.results[0].score == 1 > found.results[1].score  # One row in 600 tells them apart.
        assert ids(client.search("old", Query(id="7"), mode="as-bright"))[0] == "7"
        with pytest.raises(InvalidArgumentError, match="takes no palette"):
            client.search("old", Palette(colors=[{"color": "#000"}]), mode="as-bright")

    with Client(redis=own_redis.url) as client:  # Without the plugin, it is still searched.
        assert ids(client.search("old", Query(id="3")))[0] == "3"
        with pytest.raises(FailedPreconditionError, match="INTARSIA_PLUGINS"):
            client.upsert("old", "more", random_file(601))


@pytest.mark.parametrize(("name", "cause"), [("nowhere:PLUGIN", "cannot load"), ("os:sep", "not a Registry")])
def test_a_plugin_that_cannot_be_loaded_is_named(name, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        Client(plugins=[name])
