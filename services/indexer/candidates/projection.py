"""Shortens vectors to their main directions, at half a byte each, and compares a query with such codes."""

from typing import Self

import numpy as np

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.common.compiling import compiled
from intarsia.indexer.candidates.coder import Chunk, Coder, Coders
from intarsia.indexer.candidates.prefetching import prefetch
from intarsia.search.views import VectorView

# Sixteen even steps of this size, in standard deviations, lose the least of a normal distribution.
_STEP, _MIDDLE = 0.335, 7.5
# Between near neighbours, about half of what a projection leaves out is a difference.
_LEFT_OUT_SHARE = 0.5
# Added to the squared gap of a vector of zeros. Raising it picks such images later still.
_BLANK = 4.0
_AHEAD, _ITERATIONS = 32, 4


def code_dtype(kept: int) -> np.dtype[np.void]:
    return np.dtype([("nibbles", "u1", kept // 2), ("step", "<f4"), ("square", "<f4")])


class Projection:
    def __init__(self, table: Floats) -> None:
        """`table` is (kept + 1, width): the mean, then the directions."""
        self.table = table
        self._mean, self._directions = table[0], table[1:]

    @classmethod
    def train(cls, vectors: Floats, kept: int) -> Self:
        """Subspace iteration finds the directions. A random turn then spreads the variance evenly among them."""
        random = np.random.default_rng(0)
        vectors = vectors[vectors.any(axis=1)]
        mean = vectors.sum(axis=0) / max(len(vectors), 1)
        centred, basis = vectors - mean, random.standard_normal((len(mean), kept), np.float32)
        for _ in range(_ITERATIONS):
            basis = np.linalg.qr(centred.T @ (centred @ basis) + 1e-3 * basis).Q
        basis = np.pad(basis, [(0, 0), (0, kept - basis.shape[1])])  # A narrow vector has fewer directions.
        turn = np.linalg.qr(random.standard_normal((kept, kept))).Q
        return cls(np.vstack([mean, (basis @ turn).T]).astype(np.float32))

    def shortened(self, vectors: Floats) -> Floats:
        return np.asarray((vectors - self._mean) @ self._directions.T)

    def encode(self, vectors: Floats) -> tuple[Rows, Floats]:
        """The codes, and the shortened vectors. A vector of zeros is far from all others."""
        short = self.shortened(vectors)
        codes = np.empty(len(short), code_dtype(short.shape[1]))
        codes["step"] = _STEP * np.sqrt((short**2).mean(axis=1)) + 1e-9
        levels = np.rint(short / codes["step"][:, None] + _MIDDLE).clip(0, 15).astype(np.uint8)
        low, high = np.split(levels, 2, axis=1)
        codes["nibbles"] = low | high << 4
        codes["square"] = codes["step"] ** 2 * ((levels - np.float32(_MIDDLE)) ** 2).sum(axis=1)
        codes["square"] += self._left_out(vectors, short) + _BLANK * ~vectors.any(axis=1)
        return codes, short

    def products(self, query: Floats, codes: Rows, slots: Integers) -> Floats:
        """The query's dot product with each slot's vector."""
        return _linear(self._directions @ query, float(query @ self._mean), 0.0, codes, slots)

    def squared_gaps(self, query: Floats, codes: Rows, slots: Integers) -> Floats:
        short = self.shortened(query)
        gaps = _linear(-2 * short, float(short @ short + self._left_out(query, short)), 1.0, codes, slots)
        return np.maximum(gaps, 0, out=gaps)

    def _left_out(self, vectors: Floats, short: Floats) -> Floats:
        return np.asarray(_LEFT_OUT_SHARE * (((vectors - self._mean) ** 2).sum(axis=-1) - (short**2).sum(axis=-1)))


class VectorCoder(Coder[VectorView]):
    _STRIDE = 256  # Some views' vectors take much memory to make.

    def __init__(self, view: VectorView, table: Floats, earlier: Coders) -> None:
        super().__init__(view, table, earlier)
        self.projection, self.dtype = Projection(table.reshape(view.kept + 1, view.width)), code_dtype(view.kept)

    @classmethod
    def train(cls, view: VectorView, sample: Chunk, earlier: Coders) -> Floats:
        vectors = cls._vectors(view, sample)
        projection = Projection.train(vectors, view.kept)
        sample.shortened[view.key] = projection.shortened(vectors)
        return projection.table

    def encode(self, chunk: Chunk) -> Rows:
        codes, chunk.shortened[self.view.key] = self.projection.encode(self._vectors(self.view, chunk))
        return codes

    def shortened(self, chunk: Chunk) -> Floats:
        if self.view.key not in chunk.shortened:
            chunk.shortened[self.view.key] = self.projection.shortened(self._vectors(self.view, chunk))
        return chunk.shortened[self.view.key]

    @classmethod
    def _vectors(cls, view: VectorView, chunk: Chunk) -> Floats:
        rows = chunk.batch[view.section]
        return np.vstack(
            [view.vectors(part) for part in np.array_split(rows, len(rows) // cls._STRIDE + 1)], dtype=np.float32
        )


def _linear(weights: Floats, constant: float, square_weight: float, codes: Rows, slots: Integers) -> Floats:
    unit = max(float(np.abs(weights).max()), 1e-9) / 1023  # Two products with nibbles must add up within 16 bits.
    whole = np.rint(weights / unit).astype(np.int16)
    terms = np.array([unit, _MIDDLE * whole.sum(), constant, square_weight], np.float32)
    return _scan(whole.reshape(2, -1), terms, codes, slots)


@compiled
def _scan(weights: Integers, terms: Floats, codes: Rows, slots: Integers) -> Floats:
    """A code's length is part of its type, so the inner loop becomes a few vector instructions."""
    unit, offset, constant, square_weight = terms
    results, start = np.empty(len(slots), np.float32), np.int64(codes.ctypes.data)
    for place in range(len(slots)):
        coming = start + slots[min(place + _AHEAD, len(slots) - 1)] * codes.itemsize
        prefetch(coming)
        prefetch(coming + codes.itemsize - 1)
        code = codes[np.uint32(slots[place])]
        nibbles, total = code["nibbles"], np.int32(0)
        for byte in range(len(nibbles)):
            low, high = np.int16(nibbles[byte] & 15), np.int16(nibbles[byte] >> 4)
            total = np.int32(total + np.int16(low * weights[0, byte] + high * weights[1, byte]))
        results[place] = (np.float32(total) - offset) * unit * code["step"] + square_weight * code["square"] + constant
    return results
