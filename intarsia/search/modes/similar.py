"""Whole images that are alike: a blend of aligned mosaics, textures, outlines and the models' embeddings."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.compare import neighbours, outlines
from intarsia.compare.alignment import Alignment, Method, facings, frames_of
from intarsia.compare.explanation import Explanation
from intarsia.compare.overlays import Overlay
from intarsia.compare.terms import Terms
from intarsia.compare.verification import Tolerance
from intarsia.records.mosaic import CLEAR, FILLED, artwork, grounds
from intarsia.records.packing import Batch
from intarsia.records.section import Section
from intarsia.records.vectors import cosine_distances
from intarsia.search.blending import BORDERLINE, Measure, blended, blended_models, scaled
from intarsia.search.mode import Budget, Codes, Mode
from intarsia.search.modes.shape import OUTLINES, outline_estimates
from intarsia.search.ranking import Aligned, Asked, Reranked, Stored
from intarsia.search.views import LabelView, PartitionView, VectorView, learned_view
from intarsia.sections.learned import EMBEDDING, Learned, joined_vectors, learned_in, model_distances
from intarsia.sections.outline import OUTLINE
from intarsia.sections.regions import REGIONS
from intarsia.sections.texture import TEXTURE, texture_vectors


class SimilarFit(NamedTuple):
    """benchmarks/refit.py fits these."""

    # Raising it raises the scores: it is the cosine distance that scores 0.5.
    texture_borderline: float = 0.42
    # Raising a share lets that signal count for more, where the aligned mosaics count 1.
    photo_texture_share: float = 1.0
    artwork_outline_share: float = 0.2
    # Between a cut-out and a filled frame, a model mostly sees that one has an outline and the other none.
    # Raising this, up to 1, believes it more there.
    trust_across_grounds: float = 0.35


FIT = SimilarFit()
_WEIGHTS = Terms(colour=1.0, shape=1.5, texture=0.25, layout=0.5)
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
# Raising one makes that vector count for more in drawing the lists of the inverted file.
_EMBEDDING_GAIN, _TEXTURE_GAIN, _FIGURE_GAIN = 1.0, 0.5, 0.7
_EMBEDDING_DIRECTIONS = 128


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
    _WEIGHTS,
    _whole_or_figure,
    Tolerance(
        patches=12, half_colour=50.0, slip=0, rarity=0.25, exaggeration=0.0, clear_weight=0.05, open_ground=False
    ),
    borderline=Terms(colour=0.33, shape=0.41, texture=0.2, layout=0.39),
    paired=Terms(colour=0.1, shape=0.28, texture=0.1, layout=0.37),
)


class Signals(NamedTuple):
    """How far some images are from a query in each respect. Textures and models give cosine distances."""

    mosaics: Measure
    textures: Measure
    outlines: Measure
    model: Callable[[Learned], Floats]
    grounds: Callable[[], Integers]
    """What each image's figure stands on."""


class Blend:
    """The query decides how far it is a photo or artwork, and with that each signal's share."""

    def __init__(self, query: Batch, weights: Terms, fit: SimilarFit = FIT) -> None:
        self._fit, self._models = fit, learned_in(query, EMBEDDING)
        self.artwork = float(artwork(query[REGIONS])[0])
        self._ground = int(grounds(query[REGIONS])[0])
        visual = weights.visual.sum()
        emphasis = _WEIGHTS.visual.sum() / visual if visual else 0.0
        surface = emphasis * (weights.colour + weights.texture) / (_WEIGHTS.colour + _WEIGHTS.texture)
        shape = emphasis * weights.shape / _WEIGHTS.shape * (self._ground != FILLED)
        parts = np.array(
            [
                1,
                fit.photo_texture_share * (1 - self.artwork) * surface,
                fit.artwork_outline_share * self.artwork * shape,
            ]
        )
        shares = np.append(visual * parts / parts.sum(), weights.model) / (visual + weights.model)
        self._mosaic_share, self.texture_share, self._outline_share, self.model_share = shares.tolist()

    def distances(self, signals: Signals) -> Floats:
        def trusted_models() -> Floats:
            costs = self.model_costs(signals)
            if self.artwork and (differs := (signals.grounds() == CLEAR) != (self._ground == CLEAR)).any():
                trust = _between(1, self._fit.trust_across_grounds, self.artwork)
                costs[differs] = BORDERLINE * (costs[differs] / BORDERLINE) ** trust
            return costs

        return blended(
            (self._mosaic_share, signals.mosaics),
            (self.texture_share, lambda: scaled(signals.textures(), self._fit.texture_borderline)),
            (self._outline_share, lambda: np.where(signals.grounds() == self._ground, signals.outlines(), BORDERLINE)),
            (self.model_share, trusted_models),
        )

    def model_costs(self, signals: Signals) -> Floats:
        def costs(section: Learned) -> Floats:
            borderline = _between(section.fit.photo_borderline, section.fit.artwork_borderline, self.artwork)
            return scaled(signals.model(section), borderline)

        return blended_models(self._models, costs)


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
            model=lambda section: model_distances(section, self.query, stored),
            grounds=cache(lambda: grounds(stored[REGIONS])),
        )

    def distances(self, stored: Stored) -> Floats:
        return self._blend.distances(self.signals(stored))

    def explain(self, stored: Stored) -> list[Explanation]:
        found = super().explain(stored)
        if not learned_in(stored, EMBEDDING):
            return found
        costs = self._blend.model_costs(self.signals(stored)).tolist()
        return [why._replace(costs=why.costs._replace(model=cost)) for why, cost in zip(found, costs, strict=True)]

    @property
    def reranking_weight(self) -> float:
        """Photos come in groups of one subject. A mark has few true matches, and its look-alikes mislead."""
        share: float = self._blend.model_share or self._blend.texture_share
        return _EXPANSION_WEIGHT * (1 - self._blend.artwork) * share

    def vectors(self, batch: Batch) -> Floats:
        return joined_vectors(batch, EMBEDDING) if self.weights.model else self._textures(batch)

    def reranking_costs(self, vectors: Floats) -> Floats:
        return neighbours.expanded_distances(vectors)

    def _textures(self, batch: Batch) -> Floats:
        colour, texture = self.weights.colour / _WEIGHTS.colour, self.weights.texture / _WEIGHTS.texture
        return texture_vectors(batch[TEXTURE], colour, texture)


