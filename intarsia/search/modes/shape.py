"""The outline alone, and what the models make of the bare silhouette."""

from collections.abc import Callable

import numpy as np

from intarsia.common.arrays import Floats
from intarsia.compare import neighbours, outlines
from intarsia.compare.explanation import Explanation
from intarsia.compare.figures import explain_figures
from intarsia.compare.terms import Terms
from intarsia.records.packing import Batch
from intarsia.search.blending import blended, blended_models, scaled
from intarsia.search.mode import Codes, Mode, by_estimates
from intarsia.search.ranking import Asked, Reranked, Stored
from intarsia.search.views import VectorView, learned_view
from intarsia.sections.learned import Learned, is_stencil, joined_vectors, model_distances
from intarsia.sections.outline import INVARIANTS, OUTLINE, outline_vectors
from intarsia.sections.regions import REGIONS

# Raising it orders the results more by their neighbours, and less by the query itself.
_DIFFUSION_WEIGHT = 2.0
# Raising the first lets outlines count for less in finding those neighbours, and the second the models for more.
_OUTLINE_LENGTH, _STENCIL_GAIN = 1.6, 0.85
# How the gap between two outlines grows with the gap between their invariants, fitted to the exact distances.
_GAP_PER_INVARIANT = 0.77

OUTLINES = VectorView(name="outline", section=OUTLINE, vectors=outline_vectors, width=INVARIANTS, kept=48)


class Shape(Reranked):
    borderline = 0.385
    reranking_weight = _DIFFUSION_WEIGHT

    def check_query(self) -> None:
        self.require_figure()

    def distances(self, stored: Stored) -> Floats:
        return blended(
            (self.weights.shape, lambda: outlines.compare(self.query[OUTLINE], stored[OUTLINE])[0]),
            (self.weights.model, lambda: self._stencils(stored)),
        )

    def explain(self, stored: Stored) -> list[Explanation]:
        shapes, mirrored = outlines.compare(self.query[OUTLINE], stored[OUTLINE])
        models = self._stencils(stored) if self.weights.model else np.zeros(len(shapes))
        costs = (Terms(shape=shape, model=model) for shape, model in zip(shapes.tolist(), models.tolist(), strict=True))
        return explain_figures(self.query[REGIONS], stored[REGIONS], costs, mirrored)

    def vectors(self, batch: Batch) -> Floats:
        traced = outline_vectors(batch[OUTLINE]) / _OUTLINE_LENGTH
        return (
            np.hstack([traced, _STENCIL_GAIN * joined_vectors(batch, _shares(batch))]) if self.weights.model else traced
        )

    def reranking_costs(self, vectors: Floats) -> Floats:
        return -neighbours.relevance(vectors)

    def _stencils(self, stored: Stored) -> Floats:
        return _stencil_costs(self.query, lambda section: model_distances(section, self.query, stored))


def outline_estimates(codes: Codes, query: Batch) -> Floats:
    return outlines.distances_of(_GAP_PER_INVARIANT**2 * codes.squared_gaps(OUTLINES, query))


def _shares(query: Batch) -> dict[Learned, float]:
    return {section: section.fit.stencil_weight for section in filter(is_stencil, query)}


def _stencil_costs(query: Batch, cosine: Callable[[Learned], Floats]) -> Floats:
    return blended_models(_shares(query), lambda each: scaled(cosine(each), each.fit.stencil_borderline))


def _model_weight(query: Batch) -> float:
    seen = [section for section in filter(is_stencil, query) if query[section]["vector"].any()]
    return max((section.fit.stencil_weight for section in seen), default=0.0)


def _estimate(codes: Codes, asked: Asked) -> Floats:
    """In a large collection, the models are asked only about the nearer outlines."""
    query, weights = asked.query, asked.weights

    def closer(near: Codes, _: object = None) -> Floats:
        def cosine(section: Learned) -> Floats:
            return near.squared_gaps(learned_view(section), query) / 2

        return blended(
            (weights.shape, lambda: outline_estimates(near, query)),
            (weights.model, lambda: _stencil_costs(query, cosine)),
        )

    return codes.refined(codes.squared_gaps(OUTLINES, query), closer) if weights.shape else closer(codes)


SHAPE = Mode(
    name="shape",
    title="Shape",
    description="The outline alone, whatever its colour, size or turn.",
    sections=(REGIONS, OUTLINE),
    also_reads=is_stencil,
    views=lambda sections: (OUTLINES, *map(learned_view, filter(is_stencil, sections))),
    pick=by_estimates(_estimate),
    budget=400,
    weights=Terms(shape=1.0),
    model_weight=_model_weight,
    scorer=Shape,
)
