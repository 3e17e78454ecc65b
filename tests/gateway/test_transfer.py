"""Export, import, aliases and reindexing."""

import io

import pytest
from figures import DISC_AND_BAR, random_file
from processes import eventually, run

from intarsia import Upload
from intarsia.errors import AlreadyExistsError, FailedPreconditionError, InvalidArgumentError

UPLOADS = [Upload(f"{seed}é", random_file(seed), {"n": seed, "tags": ["a"]}) for seed in range(40)]
UPLOADS.append(Upload("boxed", DISC_AND_BAR, box=(0, 0, 0.5, 1)))


def exported(client, name):
    file = io.BytesIO()
    client.export_collection(name, file)
    return file.getvalue()


def contents(client, name):
    images = list(client.list_images(name))
    searches = [client.search(name, DISC_AND_BAR, mode=mode) for mode in ("similar", "feature-elements")]
    return images, [client.get_preview(name, image.id) for image in images], [found.results for found in searches]


def test_a_collection_goes_whole_from_sqlite_to_redis_and_back(embedded, remote, monkeypatch):
    monkeypatch.setattr("intarsia.gateway.collections.transfer._BATCH", 16)
    embedded.create_collection("traveller", partitions=3, preview_size=64)
    list(embedded.upsert_many("traveller", UPLOADS))
    eventually(lambda: not embedded.get_collection("traveller").training)
    there = remote.import_collection(io.BytesIO(exported(embedded, "traveller")))
    assert (there.name, there.image_count, there.partitions, there.preview_size) == ("traveller", 41, 3, 64)
    embedded.import_collection(io.BytesIO(exported(remote, "traveller")), "returned")
    assert contents(embedded, "traveller") == contents(remote, "traveller") == contents(embedded, "returned")
    with pytest.raises(AlreadyExistsError):
        remote.import_collection(io.BytesIO(exported(embedded, "traveller")))


def test_a_damaged_file_imports_nothing(client, name):
    list(client.upsert_many(name, UPLOADS[:3]))
    data, before = exported(client, name), client.list_collections()
    flipped = data[:-100] + bytes([data[-100] ^ 1]) + data[-99:]
    for damaged, cause in (data[:-3], "cut short"), (flipped, "checksum"), (DISC_AND_BAR, "not an"), (b"", "cut short"):
        with pytest.raises(InvalidArgumentError, match=cause):
            client.import_collection(io.BytesIO(damaged), "copy")
    assert client.list_collections() == before


def test_export_and_import_commands(tmp_path):
    (tmp_path / "a.png").write_bytes(DISC_AND_BAR)
    run("index", tmp_path / "a.png")
    run("export", tmp_path / "backup")
    run("export", tmp_path / "backup", "--collection", "unknown", code=1)
    assert run("import", tmp_path / "backup", "--data", tmp_path / "other").stdout == "default: 1 imported\n"


def test_an_alias_switches_and_guards_its_collection(client, name):
    client.create_collection("second")
    client.upsert("second", "in second", DISC_AND_BAR)
    assert client.set_alias("live", name) is None
    client.upsert("live", "in first", DISC_AND_BAR)
    assert client.set_alias("live", "second") == name
    assert client.search("live", DISC_AND_BAR).results[0].id == "in second"
    assert client.get_collection("live").aliases == ["live"]
    for doomed in "live", "second":
        with pytest.raises(FailedPreconditionError, match="alias"):
            client.delete_collection(doomed)
    with pytest.raises(AlreadyExistsError):
        client.create_collection("live")
    with pytest.raises(AlreadyExistsError):
        client.set_alias("second", name)
    client.set_alias("live", name)
    assert client.search("live", DISC_AND_BAR).results[0].id == "in first"
    client.set_alias("live", None)
    client.delete_collection("second")


def test_reindexing_resumes_follows_writes_and_switches_the_alias(embedded, monkeypatch):
    monkeypatch.setattr("intarsia.gateway.collections.reindexing._BATCH", 2)
    embedded.create_collection("old")
    list(embedded.upsert_many("old", UPLOADS))
    with pytest.raises(ZeroDivisionError):
        embedded.reindex("old", "new", progress=lambda _: 1 / 0)

    def write(_):
        embedded.delete_images("old", "0é")
        embedded.update_metadata("old", {"1é": {"tags": None}})
        embedded.upsert("old", "late", DISC_AND_BAR)

    assert 0 < next(embedded.reindex("old", "new", alias="current", progress=write)).total < len(UPLOADS)
    assert list(embedded.list_images("current")) == list(embedded.list_images("old"))
    for target in "new", "old":
        with pytest.raises(FailedPreconditionError, match="not an unused copy"):
            list(embedded.reindex("old", target))
