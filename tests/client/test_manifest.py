import json
from datetime import datetime

import pytest
from figures import write_folder
from processes import run

from intarsia.client.manifest import read_manifest
from intarsia.common.field_types import cell_reader
from intarsia.errors import InvalidArgumentError

CLEAN = 'id,path,code,price,note\n007,a.png,03.01,12.5,"x, y; z"\n8,b.png,,3,é\n'


def read(tmp_path, text, encoding="utf-8", **types):
    (tmp_path / "manifest").write_bytes(text.encode(encoding))
    uploads = read_manifest(tmp_path / "manifest", {"price": "number"} | types).uploads
    return [(upload.id, upload.source.relative_to(tmp_path).name, upload.metadata) for upload in uploads]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n,,,,\n" + CLEAN.replace("\n", "\n\n") + ",,,,\n",
        "Our catalogue\nExported,today\n\n" + CLEAN.replace("12.5", "1.250E+01"),
        'sep=;\n"ID";"Path"; Code ;PRICE;Note;\n007;a.png;03.01;12,5;"x, y; z";\n;;;;;\n8;b.png;;3;é;',
        "id\tpath\tcode\tprice\tnote\n007\ta.png\t03.01\t12.5\tx, y; z\n8\tb.png\t\t3\té\n",
        '{"id": "007", "path": "a.png", "code": "03.01", "price": "12.5", "note": "x, y; z"}\n\n'
        '{"id": 8, "path": "b.png", "code": null, "price": 3, "note": "é"}',
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, text):
    assert read(tmp_path, text) == [
        ("007", "a.png", {"code": "03.01", "price": 12.5, "note": "x, y; z"}),
        ("8", "b.png", {"code": None, "price": 3, "note": "é"}),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "007,c.png,,1,\n", "row 4: the id '007' is on row 2 too"),
        (CLEAN + "9,c.png,,1,5,x\n", "row 4 has 6 cells"),
        (CLEAN + "9,c.png\n", "row 4 has 2 cells"),
        (CLEAN + "9,,,1,\n", "row 4: the path is missing"),
        (CLEAN + ",c.png,,1,\n", "row 4: the id is missing"),
        (CLEAN + '9,c.png,,"1,234",\n', "row 4: column 'price': '1,234' could be 1.234 or 1234"),
        (CLEAN + '9,c.png,,1,"open\n10,d.png,,1,\n', "row 4 has a stray or unclosed quote"),
        ("id,file\n1,a.png\n2,path\n3,c.png", "nor a header with a `path` column"),
        ("Our catalogue\n" + CLEAN + "9,,,1,\n", "row 5: the path is missing"),
        (CLEAN + "9,https://shop.example/c.png,,1,\n", "row 4: .* is not the path of a file"),
        ('[\n{"path": "a", "price": 1}\n]', "JSON array"),
        ('{"path": "a", "price": true}', "row 1: column 'price': 'true' is not a number"),
        ("", "no rows"),
        ("path,Price,price\na,1,2", "row 1 names the column 'price' twice"),
        ("path,cost\na,1", "no metadata column 'price' .*'cost'"),
        ("path,price\n", "no rows"),
        ('{"path": "a", "price": 1}\n[1]', "row 2 is not one JSON object"),
        ('{"path": "a", "price": 1, "size": {"w": 1}}', "row 1: metadata 'size'"),
    ],
)
def test_anything_ambiguous_names_its_row(tmp_path, text, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        'path,box\na,"0.1, 0, 0.5, 1"',
        '{"path": "a", "box": [0.1, 0, 0.5, 1]}',
        '{"path": "a", "box": ["0.1", "0", "0.5", "1"]}',
    ],
)
def test_a_box_is_four_numbers(tmp_path, text):
    (tmp_path / "manifest").write_text(text)
    assert read_manifest(tmp_path / "manifest").uploads[0].box == (0.1, 0, 0.5, 1)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InvalidArgumentError, match="row 3 is not utf-8"):
        read(tmp_path, CLEAN, "cp1252")


@pytest.mark.parametrize(
    ("declared", "cell", "value"),
    [
        ("number", "1,234.5", 1234.5),
        ("number", "-1.234,5", -1234.5),
        ("number", "0.125", 0.125),
        ("number", "\u22123", -3),
        ("number", 1.234, 1.234),
        ("number", "", None),
        ("text", 7, "7"),
        ("boolean", 0, False),
        ("number:.", "1,234", 1234),
        ("number:,", "1,234", 1.234),
        ("date:%d/%m/%Y", "01/02/2031", datetime(2031, 2, 1)),
        ("boolean", "TRUE", True),
        ("list", "a | b|", ["a", "b"]),
    ],
)
def test_declared_types(declared, cell, value):
    assert cell_reader(declared)(cell) == value


def test_a_manifest_is_indexed_filtered_and_pruned(tmp_path):
    write_folder(tmp_path, 3)
    manifest = tmp_path / "shop.csv"
    manifest.write_text("id;path;price\n007;000.png;5\n8;001.png;15\n9;002.png;25\n")
    run("index", "--manifest", manifest, "--type", "price=number")
    found = json.loads(run("search", tmp_path / "002.png", "--where", "price < 10", "--json").stdout)["results"]
    assert [(result["id"], result["metadata"]) for result in found] == [("007", {"price": 5})]
    manifest.write_text("id;path;price\n007;000.png;6\n8;missing.png;15\n")
    assert run("index", "--manifest", manifest, "--prune", "--dry-run").stdout == "9\ndefault: 1 would be removed\n"
    assert run("count").stdout == "3\n"
    assert "8 (" in run("index", "--manifest", manifest, "--type", "price=number", "--prune", code=1).stderr
    assert run("list", "--where", "price > 5").stdout == "007\n8\n9\n"


def test_pruning_a_folder_takes_only_what_is_gone_from_it(tmp_path):
    kept, gone = write_folder(tmp_path / "a", 2)
    (beside,) = write_folder(tmp_path / "ab", 1)
    run("index", tmp_path / "a", tmp_path / "ab")
    gone.unlink()
    beside.unlink()
    beside.parent.rmdir()
    run("index", tmp_path / "a", tmp_path / "ab", "--prune", code=1)
    assert run("count").stdout == "3\n"
    run("index", tmp_path / "a", "--prune")
    assert run("list").stdout.split() == [str(kept), str(beside)]
