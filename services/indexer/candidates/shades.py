"""Which images have which shades: the candidate stage of the part mode.

A part can be anywhere and of any size, but the image that holds it has all of its colours.
"""

import numpy as np

from intarsia.arrays import Floats, Integers, Rows
from intarsia.compiling import compiled
from intarsia.indexer.candidates.coder import SHADES, Coder
from intarsia.indexer.column import Column
from intarsia.records.palette import piece_shares
from intarsia.records.regions import TONE

# A block holds one row of bits for each shade, so that a query reads only the rows that it asks about.
_ROW = 512
_BLOCK = 8 * _ROW
_MOST_TONES = 24
# An image scores once for having a tone very near one of the query's, and again for having one fairly near.
_REACHES = 3.5, 9.0


class Shades:
    def __init__(self, coder: Coder) -> None:
        self._coder = coder
        self._blocks = Column(np.dtype(("u1", (SHADES, _ROW))))
        self._counts = np.zeros(SHADES, np.int64)
        self._length = 0

    def extend(self, codes: Integers) -> None:
        first, self._length = self._length, self._length + len(codes)
        self._blocks.extend(np.zeros((self._length // _BLOCK + 1 - len(self._blocks.values), SHADES, _ROW), np.uint8))
        _set(self._blocks.values, self._counts, first, np.array(codes))

    def lacking(self, query: Rows, slots: Integers) -> Floats:
        """For each slot, how much of the colours of the query's figure it lacks. Rare colours count more."""
        shares, tones = piece_shares(query)[0] * (query["backdrop"][0] == 0), query["pieces"][0, TONE].T
        members = (self._coder.shades_of(tones) == np.arange(SHADES)[:, None]) * shares
        members = members[np.argsort(-members.sum(axis=1), kind="stable")[:_MOST_TONES]]
        areas = members.sum(axis=1) + 1e-12
        gaps = np.linalg.norm((members @ tones / areas[:, None])[:, None] - self._coder.shades, axis=2)
        accepted = np.vstack([gaps <= gaps.min(axis=1, keepdims=True) + reach for reach in _REACHES])
        chance = 1 - np.exp(-0.5 * (accepted @ self._counts) / self._length)
        weights = np.tile(areas**0.4, len(_REACHES)) * -np.log(0.99 * chance + 1e-3)
        whole = np.rint(255 * weights / max(weights.max(), 1e-3)).astype(np.uint16)
        starts = np.append(0, accepted.sum(axis=1).cumsum())
        return _lacking(self._blocks.values, np.nonzero(accepted)[1].copy(), starts, whole, slots)


@compiled
def _set(blocks: Integers, counts: Integers, first: int, codes: Integers) -> None:
    for image in range(len(codes)):
        block, place = divmod(first + image, _BLOCK)
        for byte in range(SHADES // 8):
            if codes[image, byte]:
                for bit in range(8):
                    if codes[image, byte] >> bit & 1:
                        blocks[block, 8 * byte + bit, place % _ROW] |= 1 << place // _ROW
                        counts[8 * byte + bit] += 1


@compiled
def _lacking(blocks: Integers, shades: Integers, starts: Integers, weights: Integers, slots: Integers) -> Floats:
    """Test t passes where an image has any of `shades[starts[t]:starts[t + 1]]`."""
    failed, passes = np.zeros((len(blocks), 8, _ROW), np.uint16), np.empty(_ROW, np.uint8)
    for block in range(len(blocks)):
        for test in range(len(weights)):
            passes[:] = 0
            for shade in shades[starts[test] : starts[test + 1]]:
                row = blocks[block, shade]
                for byte in range(_ROW):
                    passes[byte] |= row[byte]
            for bit in range(8):
                totals, mask, weight = failed[block, bit], np.uint8(1 << bit), weights[test]
                for byte in range(_ROW):
                    totals[byte] += np.uint16(0) if passes[byte] & mask else weight
    results, flat = np.empty(len(slots), np.float32), failed.ravel()
    for place in range(len(slots)):
        results[place] = flat[slots[place]]
    return results
