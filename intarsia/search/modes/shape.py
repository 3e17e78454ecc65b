"""The outline alone, and what the models make of the bare silhouette."""

from collections.abc import Callable

import numpy as np

from intarsia.common.arrays import Floats, Rows
from intarsia.compare import neighbours, outlines
from intarsia.compare.explanation import Explanation, Pair
from intarsia.compare.terms import Terms
from intarsia.records.mosaic import OBJECTS
from intarsia.records.packing import Batch
from intarsia.search.blending import blended, blended_models, scaled
from intarsia.search.mode import Codes, Mode, by_estimates
from intarsia.search.ranking import Asked, Reranked, Stored
from intarsia.search.views import VectorView, learned_view
from intarsia.sections.learned import STENCIL, Learned, joined_vectors, learned_in, model_distances
from intarsia.sections.outline import INVARIANTS, OUTLINE, outline_vectors
from intarsia.sections.regions import REGIONS

# Raising it orders the results more by their neighbours, and less by the query itself.
_DIFFUSION_WEIGHT = 2.0
# Raising the first lets outlines count for less in finding those neighbours, and the second the models for more.
_OUTLINE_LENGTH, _STENCIL_GAIN = 1.6, 0.85
# How the gap between two outlines grows with the gap between their invariants, fitted to the exact distances.
_GAP_PER_INVARIANT = 0.77
_STENCIL_DIRECTIONS = 64

OUTLINES = VectorView(name="outline", section=OUTLINE, vectors=outline_vectors, width=INVARIANTS, kept=48)


class Shape(Reranked):
    reranking_weight = _DIFFUSION_WEIGHT

    def check_query(self) -> None:
        self.require_figure()

    def distances(self, stored: Stored) -> Floats:
        return blended(
            (self.weights.shape, lambda: outlines.compare(self.query[OUTLINE], stored[OUTLINE])[0]),
            (self.weights.model, lambda: self._stencils(stored)),
        )

    def explain(self, stored: Stored) -> list[Explanation]:
        """The figure is the one thing compared, so the objects that stand for it are the one pair."""
        shapes, mirrored = outlines.compare(self.query[OUTLINE], stored[OUTLINE])
        models = self._stencils(stored) if self.weights.model else np.zeros(len(shapes))
        rows, (own,) = stored[REGIONS], _figure_objects(self.query[REGIONS])
        boxes, found = rows["figure"] / np.tile(rows["size"], 2), []
        for image, partner in enumerate(_figure_objects(rows)):
            costs = Terms(shape=float(shapes[image]), model=float(models[image]))
            pairs = [Pair(own, partner, costs)] if min(own, partner) >= 0 else []
            found.append(Explanation(costs, pairs, tuple(boxes[image].tolist()), bool(mirrored[image])))
        return found

    def vectors(self, batch: Batch) -> Floats:
        traced = outline_vectors(batch[OUTLINE]) / _OUTLINE_LENGTH
        return np.hstack([traced, _STENCIL_GAIN * joined_vectors(batch, STENCIL)]) if self.weights.model else traced

    def reranking_costs(self, vectors: Floats) -> Floats:
        return -neighbours.relevance(vectors)

    def _stencils(self, stored: Stored) -> Floats:
        return _stencil_costs(self.query, lambda section: model_distances(section, self.query, stored))


def outline_estimates(codes: Codes, query: Batch) -> Floats:
    return outlines.distances_of(_GAP_PER_INVARIANT**2 * codes.squared_gaps(OUTLINES, query))


def _stencil_costs(query: Batch, cosine: Callable[[Learned], Floats]) -> Floats:
    return blended_models(learned_in(query, STENCIL), lambda each: scaled(cosine(each), each.fit.stencil_borderline))


def _model_weight(query: Batch) -> float:
    seen = [section for section in learned_in(query, STENCIL) if query[section]["vector"].any()]
    return max((section.fit.stencil_weight for section in seen), default=0.0)


def _estimate(codes: Codes, asked: Asked) -> Floats:
    """In a large collection, the models are asked only about the nearer outlines."""
    query, weights = asked.query, asked.weights

    def closer(near: Codes, _: object = None) -> Floats:
        def cosine(section: Learned) -> Floats:
            return near.squared_gaps(learned_view(section, _STENCIL_DIRECTIONS), query) / 2

        return blended(
            (weights.shape, lambda: outline_estimates(near, query)),
            (weights.model, lambda: _stencil_costs(query, cosine)),
        )

    return codes.refined(codes.squared_gaps(OUTLINES, query), closer) if weights.shape else closer(codes)


def _figure_objects(rows: Rows) -> list[int]:
    """For each row, the object whose box is most nearly the figure's, or -1."""
    gaps = np.abs(rows["boxes"].astype(np.float32) - rows["figure"][..., None]).sum(axis=1)
    gaps[np.arange(OBJECTS) >= rows["count"][:, None]] = np.inf
    return list(np.where(rows["count"] > 0, gaps.argmin(axis=1), -1).tolist())


SHAPE = Mode(
    name="shape",
    title="Shape",
    description="The outline alone, whatever its colour, size or turn.",
    sections=(REGIONS, OUTLINE),
    learned=(STENCIL,),
    views=lambda sections: (
        OUTLINES,
        *(learned_view(section, _STENCIL_DIRECTIONS) for section in learned_in(sections, STENCIL)),
    ),
    pick=by_estimates(_estimate),
    budget=400,
    weights=Terms(shape=1.0),
    model_weight=_model_weight,
    scorer=Shape,
)
