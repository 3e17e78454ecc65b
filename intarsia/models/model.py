"""What the table of models says about each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from intarsia.common.arrays import Floats
from intarsia.models.published import Published
from intarsia.models.styles import Styles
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
    frames_figures: bool = False
    """Whether a figure on a plain ground is shown in a square that just holds it."""


class ModelFit(NamedTuple):
    """How a model's cosine distances enter a blend. benchmarks/refit.py fits those of `similar`. These suit DINOv2."""

    # Raising a borderline raises the scores: it is the distance that scores 0.5.
    photo_borderline: float = 0.62
    artwork_borderline: float = 0.3
    stencil_borderline: float = 0.31
    text_borderline: float = 0.735
    # The distance from a text that scores 0.9. Raising it raises the scores of good matches.
    text_close: float = 0.45
    # Raising a weight lets the model count for more beside the mode's other weights.
    photo_weight: float = 13
    artwork_weight: float = 1.6
    stencil_weight: float = 0.5


class TextEncoder(Protocol):
    def embed(self, text: str) -> Floats:
        """A vector to compare with those of the model's image encoder."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """Encoders are made from their preprocessing and the cache's folder, when first needed."""

    name: str
    identity: str
    """Names its very weights."""
    width: int
    preprocessing: Preprocessing
    image_encoder: Callable[[Preprocessing, Path], ImageEncoder]
    text_encoder: Callable[[Path], TextEncoder] | None = None
    fit: ModelFit = field(default_factory=ModelFit)
    styles: Styles | None = None
    sees_stencils: bool = True
    """Whether it runs a second time on a figure's silhouette."""
    companions: tuple[str, ...] = ()
    """The names of the models that a collection gets with it."""
    published: Published | None = None
    folded: bool = False
    photo_zoom: float = 0
    """Both as in the API's Model."""

    def message(self) -> api.Model:
        return api.Model(
            name=self.name,
            identity=self.identity,
            width=self.width,
            folded=self.folded,
            photo_zoom=self.photo_zoom,
            reads_text=bool(self.text_encoder),
        )
