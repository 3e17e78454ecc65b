"""Any number of records: the corpus's real ones first, and then copies of them with every feature disturbed."""

from collections.abc import Iterator

import numpy as np

from intarsia.common.arrays import Integers
from intarsia.records.mosaic import TONE
from intarsia.records.packing import Batch
from intarsia.sections.edges import EDGES
from intarsia.sections.elements import ELEMENTS
from intarsia.sections.learned import Learned
from intarsia.sections.outline import OUTLINE
from intarsia.sections.pairs import PAIRS
from intarsia.sections.regions import REGIONS
from intarsia.sections.silhouettes import SILHOUETTE
from intarsia.sections.texture import TEXTURE

CHUNK = 1000


def chunks(real: Batch, start: int, end: int) -> Iterator[tuple[int, Batch]]:
    for first in range(start, end, CHUNK):
        lap, place = divmod(first, len(real[REGIONS]))
        batch = {section: rows[place : place + min(CHUNK, end - first)].copy() for section, rows in real.items()}
        if lap:
            _disturb(batch, np.random.default_rng(first))
        yield first, batch


def _disturb(batch: Batch, chance: np.random.Generator) -> None:
    def shift(values: Integers, spread: float, shape: tuple[int, ...] | None = None) -> None:
        limits = np.iinfo(values.dtype)
        moved = values + spread * chance.standard_normal(shape or values.shape, np.float32)
        values[:] = np.where(values, np.rint(moved).clip(limits.min + 1, limits.max), 0)  # Padding stays padding.

    count = len(batch[REGIONS])
    shift(batch[REGIONS]["pieces"][:, TONE], 5, (count, 3, 1))
    shift(batch[PAIRS]["colours"], 4, (count, 1, 3))
    for section, field, spread in (
        *(
            (section, "vector", 0.3 * rows["vector"].std())
            for section, rows in batch.items()
            if isinstance(section, Learned)
        ),
        (SILHOUETTE, "covers", 10),
        (EDGES, "field", 10),
        (TEXTURE, "vector", 10),
        (OUTLINE, "invariants", 2),
        (OUTLINE, "trace", 2),
        (ELEMENTS, "table", 2),
        (ELEMENTS, "colours", 3),
    ):
        shift(batch[section][field], spread)
