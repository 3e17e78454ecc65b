"""The fields that a collection remembers."""

import io
from datetime import UTC, datetime

import pytest
from figures import DISC_AND_BAR, write_folder
from processes import run

from intarsia import Upload
from intarsia.errors import FailedPreconditionError, InvalidArgumentError, UnavailableError
from intarsia.indexer.service import Indexer
from intarsia.metadata import to_plain


def values(client, name, field):
    return [to_plain(image.metadata).get(field) for image in client.list_images(name)]


def test_later_values_are_read_by_the_first(client, name):
    first = {"price": 5, "sku": "007", "sale": True, "sizes": [38], "added": datetime(2031, 1, 2), "later": None}
    client.upsert(name, "a", DISC_AND_BAR, first)
    client.upsert(
        name, "b", DISC_AND_BAR, {"price": "7,5", "sku": 8, "sale": 0, "sizes": "39|40", "added": "2031-02-03"}
    )
    read = {"price": 7.5, "sku": "8", "sale": False, "sizes": [39, 40], "added": datetime(2031, 2, 3, tzinfo=UTC)}
    assert repr(to_plain(client.get_image(name, "b").metadata)) == repr(dict(sorted(read.items())))
    types = {
        "added": "date",
        "later": "",
        "price": "number",
        "sale": "boolean",
        "sizes": "list of number",
        "sku": "text",
    }
    assert client.list_fields(name) == types
    with pytest.raises(InvalidArgumentError, match="'price' has the type number, and 'free' is not a number"):
        client.upsert(name, "a", DISC_AND_BAR, {"price": "free", "stray": 1})
    assert (values(client, name, "price"), client.list_fields(name)) == ([5, 7.5], types)


def test_a_type_changes_only_on_purpose_and_only_if_every_value_can(client, name):
    client.upsert_many(name, [Upload(price, DISC_AND_BAR, {"price": price}) for price in ("12", "5", "free")])
    with pytest.raises(FailedPreconditionError, match="retype"):
        client.declare_fields(name, {"price": "number"})
    with pytest.raises(FailedPreconditionError, match="image 'free'"):
        client.declare_fields(name, {"price": "number"}, retype=True)
    assert (values(client, name, "price"), client.list_fields(name)) == (["12", "5", "free"], {"price": "text"})
    client.update_metadata(name, {"free": {"price": None}})
    assert client.declare_fields(name, {"price": "number"}, retype=True) == {"price": "number"}
    assert client.count_images(name, "price < 10") == 1
    for wrong in {"price": "nmuber"}, {"id": "text"}:
        with pytest.raises(InvalidArgumentError):
            client.declare_fields(name, wrong, retype=True)


def test_a_retyping_that_is_cut_short_is_finished_by_declaring_again(embedded, monkeypatch):
    def unreachable(*_):
        raise UnavailableError("gone")

    name = embedded.create_collection("retyped").name
    embedded.upsert(name, "a", DISC_AND_BAR, {"price": "5"})
    with monkeypatch.context() as broken, pytest.raises(UnavailableError):
        broken.setattr(Indexer, "write", unreachable)
        embedded.declare_fields(name, {"price": "number"}, retype=True)
    embedded.declare_fields(name, {"price": "number"})
    assert values(embedded, name, "price") == [5]


def test_a_misspelt_field_names_the_nearest(client, name):
    assert client.count_images(name, "anything = 1") == 0
    assert not client.search(name, DISC_AND_BAR, group_by="anything").results
    client.declare_fields(name, {"discount": "number"})
    client.upsert(name, "a", DISC_AND_BAR, {"brand": "Ace", "price": 5})
    assert (client.count_images(name, "discount > 1"), client.count_images(name, "discount != 1")) == (0, 1)
    for attempt in (
        lambda: client.count_images(name, 'brnad != "Ace"'),
        lambda: list(client.list_images(name, "price > 1 or not brnad exists")),
        lambda: client.delete_images(name, where='brnad = "Ace"'),
        lambda: client.search(name, DISC_AND_BAR, where='brnad = "Ace"'),
        lambda: client.search(name, DISC_AND_BAR, group_by="brnad"),
    ):
        with pytest.raises(InvalidArgumentError, match="no field 'brnad'; did you mean 'brand'"):
            attempt()


def test_fields_go_with_an_export_and_a_reindex(client, name):
    types = client.declare_fields(name, {"added": "date:%d/%m/%Y", "tags": "list:;"})
    client.upsert(name, "a", DISC_AND_BAR, {"added": "01/02/2031", "tags": "x;y"})
    client.export_collection(name, file := io.BytesIO())
    client.import_collection(io.BytesIO(file.getvalue()), "imported")
    client.reindex(name, "copied")
    for copy in "imported", "copied":
        assert (client.list_fields(copy), values(client, copy, "tags")) == (types, [["x", "y"]])
        client.delete_collection(copy)


def test_a_sync_without_its_types_reads_as_the_first_did(tmp_path):
    write_folder(tmp_path, 2)
    manifest = tmp_path / "shop.csv"
    manifest.write_text('id,path,price,stock\na,000.png,"1,234",3\nb,001.png,70,20\n')
    run("index", "--manifest", manifest, "--type", "price=number:,")
    assert "2 unchanged" in run("index", "--manifest", manifest).stdout
    assert run("list", "--where", "price < 50").stdout == "a\n"
    assert "--retype" in run("fields", "stock=number", code=1).stderr
    assert run("fields", "stock=number", "--retype").stdout == "price: number:,\nstock: number\n"
    manifest.write_text("id,path,price\na,000.png,1\nb,001.png,dear\n")
    assert "row 3: column 'price'" in run("index", "--manifest", manifest, code=1).stderr
