"""What each kind of view must do in an indexer: learn a table, make codes with it, and hold them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from intarsia.common.arrays import Floats, Integers
from intarsia.indexer.candidates.column import Column
from intarsia.records.packing import Batch
from intarsia.search.views import LabelView, View

Kind = TypeVar("Kind", bound=View)


class Chunk(NamedTuple):
    """Some records, with what has been worked out of them, for views that build on others."""

    batch: Batch
    shortened: dict[str, Floats]
    """By the key of a VectorView."""


class Holder(Protocol):
    def extend(self, codes: Any) -> None:
        """Take in the codes of the next slots."""


class Coder(ABC, Generic[Kind]):
    dtype: np.dtype[Any]

    def __init__(self, view: Kind, table: Floats, earlier: "Coders") -> None:
        """Raises ValueError or KeyError unless the table is one that `train` gives."""
        self.view = view

    @classmethod
    @abstractmethod
    def train(cls, view: Kind, sample: Chunk, earlier: "Coders") -> Floats: ...

    @abstractmethod
    def encode(self, chunk: Chunk) -> NDArray[Any]: ...

    def holder(self) -> Holder:
        return Column(self.dtype)


Coders = Mapping[str, Coder[Any]]
"""By the keys of their views."""


class LabelCoder(Coder[LabelView]):
    dtype = np.dtype("u1")

    @classmethod
    def train(cls, view: LabelView, sample: Chunk, earlier: Coders) -> Floats:
        return np.zeros(0)

    def encode(self, chunk: Chunk) -> Integers:
        return self.view.labels(chunk.batch[self.view.section])
