"""A plugin, as docs/architecture.md describes: two sections, a view and a mode that finds images as bright."""

import numpy as np

from intarsia.compare.explanation import Explanation
from intarsia.compare.terms import Terms
from intarsia.records.section import Section, VaryingSection
from intarsia.search.mode import Mode, by_estimates
from intarsia.search.ranking import Ranking
from intarsia.search.registry import Registry
from intarsia.search.views import VectorView

_LEVELS = np.dtype([("levels", "u1", 3)])
_ROW = np.dtype([("row", "<u2")])

BRIGHTNESS = Section(
    name="brightness",
    dtype=_LEVELS,
    side=32,
    extract=lambda scene: np.array([(scene.picture[..., :3].mean(axis=(0, 1)),)], _LEVELS),
)
DARK_ROWS = VaryingSection(
    name="dark-rows",
    dtype=_ROW,
    side=600,
    most_items=600,
    extract=lambda scene: np.flatnonzero(scene.picture[..., :3].max(axis=(1, 2)) < 10).astype(_ROW),
)
LEVELS = VectorView(name="levels", section=BRIGHTNESS, vectors=lambda rows: rows["levels"] / 255, width=3, kept=4)


class AsBright(Ranking):
    def distances(self, stored):
        gaps = LEVELS.vectors(stored[BRIGHTNESS]) - LEVELS.vectors(self.query[BRIGHTNESS])
        dark = np.array([len(rows) for rows in stored[DARK_ROWS]["items"]]) - len(self.query[DARK_ROWS]["items"][0])
        return (np.abs(gaps).mean(axis=1) + np.abs(dark) / DARK_ROWS.most_items) / 2

    def explain(self, stored):
        return [Explanation(Terms(colour=float(distance)), []) for distance in self.distances(stored)]


AS_BRIGHT = Mode(
    name="as-bright",
    title="As bright",
    description="The same mean colour, and as many black rows.",
    queries=("image", "id"),
    sections=(BRIGHTNESS, DARK_ROWS),
    views=lambda _: [LEVELS],
    pick=by_estimates(lambda codes, asked: codes.squared_gaps(LEVELS, asked.query)),
    budget=50,
    weights=Terms(colour=1.0),
    scorer=AsBright,
)
PLUGIN = Registry(sections=(BRIGHTNESS, DARK_ROWS), modes=(AS_BRIGHT,))
