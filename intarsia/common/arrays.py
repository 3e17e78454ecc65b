"""Names for the array types in use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Rows = NDArray[np.void]
"""A structured array: one row per image, or per object."""
Picture = NDArray[np.uint8]
"""(height, width, 4) sRGB with straight alpha. Fully transparent pixels are black."""
