"""Which pixels of an image are wanted, and at what size."""

from typing import NamedTuple

from intarsia.common.boxes import Box

MAX_SIDE = 100_000  # Decoders hold whole rows, so their memory follows the width.


class Window(NamedTuple):
    left: int
    top: int
    width: int
    height: int


def window(box: Box, width: int, height: int) -> Window:
    """The pixels of an image that lie in `box`: one at least."""
    (left, columns), (top, rows) = _span(box[0], box[2], width), _span(box[1], box[3], height)
    return Window(left, top, columns, rows)


def scaled(width: float, height: float, scale: float) -> tuple[int, int]:
    return max(1, round(width * scale)), max(1, round(height * scale))


def _span(start: float, end: float, size: int) -> tuple[int, int]:
    length = min(max(round((end - start) * size), 1), size)
    first = round(((start + end) * size - length) / 2)
    return min(max(first, 0), size - length), length
