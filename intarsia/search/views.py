"""A view is a short code of each image, which an indexer holds in memory to pick a mode's candidates by."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.records.section import Section
from intarsia.sections.learned import Learned, is_stencil, knows_words

SMALL_COLLECTION = 500
"""Below this many images there is too little to learn most views from, and searches rank them all."""
# Words point away from where pictures lie, so a model that reads them keeps twice as many.
_EMBEDDING_DIRECTIONS, _STENCIL_DIRECTIONS = 128, 64


@dataclass(frozen=True, eq=False, kw_only=True)
class View:
    name: str
    version: int = 1
    """Raise it with any change. The view's codes are then made again from the stored sections."""
    section: Section
    least_images: int = SMALL_COLLECTION

    @property
    def key(self) -> str:
        return f"{self.name}.{self.version}"

    @property
    def sections(self) -> tuple[Section, ...]:
        return (self.section,)


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorView(View):
    """A vector, shortened to the collection's main directions."""

    vectors: Callable[[Rows], Floats]
    width: int
    kept: int
    """How many directions its code keeps, at half a byte each: an even number. Raising it misses less."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelView(View):
    """A number from 0 to 255."""

    labels: Callable[[Rows], Integers]


@dataclass(frozen=True, eq=False, kw_only=True)
class ShadeView(View):
    """Which of the collection's shades a mosaic has."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusterView(View):
    """The 14 codes of the feature-elements method."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PartitionView(View):
    """The list of an inverted file that an image lies in, by some vectors side by side. Far lists need not be read."""

    parts: tuple[tuple[VectorView, float], ...]
    """Each with how much it counts."""

    @property
    def key(self) -> str:
        return "+".join([super().key, *(part.key for part, _ in self.parts)])

    @property
    def sections(self) -> tuple[Section, ...]:
        return tuple(part.section for part, _ in self.parts)


@cache
def learned_view(section: Learned) -> VectorView:
    width = section.model.width
    kept = _STENCIL_DIRECTIONS if is_stencil(section) else _EMBEDDING_DIRECTIONS * (2 if knows_words(section) else 1)
    return VectorView(name=section.name, section=section, vectors=section.vectors, width=width, kept=kept)
