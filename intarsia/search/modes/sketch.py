"""Rough coloured shapes, loosely placed, laid over the whole of each image."""

from collections.abc import Iterator

import numpy as np

from intarsia.common.arrays import Floats, Rows
from intarsia.compare.alignment import Alignment, Method, facings, frames_of
from intarsia.compare.overlays import Overlay
from intarsia.compare.terms import Terms
from intarsia.compare.verification import Tolerance
from intarsia.records import mosaic
from intarsia.records.palette import piece_shares
from intarsia.search.mode import Codes, Mode, by_estimates
from intarsia.search.modes.colors import COLOUR_VIEWS, colour_estimates
from intarsia.search.ranking import Aligned, Asked, blank_query
from intarsia.search.views import VectorView
from intarsia.sections.regions import REGIONS

_WEIGHTS = Terms(colour=1.0, shape=0.5, layout=0.75)
# Reading white as paper leaves less to match, which must not make every image fit better. Raising it prefers paint.
_UNPAINTED_PENALTY = 0.02
# Raising the first takes greyer tones for paper. Raising the second asks for more of it.
_PAPER_TOLERANCE, _LEAST_PAPER = 2, 0.2


def _canvas(query: Rows, stored: Rows, weights: Terms) -> Iterator[Alignment]:
    """Frame on frame. White that reaches the border may be paint, or may be the paper."""
    yield Alignment(query, frames_of(query)[0], frames_of(stored))
    labels = mosaic.label_grid(query)
    tones = query["pieces"][0, mosaic.TONE].T.astype(np.int32)
    paper = np.abs(tones - (mosaic.FULL, 0, 0)).max(axis=1) <= _PAPER_TOLERANCE
    paper &= np.isin(np.arange(mosaic.PIECES), mosaic.border(labels))
    if _LEAST_PAPER < paper[labels].mean() < 1:
        yield Alignment(mosaic.without(query, paper), frames_of(query)[0], frames_of(stored), _UNPAINTED_PENALTY)


METHOD = Method(
    _WEIGHTS,
    _canvas,
    Tolerance(patches=16, half_colour=35.0, slip=1, rarity=0.5, exaggeration=0.15, clear_weight=1.0, open_ground=True),
    borderline=Terms(colour=0.28, shape=0.37, texture=0.3, layout=0.31),
)


class Sketch(Aligned):
    method = METHOD

    def check_query(self) -> None:
        if not piece_shares(self.query[REGIONS]).any():
            raise blank_query()


_OVERLAY = Overlay(METHOD)
_FRAMES = VectorView(
    name="frame",
    section=REGIONS,
    vectors=lambda rows: _OVERLAY.vectors(rows, frames_of(rows)),
    width=_OVERLAY.width,
    kept=128,
)


def _estimate(codes: Codes, asked: Asked) -> Floats:
    if not asked.weights.layout:
        return colour_estimates(codes, asked)
    ways = (
        way for each in facings(asked.query[REGIONS], asked.search.mirror) for way in _canvas(each, each, asked.weights)
    )
    return -codes.products(_FRAMES, *(_OVERLAY.probe(way.query, way.query_box, asked.weights) for way in ways))


SKETCH = Mode(
    name="sketch",
    title="Sketch",
    description="Rough shapes, loosely placed. Blank canvas matches anything.",
    default_for=("sketch",),
    sections=(REGIONS,),
    views=lambda _: (_FRAMES, *COLOUR_VIEWS),
    pick=by_estimates(_estimate),
    budget=600,
    weights=_WEIGHTS,
    scorer=Sketch,
    mirrors=True,
    keeps_canvas=True,
)
