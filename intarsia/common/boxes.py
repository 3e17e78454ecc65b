"""Rectangles in an image."""

from collections.abc import Sequence

from intarsia.errors import InvalidArgumentError
from intarsia.v1 import intarsia_pb2 as api

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of the upright image's width and height."""
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)


def parse_box(text: str) -> Box:
    try:
        left, top, right, bottom = map(float, text.replace(",", " ").split())
    except ValueError:
        raise InvalidArgumentError(f"the box {text!r} is not four numbers: left,top,right,bottom", "BAD_BOX") from None
    return left, top, right, bottom


def to_message(box: Sequence[float]) -> api.Box:
    return api.Box(left=box[0], top=box[1], right=box[2], bottom=box[3])


def from_message(box: api.Box) -> Box:
    """An empty message is the whole image."""
    return (box.left, box.top, box.right, box.bottom) if box.right else WHOLE


def place_within(box: api.Box, frame: api.Box) -> None:
    """Turn shares of `frame` into shares of the image that it was cut from."""
    width, height = frame.right - frame.left, frame.bottom - frame.top
    box.left, box.right = frame.left + width * box.left, frame.left + width * box.right
    box.top, box.bottom = frame.top + height * box.top, frame.top + height * box.bottom
