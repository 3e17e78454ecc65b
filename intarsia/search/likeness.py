"""How `similar` blends its signals: aligned mosaics, textures, outlines, silhouettes and the models' embeddings."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from intarsia.common.arrays import Floats, Integers
from intarsia.compare.borderline import BORDERLINE
from intarsia.compare.terms import Terms
from intarsia.records.mosaic import CLEAR, FILLED, artwork, grounds
from intarsia.records.packing import Batch
from intarsia.search.blending import Measure, blended, blended_models, proportional, scaled
from intarsia.sections.learned import UNSEEN, Learned, is_embedding
from intarsia.sections.regions import REGIONS
from intarsia.sections.silhouettes import SILHOUETTE, one_colour

WEIGHTS = Terms(colour=1.0, shape=1.5, texture=0.25, layout=0.5)


class SimilarFit(NamedTuple):
    """benchmarks/refit.py fits these."""

    # Raising a borderline raises the scores: it is the distance that scores 0.5.
    mosaic_borderline: float = 0.36
    texture_borderline: float = 0.35
    silhouette_borderline: float = 0.06
    # Raising a share lets that signal count for more, where the aligned mosaics count 1.
    photo_texture_share: float = 1.0
    artwork_outline_share: float = 0.23
    # Raising it lets the silhouette of a one-coloured query count for more, beside all the visual weights as 1.
    silhouette_share: float = 5.0
    # Between a cut-out and a filled frame, a model mostly sees that one has an outline and the other none.
    # Raising this, up to 1, believes it more there.
    trust_across_grounds: float = 0.3


FIT = SimilarFit()


class Signals(NamedTuple):
    """How far some images are from a query in each respect. Textures and models give cosine distances."""

    mosaics: Measure
    textures: Measure
    outlines: Measure
    silhouettes: Measure
    model: Callable[[Learned], Floats]
    grounds: Callable[[], Integers]
    """What each image's figure stands on."""


class Blend:
    """The query decides how far it is a photo or artwork, and with that each signal's share."""

    def __init__(self, query: Batch, weights: Terms, fit: SimilarFit = FIT) -> None:
        self._fit, self.models, self.artwork = fit, model_weights(query), _artwork(query)
        self._ground = int(grounds(query[REGIONS])[0])
        visual = weights.visual.sum()
        emphasis = WEIGHTS.visual.sum() / visual if visual else 0.0
        surface = emphasis * (weights.colour + weights.texture) / (WEIGHTS.colour + WEIGHTS.texture)
        shape = emphasis * weights.shape / WEIGHTS.shape
        texture = fit.photo_texture_share * (1 - self.artwork) * surface
        outline = fit.artwork_outline_share * self.artwork * shape * (self._ground != FILLED)
        parts = np.array([1, texture, outline])
        silhouette = visual * fit.silhouette_share * _one_colour(query) * _form_before_colour(weights)
        shares = np.append(visual * parts / parts.sum(), [silhouette, weights.model])
        self._mosaic_share, self.texture_share, self._outline_share, self.silhouette_share, self.model_share = (
            shares / shares.sum()
        ).tolist()

    def distances(self, signals: Signals) -> Floats:
        def trusted_models() -> Floats:
            costs = self.model_costs(signals)
            if self.artwork and (differs := (signals.grounds() == CLEAR) != (self._ground == CLEAR)).any():
                trust = _between(1, self._fit.trust_across_grounds, self.artwork)
                costs[differs] = BORDERLINE * (costs[differs] / BORDERLINE) ** trust
            return costs

        def same_silhouettes() -> Floats:
            """Another silhouette is no sign of another subject."""
            return np.minimum(scaled(signals.silhouettes(), self._fit.silhouette_borderline), BORDERLINE)

        return blended(
            (self._mosaic_share, lambda: scaled(signals.mosaics(), self._fit.mosaic_borderline)),
            (self.texture_share, lambda: scaled(signals.textures(), self._fit.texture_borderline)),
            (self._outline_share, lambda: np.where(signals.grounds() == self._ground, signals.outlines(), BORDERLINE)),
            (self.silhouette_share, same_silhouettes),
            (self.model_share, trusted_models),
        )

    def model_costs(self, signals: Signals) -> Floats:
        """To a model, all things on a plain ground are somewhat alike, so the stricter borderline holds."""
        strictness = 1 if self._ground != FILLED else self.artwork

        costs: dict[Learned, Floats] = {}
        for section in self.models:
            gaps = signals.model(section)
            own = proportional(gaps, _between(section.fit.photo_borderline, section.fit.artwork_borderline, strictness))
            costs[section] = np.where(gaps < UNSEEN, own, next(iter(costs.values()), own))  # The first stands in.
        return blended_models(self.models, costs.__getitem__)


def model_weights(query: Batch) -> dict[Learned, float]:
    """The default weight of the models is their sum."""
    how_flat = _artwork(query)
    return {
        each: _between(each.fit.photo_weight, each.fit.artwork_weight, how_flat)
        for each in filter(is_embedding, query)
        if not each.model.photos_only or query[each]["vector"].any()
    }


def _one_colour(query: Batch) -> float:
    return float(one_colour(query[SILHOUETTE])[0]) if SILHOUETTE in query else 0.0


def _form_before_colour(weights: Terms) -> float:
    """1 for the default weights, and 0 once colour counts twice as much as usual beside shape."""
    if not weights.shape:
        return 0.0
    return float(np.clip(2 - weights.colour / weights.shape * WEIGHTS.shape / WEIGHTS.colour, 0, 1))


def _artwork(query: Batch) -> float:
    return max(float(artwork(query[REGIONS])[0]), _one_colour(query))


def _between(photo: float, flat: float, how_flat: float) -> float:
    return photo + how_flat * (flat - photo)
