"""Everyday mistakes lose nothing."""

import pytest
from figures import DISC_AND_BAR, random_file, write_folder
from own_models import write_model
from processes import run

from intarsia import Client, Upload
from intarsia.common.boxes import WHOLE, from_message
from intarsia.common.files import content_hash
from intarsia.errors import FailedPreconditionError, InvalidArgumentError, NotFoundError
from intarsia.metadata import to_plain
from intarsia.v1.intarsia_pb2 import Query, UpsertResult


def write_manifest(file, count):
    file.write_text("id,path\n" + "".join(f"{n},{n:03}.png\n" for n in range(count)))
    return file


def test_resuming_a_reindex_keeps_what_was_written_to_the_target(client, name):
    client.upsert_many(name, [Upload(str(n), random_file(n), {"n": n}) for n in range(7)])
    client.reindex(name, "resumed")
    client.upsert("resumed", "own", DISC_AND_BAR)
    client.upsert("resumed", "0", DISC_AND_BAR)
    client.update_metadata("resumed", {"1": {"n": -1}, "2": {"n": -2}})
    client.delete_images("resumed", "2", "3")
    client.upsert("resumed", "4", random_file(4))
    client.delete_images(name, "4", "5")
    client.update_metadata(name, {"6": {"n": 60}})
    *_, last = client.reindex(name, "resumed")
    found = {image.id: to_plain(image.metadata).get("n") for image in client.list_images("resumed")}
    assert (found, last.kept) == ({"0": 0, "1": -1, "4": 4, "6": 60, "own": None}, 6)
    assert client.get_image("resumed", "0").content_hash == content_hash(DISC_AND_BAR)
    client.delete_collection("resumed")


def test_features_from_previews_are_counted_and_the_originals_replace_them(tmp_path):
    paths = write_folder(tmp_path / "images", 3)
    write_model(tmp_path, 64)
    with Client() as client:
        client.create_collection("direct", model=str(tmp_path))
        client.create_collection("old", preview_size=16)
        for name in "direct", "old":
            client.index(name, *paths)
        assert "3 images have features made from previews" in run("reindex", "old", "new", "--model", tmp_path).stderr
        assert "new: 3 images (3 from previews)" in run("collections").stdout
        assert [result.outcome for result in client.index("new", *paths)] == [UpsertResult.UPDATED] * 3
        client.reindex("old", "new", model=str(tmp_path))
        assert client.get_collection("new").from_preview_count == 0
        assert list(client.list_images("new")) == list(client.list_images("old"))
        assert client.search("new", Query(id=str(paths[0]))).results == client.search("direct", paths[0]).results
        assert [result.outcome for result in client.index("new", *paths)] == [UpsertResult.UNCHANGED] * 3


def test_a_box_stays_until_it_is_cleared(client, name):
    def box():
        return from_message(client.get_image(name, "a").box)

    half = 0, 0, 0.5, 1
    client.upsert_many(name, [Upload("a", random_file(0), box=half), Upload("a", DISC_AND_BAR)])
    assert (box(), client.get_image(name, "a").content_hash) == (half, content_hash(DISC_AND_BAR))
    assert client.upsert(name, "a", DISC_AND_BAR).outcome == UpsertResult.UNCHANGED
    assert next(client.upsert_many(name, [Upload("a", DISC_AND_BAR)])).outcome == UpsertResult.UNCHANGED
    assert client.search(name, DISC_AND_BAR, box=half).results[0].score > 0.99
    client.upsert(name, "a", DISC_AND_BAR, box=WHOLE)
    assert not client.get_image(name, "a").HasField("box")


