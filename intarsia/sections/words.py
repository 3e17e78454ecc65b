"""The embedding of a query's text. It travels with the query's sections, and no stored image has it."""

from collections.abc import Iterable

import numpy as np

from intarsia.common.arrays import Floats, Rows
from intarsia.records.packing import Batch
from intarsia.records.section import Section
from intarsia.records.vectors import unit
from intarsia.sections.learned import Learned

_WIDEST = 2048
_LAYOUT = np.dtype([("vector", "<f2", (_WIDEST,))])

WORDS = Section(
    name="words",
    dtype=_LAYOUT,
    extract=lambda _: np.zeros(1, _LAYOUT),
    is_sound=lambda rows: bool(np.isfinite(rows["vector"]).all()),
)


def words_row(vector: Floats) -> Rows:
    return np.array([(np.pad(unit(vector), (0, _WIDEST - len(vector))),)], _LAYOUT)


def has_words(query: Batch) -> bool:
    return bool(query[WORDS]["vector"].any())


def words_vector(query: Batch, embedding: Learned) -> Floats:
    """To compare with the vectors of that section."""
    vector = unit(query[WORDS]["vector"][0, : embedding.model.width])
    return embedding.styles.of_text(vector) if embedding.styles else vector


def stored_of(sections: Iterable[Section]) -> tuple[Section, ...]:
    return tuple(section for section in sections if section is not WORDS)
