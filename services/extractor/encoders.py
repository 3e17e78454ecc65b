"""The models that an extractor may use, loaded when first needed."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from intarsia.common.files import absolute
from intarsia.common.settings import Settings
from intarsia.errors import FailedPreconditionError
from intarsia.models.model import NO_MODEL, Model, TextEncoder
from intarsia.models.own import own_model
from intarsia.scene.scene import ImageEncoder
from intarsia.search.registry import Registry
from intarsia.v1 import intarsia_pb2 as api

Loaded = TypeVar("Loaded")


class Encoders:
    """A server opens only the folders in its own settings, whatever a client or a collection names."""

    def __init__(self, settings: Settings, registry: Registry, opens_any_folder: bool) -> None:
        self._settings = settings
        self._opens_any_folder = opens_any_folder
        self._listed = {model.name: model for model in registry.models}
        configured = {settings.model, *map(str, settings.model_folders)} - {NO_MODEL, *self._listed}
        self._folders = {str(absolute(folder)) for folder in configured}
        self._cache = settings.cache.expanduser()
        self._own: dict[str, Model] = {}
        self._image_encoders: dict[str, ImageEncoder] = {}
        self._text_encoders: dict[str, TextEncoder] = {}
        self._loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def resolve(self, asked: str) -> api.Model:
        """What a collection remembers of a model."""
        name = asked or self._settings.model
        if name == NO_MODEL:
            return api.Model(name=name)
        name = name if name in self._listed else str(absolute(name))
        if not self._may_open(name):
            raise FailedPreconditionError(
                f"the extractor has no model {asked!r}; use {', '.join([NO_MODEL, *self._listed])}, or a folder in its "
                "INTARSIA_MODEL or INTARSIA_MODEL_FOLDERS",
                "UNKNOWN_MODEL",
            )
        model = self._named(name).message()
        self.image_encoder(model)  # A model that cannot be had fails now, not on the first image.
        return model

    def image_encoder(self, used: api.Model) -> ImageEncoder:
        model = self._model(used)
        return self._once(
            self._image_encoders, model.name, lambda: model.image_encoder(model.preprocessing, self._cache)
        )

    def text_encoder(self, used: api.Model) -> TextEncoder:
        model = self._model(used)
        if not (make := model.text_encoder):
            raise FailedPreconditionError(f"the model {used.name} reads no text in this extractor", "MODEL_MISMATCH")
        return self._once(self._text_encoders, model.name, lambda: make(self._cache))

    def _model(self, used: api.Model) -> Model:
        """The one with these very weights, even if its folder has moved."""
        names = [used.name] if used.name in self._listed else [*sorted(self._folders), used.name]
        for model in map(self._named, filter(self._may_open, names)):
            if model.identity == used.identity:
                return model
        raise FailedPreconditionError(
            f"the collection was made with the model {used.name} ({used.identity}), which this extractor does not "
            "have; give it that model, or reindex",
            "MODEL_MISMATCH",
        )

    def _may_open(self, name: str) -> bool:
        return self._opens_any_folder or name in self._listed or name in self._folders

    def _named(self, name: str) -> Model:
        return self._listed.get(name) or self._once(self._own, name, lambda: own_model(Path(name).expanduser()))

    def _once(self, loaded: dict[str, Loaded], name: str, load: Callable[[], Loaded]) -> Loaded:
        if name not in loaded:
            with self._loading[name], naming_the_ways_out(name):  # One model's download must not hold up the others.
                if name not in loaded:
                    loaded[name] = load()
        return loaded[name]


@contextmanager
def naming_the_ways_out(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's and the runtime's errors have no narrower base.
        raise FailedPreconditionError(
            f"cannot load the model '{name}': {str(error).strip().rstrip('.')}. Use `--model none` "
            "to search without a model, or `--model FOLDER` with your own ONNX image encoder.",
            "MODEL_UNAVAILABLE",
        ) from error
