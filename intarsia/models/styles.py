"""Takes the kind of picture out of an embedding, so that what it shows is left.

To SigLIP, two phone photos or two icons are alike whatever they show. A table that scripts/train_styles.py writes holds
the few directions in which kinds of picture differ. It is fixed, so no score depends on the rest of a collection.
"""

from functools import cached_property
from pathlib import Path

import numpy as np

from intarsia.common.arrays import Floats
from intarsia.common.compiling import compiled_loosely
from intarsia.records.vectors import unit

# How much of those directions is kept. Raising it finds pictures of the query's own kind first.
KEPT_STYLE = 0.3


class Styles:
    def __init__(self, file: Path) -> None:
        """Its rows are the mean direction of texts, the mean of pictures, and then orthonormal directions."""
        self.file = file

    def of_pictures(self, vectors: Floats, kept: float = KEPT_STYLE) -> Floats:
        """Unit vectors, from unit vectors."""
        return unit(_softened(vectors - self._table[1], self._table[2:], np.float32(1 - kept)))

    def of_text(self, vector: Floats) -> Floats:
        """To compare with those of pictures."""
        return unit(vector - (vector @ self._table[0]) * self._table[0])

    @cached_property
    def _table(self) -> Floats:
        return np.loadtxt(self.file, np.float32)


@compiled_loosely
def _softened(vectors: Floats, directions: Floats, share: np.float32) -> Floats:
    """In place. Unlike a matrix product, it gives equal rows equal results."""
    for row in range(len(vectors)):
        for direction in range(len(directions)):
            along = np.float32(0)
            for place in range(vectors.shape[1]):
                along += vectors[row, place] * directions[direction, place]
            for place in range(vectors.shape[1]):
                vectors[row, place] -= share * along * directions[direction, place]
    return vectors
