"""Colours as users write them and as records hold them."""

import numpy as np

from intarsia.common.arrays import Floats
from intarsia.errors import InvalidArgumentError


def parse_colour(text: str) -> tuple[int, ...]:
    """Red, green, blue and alpha (0..255) of a CSS colour."""
    from PIL import ImageColor

    try:
        return tuple(min(level, 255) for level in (*ImageColor.getrgb(text.strip()), 255)[:4])
    except ValueError:
        raise InvalidArgumentError(f"{text!r} is not a CSS colour such as '#d22' or 'navy'", "BAD_COLOR") from None


def to_hex(luv: Floats) -> list[str]:
    """(n, 3) L*u*v* colours as "#rrggbb"."""
    import cv2  # Only the services that show objects pay for it.

    if not len(luv):
        return []
    rgb = cv2.cvtColor(luv[None].astype(np.float32), cv2.COLOR_Luv2RGB)
    digits = np.rint(rgb * 255).astype(np.uint8).tobytes().hex()
    return ["#" + digits[start : start + 6] for start in range(0, len(digits), 6)]
