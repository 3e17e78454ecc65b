"""Whatever a caller gives as a query, as the API's Query."""

from pathlib import Path

from google.protobuf.json_format import Parse, ParseError

from intarsia.common.files import FilePath, read_image
from intarsia.errors import InvalidArgumentError
from intarsia.v1 import intarsia_pb2 as api

QuerySource = bytes | FilePath | api.Sketch | api.Palette | api.Query
"""An image file's bytes, the path of a file, a sketch, a palette, or a Query, such as `Query(id=...)`."""

TEXT_SUFFIX, SKETCH_SUFFIX = ".txt", ".json"


def is_text(path: Path) -> bool:
    """Hidden files, such as those that macOS leaves in archives, are not."""
    return path.suffix.lower() == TEXT_SUFFIX and not path.name.startswith(".")


def as_query(source: QuerySource, max_bytes: int) -> api.Query:
    if isinstance(source, api.Query):
        return source
    if isinstance(source, api.Sketch):
        return api.Query(sketch=source)
    if isinstance(source, api.Palette):
        return api.Query(palette=source)
    data, suffix = read_image(source, max_bytes), "" if isinstance(source, bytes) else Path(source).suffix.lower()
    try:
        if suffix == TEXT_SUFFIX:
            return api.Query(text=data.decode("utf-8-sig"))
        if suffix == SKETCH_SUFFIX:
            return api.Query(sketch=Parse(data.decode("utf-8-sig"), api.Sketch()))
    except (ParseError, UnicodeError) as error:
        what = "text" if suffix == TEXT_SUFFIX else "sketch"
        raise InvalidArgumentError(f"cannot read the {what}: {error}", "BAD_QUERY") from None
    return api.Query(image=data)
