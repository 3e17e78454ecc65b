"""What a text describes, as a model that knows both words and pictures sees it."""

from functools import cached_property

from intarsia.common.arrays import Floats
from intarsia.compare.explanation import Explanation
from intarsia.compare.terms import Terms
from intarsia.records.packing import Batch
from intarsia.records.vectors import cosine_distances
from intarsia.search.blending import proportional, ramped
from intarsia.search.mode import QUERIES, TEXT, Codes, Mode, by_estimates
from intarsia.search.ranking import Asked, Ranking, Stored
from intarsia.search.views import learned_view
from intarsia.sections.learned import Learned, knows_words
from intarsia.sections.words import has_words, words_vector


class Words(Ranking):
    """An example that has no words is taken at what it shows."""

    @cached_property
    def _wanted(self) -> Floats:
        return _wanted(self.query)

    def distances(self, stored: Stored) -> Floats:
        section = _embedding(self.query)
        gaps = cosine_distances(self._wanted, section.vectors(stored[section]))
        fit = section.fit
        return (
            ramped(gaps, fit.text_close, fit.text_borderline, 1)
            if has_words(self.query)
            else proportional(gaps, fit.photo_borderline)
        )

    def explain(self, stored: Stored) -> list[Explanation]:
        return [Explanation(Terms(text=cost), []) for cost in self.distances(stored).tolist()]


def estimate(codes: Codes, asked: Asked) -> Floats:
    return -codes.products(learned_view(_embedding(asked.query)), _wanted(asked.query))


def _embedding(query: Batch) -> Learned:
    return next(filter(knows_words, query))


def _wanted(query: Batch) -> Floats:
    section = _embedding(query)
    return words_vector(query, section) if has_words(query) else section.vectors(query[section])[0]


WORDS_ALONE = Mode(
    name="words",
    title="Words",
    description="What a text describes.",
    queries=(TEXT,),
    examples=QUERIES,
    default_for=(TEXT,),
    sections=(),
    also_reads=knows_words,
    reads_text=True,
    views=lambda sections: map(learned_view, filter(knows_words, sections)),
    pick=by_estimates(estimate),
    budget=400,
    weights=Terms(text=1.0),
    scorer=Words,
)
