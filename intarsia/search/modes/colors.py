"""The main colours and their shares, wherever they are."""

from functools import cached_property

import numpy as np

from intarsia.common.arrays import Floats, Integers
from intarsia.common.boxes import WHOLE
from intarsia.compare import colours
from intarsia.compare.explanation import Explanation
from intarsia.compare.terms import Terms
from intarsia.compare.tone_features import TONES
from intarsia.errors import InvalidArgumentError
from intarsia.records.mosaic import TONE, to_tones
from intarsia.records.objects import Objects
from intarsia.records.palette import Palette, palette, piece_shares
from intarsia.search.mode import Codes, Mode, by_estimates
from intarsia.search.modes.object_pairs import PARTNERS
from intarsia.search.ranking import Asked, Ranking, Stored
from intarsia.search.views import VectorView
from intarsia.sections.regions import REGIONS

# Raising it picks candidates more by whether every wanted colour is there, and less by their shares.
_ABSENCE_GAIN = 2.0


class Colours(Ranking):
    borderline = 0.24

    @cached_property
    def _wanted(self) -> Palette:
        return palette(self.query[REGIONS])

    def check_query(self) -> None:
        if not len(self._wanted.shares):
            raise InvalidArgumentError("the query is fully transparent, so it has no colours", "BAD_QUERY")

    def distances(self, stored: Stored) -> Floats:
        return colours.distances(self._wanted, stored[REGIONS])

    def explain(self, stored: Stored) -> list[Explanation]:
        return colours.explain(self._wanted, stored[REGIONS])

    def query_objects(self) -> Objects:
        wanted, shares = self._wanted
        return Objects(wanted, np.tile(WHOLE, (len(shares), 1)), shares, np.empty((len(shares), 0)))


_MIXES = VectorView(
    name="colours",
    section=REGIONS,
    vectors=lambda rows: TONES.mixed(rows["pieces"][:, TONE], piece_shares(rows)),
    width=TONES.width,
    kept=48,
)
COLOUR_VIEWS = _MIXES, PARTNERS


def colour_estimates(codes: Codes, asked: Asked) -> Floats:
    """A close mix, enough of each wanted colour, and an object near to each. The last two take a pass a colour."""
    wanted, shares = palette(asked.query[REGIONS])
    probes = TONES.mixed(to_tones(wanted)[:, :, None], np.ones((len(wanted), 1)))
    mix = np.sqrt(codes.squared_gaps(_MIXES, asked.query))

    def closer(near: Codes, places: Integers) -> Floats:
        amounts, partners = (np.column_stack([near.products(view, probe) for probe in probes]) for view in COLOUR_VIEWS)
        shortfall = 1 - np.minimum(amounts / (probes @ (shares @ probes)), 1) @ shares
        return np.asarray(mix[places] + shortfall + _ABSENCE_GAIN * colours.absence(np.clip(1 - partners, 0, 1)))

    return codes.refined(mix + _ABSENCE_GAIN * (1 - codes.products(PARTNERS, probes.mean(axis=0))), closer)


COLORS = Mode(
    name="colors",
    title="Colours",
    description="The main colours and their shares, wherever they are.",
    default_for=("palette",),
    sections=(REGIONS,),
    views=lambda _: COLOUR_VIEWS,
    pick=by_estimates(colour_estimates),
    budget=600,
    weights=Terms(colour=1.0),
    scorer=Colours,
)
