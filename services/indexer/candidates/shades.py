"""Which images have which shades: the candidate stage of the part mode.

A part can be anywhere and of any size, but the image that holds it has all of its colours.
"""

import numpy as np

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.common.compiling import compiled
from intarsia.indexer.candidates.centroids import Nearest, train_centroids
from intarsia.indexer.candidates.coder import Chunk, Coder, Coders
from intarsia.indexer.candidates.column import Column
from intarsia.records.mosaic import FULL, OPACITY, TONE
from intarsia.records.palette import piece_shares
from intarsia.search.views import ShadeView

SHADES = 1024
"""How many tones an image is known to have or to lack."""
# A block holds one row of bits for each shade, so that a query reads only the rows that it asks about.
_ROW = 512
_BLOCK = 8 * _ROW
# Raising it asks about more of the query's minor colours.
_MOST_TONES = 24
# An image scores once for having a tone very near one of the query's, and again for having one fairly near.
# Raising these forgives more.
_REACHES = 3.5, 9.0
# Raising it lets the query's large colours count for more beside its small ones.
_AREA_POWER = 0.4
# Near shades come together, so they add only so much to the chance of having any. Raising it takes more for common.
_INDEPENDENCE = 0.5


class ShadeCoder(Coder[ShadeView]):
    dtype = np.dtype(("u1", SHADES // 8))

    def __init__(self, view: ShadeView, table: Floats, earlier: Coders) -> None:
        super().__init__(view, table, earlier)
        self.shades = table.reshape(SHADES, 3)
        self.nearest = Nearest(self.shades)

    @classmethod
    def train(cls, view: ShadeView, sample: Chunk, earlier: Coders) -> Floats:
        return train_centroids(np.vstack([np.zeros(3), _visible_tones(sample.batch[view.section])[1]]), SHADES)

    def encode(self, chunk: Chunk) -> Integers:
        rows = chunk.batch[self.view.section]
        images, tones = _visible_tones(rows)
        has_shade = np.zeros((len(rows), SHADES), bool)
        has_shade[images, self.nearest.of(tones)] = True
        return np.packbits(has_shade, axis=1, bitorder="little")

    def holder(self) -> "Shades":
        return Shades(self)


class Shades:
    def __init__(self, coder: ShadeCoder) -> None:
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
        members = (self._coder.nearest.of(tones) == np.arange(SHADES)[:, None]) * shares
        members = members[np.argsort(-members.sum(axis=1), kind="stable")[:_MOST_TONES]]
        areas = members.sum(axis=1) + 1e-12
        gaps = np.linalg.norm((members @ tones / areas[:, None])[:, None] - self._coder.shades, axis=2)
        accepted = np.vstack([gaps <= gaps.min(axis=1, keepdims=True) + reach for reach in _REACHES])
        chance = 1 - np.exp(-_INDEPENDENCE * (accepted @ self._counts) / self._length)
        weights = np.tile(areas**_AREA_POWER, len(_REACHES)) * -np.log(0.99 * chance + 1e-3)
        whole = np.rint(255 * weights / max(weights.max(), 1e-3)).astype(np.uint16)
        starts = np.append(0, accepted.sum(axis=1).cumsum())
        return _lacking(self._blocks.values, np.nonzero(accepted)[1].copy(), starts, whole, slots)


def _visible_tones(rows: Rows) -> tuple[Integers, Floats]:
    """Each visible piece's image and tone."""
    is_visible = rows["pieces"][:, OPACITY] > FULL // 2
    return np.nonzero(is_visible)[0], rows["pieces"][:, TONE].mT[is_visible].astype(np.float32)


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
