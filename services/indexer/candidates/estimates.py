"""Estimates, from codes alone, of what the matcher would make of a query. Lower is closer."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from intarsia import blending
from intarsia.arrays import Floats, Integers, Rows
from intarsia.indexer.candidates import views
from intarsia.indexer.candidates.coder import Coder
from intarsia.indexer.candidates.views import View
from intarsia.indexer.column import Column
from intarsia.matcher import alignment, outlines
from intarsia.matcher.colours import absence
from intarsia.records import regions
from intarsia.records.packing import Batch
from intarsia.records.pairs import PAIRS
from intarsia.records.palette import palette
from intarsia.records.regions import REGIONS
from intarsia.weights import Terms

# Fitted: the aligned distance at no agreement of overlays, and its fall to full agreement.
_UNALIGNED, _FALL = 0.8, 0.65
# Fitted: how the gap between two outlines grows with the gap between their invariants.
_GAP_PER_INVARIANT = 0.77
# Raising it picks more by whether every wanted colour is there, and less by their shares.
_ABSENCE_GAIN = 2.0
_MOST_REFINED = 30_000


class Estimates(NamedTuple):
    """For one query and some slots."""

    coder: Coder
    codes: Mapping[str, Column]
    slots: Integers
    query: Batch
    weights: Terms
    mirror: bool

    def similar(self) -> Floats:
        return blending.SimilarBlend(self.query, self.weights).distances(
            regions=self._aligned_figures,
            texture=lambda: self._squared_gaps(views.TEXTURE) / 2,
            outline=self._outlines,
            model=lambda: self._squared_gaps(views.EMBEDDING) / 2,
            ground=lambda: self.codes["ground"].values[self.slots],
        )

    def sketch(self) -> list[Floats]:
        if not self.weights.layout:
            return [self.colours()]
        probes = [
            views.FRAME_OVERLAY.probe(way.query, way.query_box, self.weights)
            for facing in self._facings()
            for way in alignment.SKETCH.align(facing, facing, self.weights)
        ]
        return [-self._best_products(views.FRAME, probes)]

    def shape(self) -> Floats:
        """In a large collection, the model is asked only about the nearer outlines."""
        if not self.weights.shape or len(self.slots) <= _MOST_REFINED:
            return self._shapes()
        return self._refined(self._squared_gaps(views.OUTLINE), lambda near, _: near._shapes())

    def _shapes(self) -> Floats:
        return blending.shape_distances(self.weights, self._outlines, lambda: self._squared_gaps(views.STENCIL) / 2)

    def colours(self) -> Floats:
        """A close mix, enough of each wanted colour, and an object near to each. The last two take a pass a colour."""
        colours, shares = palette(self.query[REGIONS])
        tones = regions.to_tones(colours)
        probes = views.TONES.mixed(tones[:, :, None], np.ones((len(tones), 1)))
        mix = np.sqrt(self._squared_gaps(views.COLOURS))
        rough = mix + _ABSENCE_GAIN * (1 - self._best_products(views.PARTNERS, [probes.mean(axis=0)]))

        def closer(near: "Estimates", places: Integers) -> Floats:
            amounts, partners = (
                np.column_stack([near._best_products(view, [probe]) for probe in probes])
                for view in (views.COLOURS, views.PARTNERS)
            )
            shortfall = 1 - np.minimum(amounts / (probes @ (shares @ probes)), 1) @ shares
            return np.asarray(mix[places] + shortfall + _ABSENCE_GAIN * absence(np.clip(1 - partners, 0, 1)))

        return self._refined(rough, closer)

    def _refined(self, rough: Floats, closer: Callable[["Estimates", Integers], Floats]) -> Floats:
        """The closer estimate for the slots that are best by the rough one. The others follow."""
        last = min(_MOST_REFINED, len(rough) - 1)
        places = np.flatnonzero(rough <= np.partition(rough, last)[last])
        refined = closer(self._replace(slots=self.slots[places]), places)
        rough += refined.max() - rough.min()
        rough[places] = refined
        return rough

    def object_pairs(self) -> Floats:
        tones, in_use = views.object_tones(self.query[PAIRS])
        return -self._best_products(
            views.PARTNERS, [*views.TONES.mixed(tones, self.query[PAIRS]["root_areas"] * in_use)]
        )

    def feature_elements(self, own_codes: Integers) -> Floats:
        differing = (self.codes["elements"].values[self.slots] != own_codes).mean(axis=1, dtype=np.float32)
        hues = np.sqrt(self._squared_gaps(views.HUES)) / 5
        return np.asarray(self.weights.colour * hues + self.weights.shape * differing)

    def _aligned_figures(self) -> Floats:
        if not self.weights.layout:  # Places do not matter, and the texture vector already speaks for the colours.
            return np.full(len(self.slots), blending.BORDERLINE, np.float32)
        probes = [views.FIGURE_OVERLAY.probe(facing, facing["figure"][0], self.weights) for facing in self._facings()]
        return np.asarray(np.clip(_UNALIGNED - _FALL * self._best_products(views.FIGURE, probes), 0, 1))

    def _outlines(self) -> Floats:
        return outlines.distances_of(_GAP_PER_INVARIANT**2 * self._squared_gaps(views.OUTLINE))

    def _facings(self) -> list[Rows]:
        rows = self.query[REGIONS]
        return [rows, regions.mirrored(rows)] if self.mirror else [rows]

    def _best_products(self, view: View, probes: list[Floats]) -> Floats:
        projection, codes = self.coder.projections[view], self.codes[view.name].values
        best, *others = (projection.products(probe, codes, self.slots) for probe in probes)
        for other in others:
            np.maximum(best, other, out=best)
        return best

    def _squared_gaps(self, view: View) -> Floats:
        vector = view.vectors(self.query[view.section])[0]
        return self.coder.projections[view].squared_gaps(vector, self.codes[view.name].values, self.slots)
