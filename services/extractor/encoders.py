"""The models that an extractor may use, loaded when first needed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from intarsia.common.files import absolute
from intarsia.common.settings import Settings
from intarsia.errors import FailedPreconditionError
from intarsia.models.model import NO_MODEL, Model
from intarsia.models.own import own_model
from intarsia.scene.scene import ImageEncoder
from intarsia.search.registry import Registry
from intarsia.v1 import intarsia_pb2 as api


class Encoders:
    """A server opens only the folders in its own settings, whatever a client or a collection names."""

    def __init__(self, settings: Settings, registry: Registry, opens_any_folder: bool) -> None:
        self._settings = settings
        self._opens_any_folder = opens_any_folder
        self._listed = {model.name: model for model in registry.models}
        configured = {settings.model, *map(str, settings.model_folders)} - {NO_MODEL, *self._listed}
        self._folders = {str(absolute(folder)) for folder in configured}
        self._loaded: dict[str, tuple[Model, ImageEncoder]] = {}
        self._loading = threading.Lock()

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
        return self._load(name)[0].message()

    def image_encoder(self, used: api.Model) -> ImageEncoder:
        """The one with these very weights, even if its folder has moved."""
        names = [used.name] if used.name in self._listed else [*sorted(self._folders), used.name]
        for model, encoder in map(self._load, filter(self._may_open, names)):
            if model.identity == used.identity:
                return encoder
        raise FailedPreconditionError(
            f"the collection was made with the model {used.name} ({used.identity}), which this extractor does not "
            "have; give it that model, or reindex",
            "MODEL_MISMATCH",
        )

    def _may_open(self, name: str) -> bool:
        return self._opens_any_folder or name in self._listed or name in self._folders

    def _load(self, name: str) -> tuple[Model, ImageEncoder]:
        if name not in self._loaded:
            with self._loading, _naming_the_ways_out(name):
                if name not in self._loaded:
                    model = self._listed.get(name) or own_model(Path(name).expanduser())
                    self._loaded[name] = (
                        model,
                        model.image_encoder(model.preprocessing, self._settings.cache.expanduser()),
                    )
        return self._loaded[name]


@contextmanager
def _naming_the_ways_out(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's and the runtime's errors have no narrower base.
        raise FailedPreconditionError(
            f"cannot load the model '{name}': {str(error).strip().rstrip('.')}. Use `--model none` "
            "to search without a model, or `--model FOLDER` with your own ONNX image encoder.",
            "MODEL_UNAVAILABLE",
        ) from error