def _between(photo: float, flat: float, how_flat: float) -> float:
    return photo + how_flat * (flat - photo)


def _model_weight(query: Batch) -> float:
    fits, how_flat = [section.fit for section in learned_in(query, EMBEDDING)], float(artwork(query[REGIONS])[0])
    return max((_between(fit.photo_weight, fit.artwork_weight, how_flat) for fit in fits), default=0.0)


_OVERLAY = Overlay(METHOD)
_FIGURES = VectorView(
    name="figure",
    section=REGIONS,
    vectors=lambda rows: _OVERLAY.vectors(rows, rows["figure"]),
    width=_OVERLAY.width,
    kept=96,
)
_TEXTURES = VectorView(name="texture", section=TEXTURE, vectors=texture_vectors, width=TEXTURE.dtype.itemsize, kept=64)
_GROUNDS = LabelView(name="ground", section=REGIONS, labels=grounds)


def _embeddings(sections: Iterable[Section]) -> list[VectorView]:
    return [learned_view(section, _EMBEDDING_DIRECTIONS) for section in learned_in(sections, EMBEDDING)]


def _lists(sections: Iterable[Section]) -> PartitionView:
    first_model = [(view, _EMBEDDING_GAIN) for view in _embeddings(sections)[:1]]
    parts = *first_model, (_TEXTURES, _TEXTURE_GAIN), (_FIGURES, _FIGURE_GAIN)
    return PartitionView(name="lists", section=REGIONS, parts=parts)


def _pick(codes: Codes, asked: Asked, budget: Budget) -> Integers:
    search, query, weights, _ = asked
    if not (search.mirror or search.weights.ByteSize()):  # The lists are drawn for the default weights.
        codes = codes.near(_lists(query), query, budget.whole * _ESTIMATED_PER_CANDIDATE)

    def mosaics() -> Floats:
        if not weights.layout:  # Places do not matter, and the texture vector already speaks for the colours.
            return np.full(len(codes), BORDERLINE, np.float32)
        probes = (_OVERLAY.probe(each, each["figure"][0], weights) for each in facings(query[REGIONS], search.mirror))
        return np.asarray(np.clip(_UNALIGNED - _FALL * codes.products(_FIGURES, *probes), 0, 1))

    estimates = Blend(query, weights).distances(
        Signals(
            mosaics=mosaics,
            textures=lambda: codes.squared_gaps(_TEXTURES, query) / 2,
            outlines=lambda: outline_estimates(codes, query),
            model=lambda section: codes.squared_gaps(learned_view(section, _EMBEDDING_DIRECTIONS), query) / 2,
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
    learned=(EMBEDDING,),
    views=lambda sections: (_FIGURES, _TEXTURES, OUTLINES, _GROUNDS, *_embeddings(sections), _lists(sections)),
    pick=_pick,
    budget=160,
    weights=_WEIGHTS,
    model_weight=_model_weight,
    scorer=Similar,
    mirrors=True,
)
