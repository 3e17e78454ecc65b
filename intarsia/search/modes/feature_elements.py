"""Li and Zhang's method: hue regions, and wavelet edge moments coded by the collection's codebooks."""

import numpy as np

from intarsia.common.arrays import Floats, Mask, Rows
from intarsia.compare import feature_elements
from intarsia.compare.explanation import Explanation
from intarsia.compare.terms import Terms
from intarsia.scene.hue_regions import MAX_REGIONS, NEUTRAL_CHROMA
from intarsia.search.mode import Codes, Mode, by_estimates
from intarsia.search.ranking import Asked, Ranking, Stored
from intarsia.search.views import ClusterView, VectorView
from intarsia.sections.elements import ELEMENTS, HUE_UNITS, PARAMETERS, UNITS, VECTORS

_HUE_BINS, _GREY_BINS = 12, 3
# A region's parameters are counted from this usual value, and its chroma as a share of this.
_USUAL_PARAMETER, _VIVID_CHROMA = 0.4, 100
# Raising the gain picks candidates more by parameters and less by areas. Raising the size does so less for small bands.
_PARAMETER_GAIN, _SMALL_BAND = 2, 0.02
# The gap between two vectors of hues that stands for a colour cost of 1. Raising it picks more by shape.
_FULL_GAP = 5


class FeatureElements(Ranking):
    borderline = 0.37

    def distances(self, stored: Stored) -> Floats:
        return feature_elements.distances(*self._compared(stored), self.weights)

    def explain(self, stored: Stored) -> list[Explanation]:
        return feature_elements.explain(*self._compared(stored))

    def _compared(self, stored: Stored) -> tuple[Rows, Rows, Mask]:
        differs = stored.notes.reshape(len(stored.notes), -1, len(VECTORS))[:, self.asked.number]
        return self.query[ELEMENTS], stored[ELEMENTS], differs


def _hues(rows: Rows) -> Floats:
    """For each band of hues or greys, its area and the parameters of its regions."""
    lightness, chroma, hue = np.moveaxis(rows["colours"].astype(np.float32)[..., None], 2, 0)
    turn = (hue * _HUE_BINS / HUE_UNITS - np.arange(_HUE_BINS) + _HUE_BINS / 2) % _HUE_BINS - _HUE_BINS / 2
    shade = lightness / UNITS * (_GREY_BINS - 1) - np.arange(_GREY_BINS)
    is_grey = chroma < NEUTRAL_CHROMA
    bands = np.dstack([(1 - np.abs(turn)) * ~is_grey, (1 - np.abs(shade)) * is_grey]).clip(0)
    areas = rows["parameters"][..., 0] ** 2.0 * (np.arange(MAX_REGIONS) < rows["count"][:, None])
    bands *= (areas / np.maximum(areas.sum(axis=1, keepdims=True), 1))[..., None]
    parameters = np.dstack([lightness / UNITS, chroma / _VIVID_CHROMA, rows["parameters"] / UNITS]) - _USUAL_PARAMETER
    sizes = bands.sum(axis=1)[..., None]
    features = np.dstack([np.sqrt(sizes), _PARAMETER_GAIN * bands.mT @ parameters / np.sqrt(sizes + _SMALL_BAND)])
    return features.reshape(len(rows), -1).astype(np.float32)


_HUES = VectorView(
    name="hues", section=ELEMENTS, vectors=_hues, width=(_HUE_BINS + _GREY_BINS) * (3 + len(PARAMETERS)), kept=48
)
_SHAPES = ClusterView(name="elements", section=ELEMENTS, least_images=1)


def _estimate(codes: Codes, asked: Asked) -> Floats:
    differing = codes.differences(_SHAPES, asked.query)[:, 0].mean(axis=1, dtype=np.float32)
    hues = np.sqrt(codes.squared_gaps(_HUES, asked.query)) / _FULL_GAP
    return np.asarray(asked.weights.colour * hues + asked.weights.shape * differing)


FEATURE_ELEMENTS = Mode(
    name="feature-elements",
    title="Feature elements",
    description="Regions of one hue, and the moments of edges.",
    sections=(ELEMENTS,),
    views=lambda _: (_SHAPES, _HUES),
    pick=by_estimates(_estimate),
    budget=2000,
    weights=Terms(colour=0.75, shape=0.25),
    scorer=FeatureElements,
    notes=lambda codes, queries: codes.differences(_SHAPES, queries),
)
