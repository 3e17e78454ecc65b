"""Checks requests against the limits that the API states."""

from intarsia.common.files import check_size
from intarsia.common.settings import Settings
from intarsia.errors import InvalidArgumentError
from intarsia.metadata import check_metadata
from intarsia.records.palette import MOST_COLOURS
from intarsia.v1 import intarsia_pb2 as api

MAX_ITEMS = 10_000
"""Of results, ids or points in one call."""
MAX_NAME_BYTES = 255
_MAX_ID_BYTES = 4096
_MAX_TEXT_CHARACTERS = 1000


def check_range(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:  # NaN fails too.
        raise InvalidArgumentError(f"{name} is {value:g}; it must be from {least:,} to {most:,}", "OUT_OF_RANGE")


def check_text(name: str, text: str, most: int) -> None:
    check_range(f"the length of {name} in bytes", len(text.encode()), 1, most)


def check_box(name: str, box: api.Box) -> None:
    if not (0 <= box.left < box.right <= 1 and 0 <= box.top < box.bottom <= 1):
        raise InvalidArgumentError(
            f"{name} is {box.left:g},{box.top:g},{box.right:g},{box.bottom:g}; it must be left, top, right and "
            "bottom as shares from 0 to 1, and not empty",
            "BAD_BOX",
        )


def check_image(image: api.ImageInput | api.Image) -> None:
    """All but its picture."""
    check_text("the id", image.id, _MAX_ID_BYTES)
    check_metadata(image.metadata)
    if image.HasField("box"):
        check_box("the box", image.box)


def check_query(query: api.Query, settings: Settings) -> None:
    match query.WhichOneof("source"):
        case None if not query.text:
            raise InvalidArgumentError(
                "the query is empty; give an image, an id, a sketch, colours or words", "BAD_QUERY"
            )
        case None if query.HasField("box") or query.object_ids:
            raise InvalidArgumentError("words cannot be narrowed to a box or to objects", "BAD_QUERY")
        case "image":
            check_size(len(query.image), settings.max_image_bytes)
        case "sketch":
            _check_sketch(query.sketch, settings)
        case "palette":
            check_range("the number of colours", len(query.palette.colors), 1, MOST_COLOURS)
            for colour in query.palette.colors:
                check_range(f"the share of {colour.color!r}", colour.share, 0, 1)
    if len(query.text) > _MAX_TEXT_CHARACTERS:
        raise InvalidArgumentError(
            f"the text has {len(query.text):,} characters; at most {_MAX_TEXT_CHARACTERS:,} are read", "TEXT_TOO_LONG"
        )
    if query.text.isspace():
        raise InvalidArgumentError("the text is blank", "BAD_QUERY")
    if query.collection and not query.HasField("id"):
        raise InvalidArgumentError("only a query by id can name a collection", "BAD_QUERY")
    if query.HasField("box"):
        check_box("the box", query.box)
        if query.object_ids:
            raise InvalidArgumentError("narrow the query to a box or to objects, not both", "BAD_QUERY")


def _check_sketch(sketch: api.Sketch, settings: Settings) -> None:
    check_range("the number of shapes in the sketch", len(sketch.shapes), 1, settings.max_sketch_shapes)
    check_range("aspect_ratio", sketch.aspect_ratio or 1, 0.01, 100)
    for number, shape in enumerate(sketch.shapes, 1):
        match kind := shape.WhichOneof("outline"):
            case None:
                raise InvalidArgumentError(f"shape {number} of the sketch has no outline", "BAD_QUERY")
            case "rectangle" | "ellipse":
                check_box(f"the box of shape {number}", getattr(shape, kind))
            case _:
                points = getattr(shape, kind).points
                check_range(
                    f"the number of points in shape {number}", len(points), 1 + 2 * (kind == "polygon"), MAX_ITEMS
                )
                check_range(f"the width of shape {number}", shape.stroke.width, 0, 1)
                if not all(0 <= point.x <= 1 and 0 <= point.y <= 1 for point in points):
                    raise InvalidArgumentError(f"a point of shape {number} is not within 0 to 1", "OUT_OF_RANGE")
