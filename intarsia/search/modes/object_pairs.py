"""Lee, Chien and Chan's method: objects paired by colour and shape, then their arrangement."""

import numpy as np

from intarsia.common.arrays import Floats, Mask, Rows
from intarsia.compare import object_pairs
from intarsia.compare.explanation import Explanation
from intarsia.compare.tone_features import TONES
from intarsia.records.mosaic import to_tones
from intarsia.scene.knee import MAX_OBJECTS
from intarsia.search.mode import Codes, Mode, by_estimates
from intarsia.search.ranking import Asked, Ranking, Stored
from intarsia.search.views import VectorView
from intarsia.sections.pairs import COLOUR_STEP, PAIRS


class ObjectPairs(Ranking):
    def distances(self, stored: Stored) -> Floats:
        return object_pairs.distances(self.query[PAIRS], stored[PAIRS], self.weights)

    def explain(self, stored: Stored) -> list[Explanation]:
        return object_pairs.explain(self.query[PAIRS], stored[PAIRS], self.weights)


def _object_tones(rows: Rows) -> tuple[Floats, Mask]:
    """(n, 3, objects) tones of PAIRS rows, and which objects there are."""
    return to_tones(rows["colours"] * COLOUR_STEP).mT, np.arange(MAX_OBJECTS) < rows["count"][:, None]


def _partners(rows: Rows) -> Floats:
    """How good a partner the image has for an object of each tone."""
    tones, in_use = _object_tones(rows)
    return np.asarray((TONES.likeness(tones) * in_use[:, None]).max(axis=2) @ TONES.whitening.T)


PARTNERS = VectorView(name="partners", section=PAIRS, vectors=_partners, width=TONES.width, kept=48)


def _estimate(codes: Codes, asked: Asked) -> Floats:
    tones, in_use = _object_tones(asked.query[PAIRS])
    return -codes.products(PARTNERS, *TONES.mixed(tones, asked.query[PAIRS]["root_areas"] * in_use))


OBJECT_PAIRS = Mode(
    name="object-pairs",
    title="Object pairs",
    description="Objects paired by colour and shape, then their arrangement.",
    sections=(PAIRS,),
    views=lambda _: (PARTNERS,),
    pick=by_estimates(_estimate),
    budget=4000,
    weights=object_pairs.DEFAULT_WEIGHTS,
    scorer=ObjectPairs,
)