def test_indexing_a_folder_keeps_a_manifests_boxes(tmp_path):
    write_folder(tmp_path / "images", 2)
    (tmp_path / "m.csv").write_text('path,box\nimages/000.png,"0,0,.5,1"\nimages/001.png,"0,0,.5,1"\n')
    run("index", "--manifest", tmp_path / "m.csv")
    assert "2 unchanged" in run("index", tmp_path / "images").stdout
    (tmp_path / "m.csv").write_text("path,box\nimages/000.png,\n")
    assert "1 updated" in run("index", "--manifest", tmp_path / "m.csv").stdout
    assert "1 updated, 1 unchanged" in run("index", tmp_path / "images", "--clear-boxes").stdout


def test_a_moved_or_shortened_manifest_removes_nothing_unless_forced(tmp_path):
    write_folder(tmp_path, 6)
    run("index", "--manifest", write_manifest(tmp_path / "m.csv", 6))
    (tmp_path / "moved").mkdir()
    moved = write_manifest(tmp_path / "moved" / "m.csv", 5)
    assert "nothing was removed" in run("index", "--manifest", moved, "--prune", "--force", code=1).stderr
    refusal = run("index", "--manifest", write_manifest(tmp_path / "m.csv", 2), "--prune", code=1).stderr
    assert "4 of the 6" in refusal and "--force" in refusal
    assert run("count").stdout == "6\n"
    assert "4 removed" in run("index", "--manifest", tmp_path / "m.csv", "--prune", "--force").stdout


@pytest.mark.parametrize("outage", ["mount point", "mount point within", "link"])
def test_a_source_that_is_offline_is_not_pruned(tmp_path, outage):
    walked = [tmp_path / "photos"]
    write_folder(tmp_path / "photos", 20)
    share = tmp_path / ("photos/share" if outage == "mount point within" else "share")
    write_folder(share / "2031", 5)
    if outage == "link":
        (tmp_path / "photos" / "linked").symlink_to(share)
    elif outage == "mount point":
        walked.append(share)
    with Client() as client:
        client.create_collection("default")
        client.index("default", *walked)
        share.rename(tmp_path / "away")
        if outage != "link":
            share.mkdir()
        assert "5 images all the same, add --force" in run("index", *walked, "--prune", code=1).stderr
        assert client.count_images("default") == 25


def test_an_export_replaces_only_an_export_and_only_when_whole(client, name, tmp_path):
    (photo := tmp_path / "photo.jpg").write_bytes(DISC_AND_BAR)
    with pytest.raises(FailedPreconditionError, match="not an export"):
        client.export_collection(name, photo)
    client.export_collection(name, backup := tmp_path / "backup")
    backup.chmod(0o600)
    earlier = backup.read_bytes()
    with pytest.raises(NotFoundError):
        client.export_collection("unknown", backup)
    assert (photo.read_bytes(), backup.read_bytes()) == (DISC_AND_BAR, earlier)
    client.upsert(name, "a", photo)
    client.export_collection(name, backup)
    assert (backup.stat().st_size > len(earlier), backup.stat().st_mode & 0o777) == (True, 0o600)
    assert sorted(tmp_path.iterdir()) == [backup, photo]


def test_no_command_writes_over_a_photo(tmp_path):
    photo, _ = write_folder(tmp_path / "gallery" / "a", 2)
    run("index", photo)
    for command in ["export"], ["inspect", photo, "--picture"], ["evaluate", tmp_path, "--report"]:
        assert "exists and is not" in run(*command, photo, code=1).stderr
        for _ in range(2):
            run(*command, tmp_path / command[0])
    assert photo.read_bytes() == random_file(0)


def test_work_is_done_whether_or_not_its_results_are_read(client, name):
    client.upsert_many(name, [Upload("a", DISC_AND_BAR)])
    client.reindex(name, "unread")
    assert client.count_images("unread") == 1
    client.delete_collection("unread")


def test_an_unknown_option_suggests_the_right_one(client, name):
    for wrong, right in ("filter", "where"), ("topk", "top_k"), ("threshold", "score_threshold"):
        with pytest.raises(InvalidArgumentError, match=f"did you mean '{right}'"):
            client.search(name, DISC_AND_BAR, **{wrong: "price > 99"})
