"""Which sections a collection has, and which of them and of their views each mode reads."""

import itertools
import shlex
from collections.abc import Iterable, Sequence

from intarsia.common.settings import DEFAULT_MODEL
from intarsia.errors import FailedPreconditionError
from intarsia.models.model import NO_MODEL
from intarsia.records.section import Section
from intarsia.search.mode import Mode
from intarsia.search.registry import Registry
from intarsia.search.views import View
from intarsia.sections.learned import Learned, knows_words, learned_sections
from intarsia.sections.words import WORDS
from intarsia.v1 import intarsia_pb2 as api

_FORMAT_1_WIDTH = 384


def models_of(collection: api.Collection) -> Sequence[api.Model]:
    if collection.models or collection.model == NO_MODEL:
        return collection.models
    return [api.Model(name=collection.model, identity=collection.model_identity, width=_FORMAT_1_WIDTH, folded=True)]


def set_models(collection: api.Collection, models: Sequence[api.Model]) -> None:
    models = [model for model in models if model.name != NO_MODEL]
    first = models[0] if models else api.Model(name=NO_MODEL)
    described = api.Collection(model=first.name, model_identity=first.identity, models=models)
    for field in "models", "model_identity":
        collection.ClearField(field)
    collection.MergeFrom(described)


def stored_versions(collection: api.Collection) -> dict[str, int]:
    """The sections that a write must make: those that every image has, and those that an upgrade is adding."""
    return {**collection.feature_versions, **collection.pending_versions}


class Features:
    def __init__(self, registry: Registry, collection: api.Collection) -> None:
        self._registry, self._collection = registry, collection
        listed = {model.name: model for model in registry.models}
        learned = (
            learned_sections(place, model, listed.get(model.name)) for place, model in enumerate(models_of(collection))
        )
        self._known = {section.name: section for section in itertools.chain(registry.sections, *learned)}
        self.current_versions = {name: section.version for name, section in self._known.items()}
        """The sections that a new collection with these models would have."""
        versions = collection.feature_versions
        self.complete = [section for name, section in self._known.items() if versions.get(name) == section.version]
        """Those that every image has, and that this program reads."""

    def named(self, names: Iterable[str]) -> list[Section]:
        """Provided that the collection and this program have the same version of each."""
        names, versions = list(names), stored_versions(self._collection)
        for name in names:
            if name not in self._known or versions.get(name) != self._known[name].version:
                raise self._lacking(name)
        return [self._known[name] for name in names]

    def readable(self, names: Iterable[str]) -> list[Section]:
        """Those of some stored sections that this program has in the same version."""
        versions = stored_versions(self._collection)
        return [
            self._known[name]
            for name in names
            if name in self._known and versions.get(name) == self._known[name].version
        ]

    def of_mode(self, mode: Mode) -> tuple[Section, ...]:
        for section in mode.sections:
            if section not in self.complete:
                raise self._lacking(section.name)
        return *mode.sections, *filter(mode.also_reads, self.complete)

    def of_query(self, mode: Mode) -> tuple[Section, ...]:
        """The stored sections that the mode reads, and the query's words if it takes any."""
        if mode.reads_text:
            self.text_embedding()
        return *self.of_mode(mode), *([WORDS] if mode.reads_text else [])

    def text_embedding(self) -> Learned:
        """The section that words are compared with."""
        for section in filter(knows_words, self.complete):
            return section
        name, models = self._collection.name, ", ".join(model.name for model in models_of(self._collection))
        raise FailedPreconditionError(
            f"collection {name!r} has no model that reads text (it has {models or NO_MODEL}); "
            f"give it one with `intarsia upgrade -c {shlex.quote(name)} --model {DEFAULT_MODEL}`",
            "NO_TEXT_MODEL",
        )

    def can_answer(self, mode: Mode) -> bool:
        return set(mode.sections) <= set(self.complete)

    def views(self) -> list[View]:
        """Those of every mode that the collection can answer."""
        modes = filter(self.can_answer, self._registry.modes)
        views = {view.key: view for mode in modes for view in mode.views(self.of_mode(mode))}
        return [view for view in views.values() if set(view.sections) <= set(self.complete)]

    def has_alike(self, section: Section) -> bool:
        """Whether it has a section that can be compared with this one of another collection."""
        own = self._known.get(section.name)
        if isinstance(own, Learned) and isinstance(section, Learned):
            return own in self.complete and _weights_of(own.model) == _weights_of(section.model)
        return section in self.complete

    def _lacking(self, name: str) -> FailedPreconditionError:
        collection = self._collection.name
        if stored_versions(self._collection).get(name, 0) > self.current_versions.get(name, 0):
            return FailedPreconditionError(
                f"collection {collection!r} has a {name!r} section that this program lacks; "
                "install a newer Intarsia, or set INTARSIA_PLUGINS",
                "FEATURE_VERSION",
            )
        return FailedPreconditionError(
            f"collection {collection!r} lacks the current {name!r} section; "
            f"add it with `intarsia upgrade -c {shlex.quote(collection)}`",
            "FEATURE_VERSION",
        )


def _weights_of(model: api.Model) -> tuple[object, ...]:
    return model.identity, model.width, model.folded, model.photo_zoom, model.photos_only
