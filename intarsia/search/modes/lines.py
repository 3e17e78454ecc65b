"""A line drawing, by its form: where its edges run, and what a model takes it for."""

import numpy as np

from intarsia.common.arrays import Floats, Mask, Rows
from intarsia.compare import edge_fields
from intarsia.compare.explanation import Explanation
from intarsia.compare.figures import explain_figures
from intarsia.compare.terms import Terms
from intarsia.records.packing import Batch
from intarsia.records.vectors import cosine_distances
from intarsia.scene.line_art import filled_in
from intarsia.search.blending import ramped
from intarsia.search.mode import Codes, Mode, Takeover, by_estimates
from intarsia.search.modes.sketch import SKETCH
from intarsia.search.ranking import Asked, Ranking, Stored
from intarsia.search.views import VectorView, learned_view
from intarsia.sections.edges import CELLS, DIRECTIONS, EDGES, edge_vectors, mirrored_edges
from intarsia.sections.learned import Learned, knows_words
from intarsia.sections.regions import REGIONS

# Raising a borderline raises the scores: it is the gap that scores 0.5, between edges and between embeddings.
_EDGE_BORDERLINE, _MODEL_BORDERLINE = 0.59, 0.785
# Raising it brings the scores nearer to 0.5.
_SPAN = 0.4
# Raising it finds other drawings before photos.
_KEPT_STYLE = 0.1
# How the gap between two fields grows with that between their codes, which cannot slip.
_GAP_PER_CODE_GAP = 0.75

_FIELDS = VectorView(name="edges", section=EDGES, vectors=edge_vectors, width=CELLS * CELLS * DIRECTIONS, kept=64)


class Lines(Ranking):
    def check_query(self) -> None:
        self.require_figure()

    def distances(self, stored: Stored) -> Floats:
        return _blended(self.weights, self._edge_costs(stored)[0], self._model_costs(stored))

    def explain(self, stored: Stored) -> list[Explanation]:
        (edges, mirrored), models = self._edge_costs(stored), self._model_costs(stored).tolist()
        costs = (Terms(shape=shape, model=model) for shape, model in zip(edges.tolist(), models, strict=True))
        return explain_figures(self.query[REGIONS], stored[REGIONS], costs, mirrored)

    def _edge_costs(self, stored: Stored) -> tuple[Floats, Mask]:
        gaps = np.array([edge_fields.distances(facing, stored[EDGES]) for facing in _facings(self.asked)])
        return _costs(gaps.min(axis=0), _EDGE_BORDERLINE), gaps.argmin(axis=0) > 0

    def _model_costs(self, stored: Stored) -> Floats:
        if not self.weights.model:
            return np.zeros(len(stored[EDGES]), np.float32)
        section, wanted = _drawn(self.query)
        return _costs(cosine_distances(wanted, section.vectors(stored[section])), _MODEL_BORDERLINE)


def _facings(asked: Asked) -> list[Rows]:
    return [asked.query[EDGES], mirrored_edges(asked.query[EDGES])] if asked.search.mirror else [asked.query[EDGES]]


def _drawn(query: Batch) -> tuple[Learned, Floats]:
    section = next(filter(knows_words, query))
    return section, section.vectors(query[section], _KEPT_STYLE)[0]


def _costs(gaps: Floats, borderline: float) -> Floats:
    return ramped(gaps, borderline - _SPAN, borderline, borderline + _SPAN)


def _blended(weights: Terms, edges: Floats, models: Floats | float) -> Floats:
    """Neither is ever sure of a drawing, so the mean is arithmetic."""
    return np.asarray((weights.shape * edges + weights.model * models) / (weights.shape + weights.model))


def _estimate(codes: Codes, asked: Asked) -> Floats:
    squares = np.min([codes.squared_gaps(_FIELDS, {EDGES: facing}) for facing in _facings(asked)], axis=0)
    edges = _GAP_PER_CODE_GAP * np.sqrt(squares)
    if not asked.weights.model:
        return np.asarray(edges)
    section, wanted = _drawn(asked.query)
    return _blended(asked.weights, edges, -codes.products(learned_view(section), wanted))


LINES = Mode(
    name="lines",
    title="Line drawing",
    description="A drawing of lines, by its form. A sketch that is one comes here by itself.",
    sections=(REGIONS, EDGES),
    also_reads=knows_words,
    takes_over=Takeover(SKETCH.name, EDGES, lambda rows: bool(rows["is_line_art"][0])),
    shown_to_models=filled_in,
    views=lambda sections: (_FIELDS, *map(learned_view, filter(knows_words, sections))),
    pick=by_estimates(_estimate),
    budget=600,
    weights=Terms(shape=0.75),
    model_weight=lambda query: float(any(map(knows_words, query))),
    scorer=Lines,
    queries=("image", "id", "sketch"),
    mirrors=True,
    keeps_canvas=True,
)
