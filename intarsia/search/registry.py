"""The tables of sections, modes and models. A plugin is one more set of them."""

import pkgutil
from typing import NamedTuple

from intarsia.common.mode_names import name_of_mode
from intarsia.common.settings import Settings
from intarsia.errors import InvalidArgumentError
from intarsia.models.dinov2 import DINOV2
from intarsia.models.model import Model
from intarsia.models.siglip2 import SIGLIP2
from intarsia.records.section import Section
from intarsia.search.mode import TEXT, Mode
from intarsia.search.modes.colors import COLORS
from intarsia.search.modes.feature_elements import FEATURE_ELEMENTS
from intarsia.search.modes.lines import LINES
from intarsia.search.modes.object_pairs import OBJECT_PAIRS
from intarsia.search.modes.part import PART
from intarsia.search.modes.shape import SHAPE
from intarsia.search.modes.similar import SIMILAR
from intarsia.search.modes.sketch import SKETCH
from intarsia.search.modes.words import WORDS_ALONE
from intarsia.search.with_words import with_words
from intarsia.sections.edges import EDGES
from intarsia.sections.elements import ELEMENTS
from intarsia.sections.outline import OUTLINE
from intarsia.sections.pairs import PAIRS
from intarsia.sections.regions import REGIONS
from intarsia.sections.silhouettes import SILHOUETTE
from intarsia.sections.texture import TEXTURE
from intarsia.v1 import intarsia_pb2 as api


class Registry(NamedTuple):
    sections: tuple[Section, ...] = ()
    modes: tuple[Mode, ...] = ()
    models: tuple[Model, ...] = ()

    def mode(self, name: str, query: str = "image") -> Mode:
        """By its name, or with none the default for this kind of query."""
        for mode in self.modes:
            if mode.name == name or (not name and query in mode.default_for):
                return mode
        raise InvalidArgumentError(
            f"there is no mode {name!r}; use {', '.join(mode.name for mode in self.modes)}", "BAD_MODE"
        )

    def mode_of(self, request: api.SearchRequest | api.AnalyzeImageRequest, query: str = "image") -> Mode:
        if request.mode and request.mode_name:
            raise InvalidArgumentError("give either mode or mode_name", "BAD_MODE")
        mode = self.mode(request.mode_name or name_of_mode(request.mode), query)
        if query == TEXT:  # Words do not tell a whole from a part.
            return self.mode("", TEXT) if mode in (SIMILAR, PART) else mode
        has_words = isinstance(request, api.SearchRequest) and request.query.text
        return with_words(mode) if has_words and not mode.reads_text else mode

    def companions_of(self, name: str) -> list[api.Model]:
        """On artwork they add nothing to the model that they come with, and would take a sixth of the time."""
        listed = {model.name: model for model in self.models}
        companions = [listed[each].message() for each in listed[name].companions] if name in listed else []
        for companion in companions:
            companion.photos_only = True
        return companions


BUILT_IN = Registry(
    sections=(REGIONS, TEXTURE, OUTLINE, SILHOUETTE, EDGES, PAIRS, ELEMENTS),
    modes=(SIMILAR, WORDS_ALONE, SKETCH, LINES, PART, SHAPE, COLORS, OBJECT_PAIRS, FEATURE_ELEMENTS),
    models=(SIGLIP2, DINOV2),
)


def load_registry(settings: Settings) -> Registry:
    """The built-in tables, and then the plugins'. An entry takes the place of an earlier one of its name."""
    tables = zip(BUILT_IN, *map(_plugin, settings.plugins), strict=True)
    return Registry._make(tuple({entry.name: entry for part in table for entry in part}.values()) for table in tables)


def _plugin(name: str) -> Registry:
    try:
        plugin = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InvalidArgumentError(f"INTARSIA_PLUGINS: cannot load {name!r}: {error}", "BAD_SETTING") from None
    if not isinstance(plugin, Registry):
        raise InvalidArgumentError(f"INTARSIA_PLUGINS: {name!r} is not a Registry", "BAD_SETTING")
    return plugin
