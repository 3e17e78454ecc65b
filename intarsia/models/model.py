"""What the table of models says about each."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from intarsia.common.arrays import Floats
from intarsia.scene.scene import ImageEncoder
from intarsia.v1 import intarsia_pb2 as api

NO_MODEL = "none"


class Preprocessing(NamedTuple):
    """A model sees (pixel × rescale − mean) / std. The size applies where the graph leaves it open."""

    height: int = 224
    width: int = 224
    rescale: float = 1 / 255
    mean: Sequence[float] = (0.485, 0.456, 0.406)
    std: Sequence[float] = (0.229, 0.224, 0.225)
    patch: int = 0
    """If set, pictures keep their proportions and about that size's area, in whole patches of this side."""


class ModelFit(NamedTuple):
    """How a model's cosine distances enter a blend. benchmarks/refit.py fits them; these are DINOv2's."""

    # Raising a borderline raises the scores: it is the distance that scores 0.5.
    photo_borderline: float = 0.7
    artwork_borderline: float = 0.4
    stencil_borderline: float = 0.31
    # Raising a weight lets the model count for more beside the mode's other weights.
    photo_weight: float = 6.5
    artwork_weight: float = 1.9
    stencil_weight: float = 0.5


class TextEncoder(Protocol):
    def embed(self, text: str) -> Floats:
        """A vector to compare with those of the model's image encoder."""


class Model(NamedTuple):
    """Encoders are made from their preprocessing and the cache's folder, when first needed."""

    name: str
    identity: str
    """Names its very weights."""
    width: int
    preprocessing: Preprocessing
    image_encoder: Callable[[Preprocessing, Path], ImageEncoder]
    text_encoder: Callable[[Path], TextEncoder] | None = None
    fit: ModelFit = ModelFit()
    folded: bool = False
    """As in the API's Model."""

    def message(self) -> api.Model:
        return api.Model(name=self.name, identity=self.identity, width=self.width, folded=self.folded)
