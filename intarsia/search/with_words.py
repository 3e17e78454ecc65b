"""Any mode's query, together with words. A result must fit both, so the worse of the two counts most."""

from dataclasses import replace
from functools import cache
from typing import Self

import numpy as np

from intarsia.common.arrays import Floats, Integers
from intarsia.compare.borderline import centred
from intarsia.compare.explanation import Explanation
from intarsia.records.objects import Objects
from intarsia.records.packing import Batch
from intarsia.search.mode import TEXT, Budget, Codes, Mode
from intarsia.search.modes import words
from intarsia.search.ranking import Asked, Ranking, Stored
from intarsia.sections.learned import knows_words

# For each candidate, how many of the best by the words the mode picks among. Raising it asks less of the words.
_WORDED_PER_CANDIDATE = 20


@cache
def with_words(mode: Mode) -> Mode:
    class WithWords(_Both):
        base = mode

    def pick(codes: Codes, asked: Asked, budget: Budget) -> Integers:
        """The best by each part, and the mode's best among many that fit the words."""
        estimates = words.estimate(codes, asked)
        picked = [codes.lowest(estimates, budget.picks)]
        if _text_share(asked) < 1:
            worded = codes.only(codes.lowest(estimates, _WORDED_PER_CANDIDATE * budget.picks))
            picked += [mode.pick(among, asked, budget._replace(is_open=False)) for among in (codes, worded)]
        return np.unique(np.concatenate(picked))

    return replace(
        mode,
        also_reads=lambda section: mode.also_reads(section) or knows_words(section),
        reads_text=True,
        words_replace=lambda section: knows_words(section) and not mode.also_reads(section),
        views=lambda sections: (*mode.views(sections), *words.WORDS_ALONE.views(sections)),
        pick=pick,
        scorer=WithWords,
        widening_rounds=0,
    )


class _Both(Ranking):
    base: Mode

    def __init__(self, asked: Asked, own: Ranking | None = None) -> None:
        super().__init__(asked)
        self._own, self._words, self._share = own or self.base.scorer(asked), words.Words(asked), _text_share(asked)

    def check_query(self) -> None:
        self._own.check_query()

    def of_example(self, example: Batch, number: int) -> Self:
        own = self._own.of_example(example, number)
        return type(self)(own.asked, own)

    def query_objects(self) -> Objects:
        return self._own.query_objects()

    def distances(self, stored: Stored) -> Floats:
        return np.asarray(np.sqrt(sum(self._squares(stored))))

    def explain(self, stored: Stored) -> list[Explanation]:
        if self._share == 1:
            return self._words.explain(stored)
        own, worded = self._squares(stored)
        shares = np.divide(worded, own + worded, out=np.full_like(own, self._share), where=own + worded > 0)
        costs = self._words.distances(stored).tolist()
        return [
            why._replace(costs=why.costs._replace(text=cost), shares=((self.base.name, 1 - share), (TEXT, share)))
            for why, cost, share in zip(self._own.explain(stored), costs, shares.tolist(), strict=True)
        ]

    def _squares(self, stored: Stored) -> tuple[Floats, Floats]:
        worded = self._share * self._words.distances(stored) ** 2
        own = centred(self._own.distances(stored), self._own.borderline) if self._share < 1 else worded
        return (1 - self._share) * own**2, worded


def _text_share(asked: Asked) -> float:
    return asked.weights.text / sum(asked.weights)
