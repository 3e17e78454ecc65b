"""Reads ids, paths, boxes and metadata from CSV or JSON Lines. docs/cli.md describes the files."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from intarsia.client.uploads import Upload
from intarsia.common.boxes import WHOLE, parse_box
from intarsia.common.field_types import Reader, cell_reader
from intarsia.common.files import FilePath, absolute
from intarsia.errors import InvalidArgumentError, naming
from intarsia.metadata import check_metadata, to_values

Rows = Iterator[tuple[int, dict[str, Any]]]

_OWN_COLUMNS = "id", "path", "box"
_MOST_TITLE_ROWS = 20


class Manifest(NamedTuple):
    uploads: list[Upload]
    types: dict[str, str]
    """Those that were given, by the names of their fields."""


def read_manifest(
    file: FilePath, types: Mapping[str, str] | None = None, encoding: str = "utf-8", known: Mapping[str, str] = {}
) -> Manifest:
    """Every row, or an error that names the first bad one.

    `types` declares columns, in any letter case. Others are read by the types of the collection's `known` fields.
    """
    path = absolute(file)
    with naming(path):
        try:
            text = path.read_text(encoding).removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            row = error.object[: error.start].count(b"\n") + 1
            raise _bad(f"row {row} is not {encoding}; save the file as UTF-8, or give its --encoding") from None
        except (OSError, LookupError) as error:
            raise _bad(getattr(error, "strerror", None) or str(error)) from None
        given = {name.strip().lower(): kind for name, kind in (types or {}).items()}
        if text.lstrip().startswith("[") and text.rstrip().endswith("]"):
            raise _bad("this is a JSON array; write one object a line, as `jq -c '.[]'` does")
        rows = list(_csv_rows(text, known) if text.lstrip()[:1] not in ("{", "") else _json_rows(text))
        if not rows:
            raise _bad("there are no rows")
        columns = {name for _, cells in rows for name in cells if name.lower() not in _OWN_COLUMNS}
        if unknown := given.keys() - set(map(str.lower, columns)):
            raise _bad(f"there is no metadata column {min(unknown)!r} to give a type, only {sorted(columns)}")
        declared = {name: given[name.lower()] for name in sorted(columns) if name.lower() in given}
        readers = {name: cell_reader(kind) for name, kind in {**known, **declared}.items() if kind or name in declared}
        uploads = []
        first_rows: dict[str, int] = {}
        for number, cells in rows:
            with naming(f"row {number}"):
                upload = _upload(cells, path.parent, readers)
                if first_rows.setdefault(upload.id, number) != number:
                    raise _bad(f"the id {upload.id!r} is on row {first_rows[upload.id]} too")
            uploads.append(upload)
        return Manifest(uploads, declared)


def _upload(cells: dict[str, Any], folder: Path, readers: Mapping[str, Reader]) -> Upload:
    own = {name.lower(): cells.pop(name) for name in list(cells) if name.lower() in _OWN_COLUMNS}
    if not (own.get("path") and isinstance(own["path"], str)):
        raise _bad("the path is missing")
    if re.match(r"https?://", own["path"]) or "\0" in own["path"]:
        raise _bad(f"{own['path']!r} is not the path of a file on this machine")
    source = absolute(folder / own["path"])
    image_id, box = own.get("id", str(source)), own.get("box")
    if image_id in (None, "") or type(image_id) not in (str, int):
        raise _bad("the id is missing, or is not text")
    check_metadata(to_values(cells))
    for name in cells.keys() & readers.keys():
        with naming(f"column {name!r}"):
            cells[name] = readers[name](cells[name])
    sides = ",".join(map(str, box)) if isinstance(box, list) else str(box).strip("[]")
    return Upload(str(image_id), source, cells, parse_box(sides) if box else WHOLE if "box" in own else None)


def _json_rows(text: str) -> Rows:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield number, {**json.loads(line)}
            except (ValueError, TypeError):
                raise _bad(f"row {number} is not one JSON object") from None


def _csv_rows(text: str, known: Iterable[str]) -> Rows:
    start, separator, header = _header(text)
    spellings = {name.lower(): name for name in sorted(known)}  # Of several, the lower-case one is last.
    header = [spellings.get(name, name) for name in header]
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise _bad(f"row {start} names the column {repeated[0]!r} twice")
    width = max(place for place, name in enumerate(header, 1) if name)
    for number, cells in _cells(text, separator, strict=True):
        if number <= start:
            continue
        if len(cells) < width or any(cell and not name for name, cell in zip_longest(header, cells)):
            raise _bad(f"row {number} has {len(cells)} cells, which do not fit the header's {width} named columns")
        yield number, {name: cell or None for name, cell in zip(header, cells, strict=False) if name}


def _header(text: str) -> tuple[int, str, list[str]]:
    """Its row, separator and names. It is the first row with a `path` cell; only narrower rows may lie above it."""
    found = []
    for separator in ",;\t":
        widest = 0
        with suppress(InvalidArgumentError):  # Under the wrong separator, a quote may never close.
            for number, cells in islice(_cells(text, separator, strict=False), _MOST_TITLE_ROWS + 1):
                names, filled = [cell.lower() for cell in cells], sum(map(bool, cells))
                if "path" in names and widest < max(filled, 2):
                    found.append((number, separator, names))
                    break
                widest = max(widest, filled)
    if not found:
        raise _bad("it starts with neither a JSON object nor a header with a `path` column, split by , or ; or tabs")
    return min(found)


def _cells(text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    number = 0
    try:
        for number, row in enumerate(
            csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict), 1
        ):
            cells = [cell.strip() for cell in row]
            if any(cell.strip(",; \t") for cell in cells):
                yield number, cells
    except csv.Error as error:
        raise _bad(f"row {number + 1} has a stray or unclosed quote: {error}") from None


def _bad(cause: str) -> InvalidArgumentError:
    return InvalidArgumentError(cause, "BAD_MANIFEST")
