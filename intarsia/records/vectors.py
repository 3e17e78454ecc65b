"""Unit vectors stored as one signed byte a dimension. Only their direction is kept."""

import numpy as np

from intarsia.common.arrays import Floats, Integers


def unit(vectors: Floats | Integers) -> Floats:
    """Scale the last axis to length 1, in float32. A zero vector stays zero."""
    scaled = vectors.astype(np.float32)
    scaled /= np.sqrt(np.maximum(np.einsum("...i,...i", scaled, scaled), 1e-12))[..., None]
    return scaled


def quantised(vectors: Floats) -> Integers:
    """Bytes that `unit` turns back into the vectors' directions."""
    largest = np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), 1e-12)
    return np.asarray(np.rint(vectors / largest * 127), np.int8)


def cosine_distances(query: Floats, vectors: Floats) -> Floats:
    """From a unit vector to each of several. Unlike a matrix product, it gives equal vectors equal distances."""
    return np.asarray(1 - np.einsum("ij,j", vectors, query))
