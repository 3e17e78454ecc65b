"""Whole images that are alike: in what they show, and in colour, texture, shape and layout."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, partial

import numpy as np

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.compare import neighbours, outlines
from intarsia.compare.alignment import Alignment, Method, facings, frames_of
from intarsia.compare.borderline import BORDERLINE
from intarsia.compare.explanation import Explanation, with_model_costs
from intarsia.compare.overlays import Overlay
from intarsia.compare.terms import Terms
from intarsia.compare.verification import Tolerance
from intarsia.records.mosaic import grounds
from intarsia.records.packing import Batch
from intarsia.records.section import Section
from intarsia.records.vectors import cosine_distances
from intarsia.search.likeness import WEIGHTS, Blend, Signals, model_weights
from intarsia.search.mode import Budget, Codes, Mode
from intarsia.search.modes.shape import OUTLINES, outline_estimates
from intarsia.search.ranking import Aligned, Asked, Reranked, Stored
from intarsia.search.views import LabelView, PartitionView, VectorView, View, learned_view
from intarsia.sections.learned import is_embedding, joined_vectors, model_distances
from intarsia.sections.outline import OUTLINE
from intarsia.sections.regions import REGIONS
from intarsia.sections.silhouettes import COVER_CELLS, SILHOUETTE, figure_only, silhouette_distances, silhouette_vectors
from intarsia.sections.texture import TEXTURE, texture_vectors

# Stretching makes a bar and a square alike. Raising this keeps them further apart.
_STRETCH_PENALTY = 0.1
# Raising it orders photos more by the expanded query, and less by the query itself.
_EXPANSION_WEIGHT = 6

# The aligned distance at no agreement of two overlays, and its fall to full agreement, fitted to the exact distances.
_UNALIGNED, _FALL = 0.8, 0.65
# Raising these is slower and misses less: how many images are estimated for each candidate, the share of the budget
# that will do among many close matches, and the share of it that is many.
_ESTIMATED_PER_CANDIDATE, _ENOUGH_SHARE, _MANY_SHARE = 50, 0.3, 0.125
# An estimate under this is a close match. Raising it is faster and misses more.
_CLOSE = 0.33
# A silhouette's distance for each unit of the squared gap between codes, which is never near 0.
_SILHOUETTE_ESTIMATE = 0.1
# Raising one makes that vector count for more in drawing the lists of the inverted file.
_EMBEDDING_GAIN, _TEXTURE_GAIN, _FIGURE_GAIN = 1.0, 0.5, 0.7


def _whole_or_figure(query: Rows, stored: Rows, weights: Terms) -> Iterator[Alignment]:
    """Frame on frame, and figure on figure, since the margin around an icon says nothing."""
    frame, frames = frames_of(query)[0], frames_of(stored)
    yield Alignment(query, frame, frames)
    figure, figures = query["figure"][0].astype(np.float64), stored["figure"].astype(np.float64)
    stretch = np.log((figures[:, 2:] - figures[:, :2]) / (figure[2:] - figure[:2]))
    penalty = _STRETCH_PENALTY * weights.shape * np.abs(stretch[:, 0] - stretch[:, 1])
    has_margin = (figure != frame).any() | (figures != frames).any(axis=1)
    yield Alignment(query, figure, figures * has_margin[:, None], penalty)


METHOD = Method(
    WEIGHTS,
    _whole_or_figure,
    Tolerance(
        patches=12, half_colour=50.0, slip=0, rarity=0.25, exaggeration=0.0, clear_weight=0.05, open_ground=False
    ),
    borderline=Terms(colour=0.33, shape=0.41, texture=0.2, layout=0.39),
    paired=Terms(colour=0.1, shape=0.28, texture=0.1, layout=0.37),
)


class Similar(Aligned, Reranked):
    method = METHOD

    @cached_property
    def _blend(self) -> Blend:
        return Blend(self.query, self.weights)

    def signals(self, stored: Stored) -> Signals:
        return Signals(
            mosaics=partial(super().distances, stored),
            textures=lambda: cosine_distances(self._textures(self.query)[0], self._textures(stored)),
            outlines=lambda: outlines.compare(self.query[OUTLINE], stored[OUTLINE])[0],
            silhouettes=lambda: silhouette_distances(self.query[SILHOUETTE], stored[SILHOUETTE]),
            model=lambda section: model_distances(section, self.query, stored),
            grounds=cache(lambda: grounds(stored[REGIONS])),
        )

    def distances(self, stored: Stored) -> Floats:
        return self._blend.distances(self.signals(stored))

    def explain(self, stored: Stored) -> list[Explanation]:
        found = super().explain(stored)
        return with_model_costs(found, self._blend.model_costs(self.signals(stored))) if self._blend.models else found

    @property
    def reranking_weight(self) -> float:
        """Photos come in groups of one subject. A mark has few true matches, and its look-alikes mislead."""
        share: float = self._blend.model_share or self._blend.texture_share
        return _EXPANSION_WEIGHT * (1 - self._blend.artwork) * share

    def vectors(self, batch: Batch) -> Floats:
        return joined_vectors(batch, self._blend.models) if self.weights.model else self._textures(batch)

    def reranking_costs(self, vectors: Floats) -> Floats:
        return neighbours.expanded_distances(vectors)

    def _textures(self, batch: Batch) -> Floats:
        colour, texture = self.weights.colour / WEIGHTS.colour, self.weights.texture / WEIGHTS.texture
        return texture_vectors(batch[TEXTURE], colour, texture)


_OVERLAY = Overlay(METHOD)
_FIGURES = VectorView(
    name="figure",
    section=REGIONS,
    vectors=lambda rows: _OVERLAY.vectors(rows, rows["figure"]),
    width=_OVERLAY.width,
    kept=96,
)
_TEXTURES = VectorView(name="texture", section=TEXTURE, vectors=texture_vectors, width=TEXTURE.dtype.itemsize, kept=64)
_SILHOUETTES = VectorView(name="silhouette", section=SILHOUETTE, vectors=silhouette_vectors, width=COVER_CELLS, kept=48)
_GROUNDS = LabelView(name="ground", section=REGIONS, labels=grounds)


def _views(sections: Sequence[Section]) -> list[View]:
    optional = [*map(learned_view, filter(is_embedding, sections)), *([_SILHOUETTES] if SILHOUETTE in sections else [])]
    return [_FIGURES, _TEXTURES, OUTLINES, _GROUNDS, *optional, _lists(sections)]


def _lists(sections: Iterable[Section]) -> PartitionView:
    first_model = [(learned_view(section), _EMBEDDING_GAIN) for section in filter(is_embedding, sections)][:1]
    parts = *first_model, (_TEXTURES, _TEXTURE_GAIN), (_FIGURES, _FIGURE_GAIN)
    return PartitionView(name="lists", section=REGIONS, parts=parts)


def _pick(codes: Codes, asked: Asked, budget: Budget) -> Integers:
    search, query, weights, _ = asked
    blend = Blend(query, weights)
    if not (
        search.mirror or search.weights.ByteSize() or blend.silhouette_share
    ):  # The lists are drawn for the usual blend.
        codes = codes.near(_lists(query), query, budget.whole * _ESTIMATED_PER_CANDIDATE)

    def mosaics() -> Floats:
        if not weights.layout:  # Places do not matter, and the texture vector already speaks for the colours.
            return np.full(len(codes), BORDERLINE, np.float32)
        probes = (_OVERLAY.probe(each, each["figure"][0], weights) for each in facings(query[REGIONS], search.mirror))
        return np.asarray(np.clip(_UNALIGNED - _FALL * codes.products(_FIGURES, *probes), 0, 1))

    estimates = blend.distances(
        Signals(
            mosaics=mosaics,
            textures=lambda: codes.squared_gaps(_TEXTURES, query) / 2,
            outlines=lambda: outline_estimates(codes, query),
            silhouettes=lambda: (
                _SILHOUETTE_ESTIMATE * codes.squared_gaps(_SILHOUETTES, {SILHOUETTE: figure_only(query[SILHOUETTE])})
            ),
            model=lambda section: codes.squared_gaps(learned_view(section), query) / 2,
            grounds=lambda: codes.labels(_GROUNDS),
        )
    )
    is_easy = budget.is_open and np.count_nonzero(estimates < _CLOSE) >= _MANY_SHARE * budget.picks
    return codes.lowest(estimates, math.ceil(_ENOUGH_SHARE * budget.picks) if is_easy else budget.picks)


SIMILAR = Mode(
    name="similar",
    title="Similar",
    description="Whole images alike in colour, texture, shape and layout.",
    default_for=("image", "id"),
    sections=(REGIONS, TEXTURE, OUTLINE),
    also_reads=lambda section: section is SILHOUETTE or is_embedding(section),
    views=_views,
    pick=_pick,
    budget=160,
    weights=WEIGHTS,
    model_weight=lambda query: sum(model_weights(query).values()),
    scorer=Similar,
    mirrors=True,
)
