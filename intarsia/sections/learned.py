"""What a collection's models make of an image. Each model has its own sections, of its own width."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeGuard

import numpy as np

from intarsia.common.arrays import Floats, Rows
from intarsia.models.model import Model, ModelFit
from intarsia.models.styles import KEPT_STYLE, Styles
from intarsia.records.packing import Batch
from intarsia.records.section import Section
from intarsia.records.vectors import cosine_distances, quantised, unit
from intarsia.scene.scene import Scene
from intarsia.scene.silhouette import has_plain_ground
from intarsia.scene.stencil import stencil
from intarsia.v1 import intarsia_pb2 as api

EMBEDDING = "embedding"
STENCIL = "stencil"
"""The embedding of a figure's bare silhouette. It is all zeros for a photo."""

UNSEEN = 2.0
"""From this distance on, a model has not seen the image."""

_STENCIL_ZOOM = 0.7  # A silhouette has little detail.


@dataclass(frozen=True, eq=False, kw_only=True)
class Learned(Section):
    kind: str
    model: api.Model
    fit: ModelFit
    styles: Styles | None

    def vectors(self, rows: Rows, kept_style: float = KEPT_STYLE) -> Floats:
        """Unit vectors to compare by dot product."""
        vectors = unit(rows["vector"])
        return self.styles.of_pictures(vectors, kept_style) if self.styles else vectors


def learned_sections(place: int, model: api.Model, listed: Model | None) -> tuple[Learned, ...]:
    """For the model at this place among a collection's. Equal arguments give the very same objects."""
    return _sections(place, model.SerializeToString(), listed)


def is_embedding(section: Section) -> TypeGuard[Learned]:
    return isinstance(section, Learned) and section.kind == EMBEDDING


def is_stencil(section: Section) -> TypeGuard[Learned]:
    return isinstance(section, Learned) and section.kind == STENCIL


def knows_words(section: Section) -> TypeGuard[Learned]:
    """A model that was taught by words knows a thing whatever it is drawn with or printed on."""
    return is_embedding(section) and section.model.reads_text


def joined_vectors(batch: Batch, shares: Mapping[Learned, float]) -> Floats:
    """Those of several models as one unit vector."""
    return unit(np.hstack([math.sqrt(share) * section.vectors(batch[section]) for section, share in shares.items()]))


def model_distances(section: Learned, query: Batch, stored: Batch) -> Floats:
    distances = cosine_distances(section.vectors(query[section])[0], section.vectors(stored[section]))
    return np.where(stored[section]["vector"].any(axis=1), distances, np.float32(UNSEEN))


@cache
def _sections(place: int, packed_model: bytes, listed: Model | None) -> tuple[Learned, ...]:
    model = api.Model.FromString(packed_model)
    dtype, suffix = np.dtype([("vector", "i1", (model.width,))]), f"-{place + 1}" if place else ""

    def extract(kind: str, scene: Scene) -> Rows:
        row, encoder, is_photo = np.zeros(1, dtype), scene.encoders[model.identity], not has_plain_ground(scene.picture)
        is_wanted = not is_photo if kind == STENCIL else is_photo or not model.photos_only
        if not is_wanted:
            return row
        if kind == STENCIL:
            vector = encoder.embed(stencil(scene.picture), _STENCIL_ZOOM)
        else:
            vector = encoder.embed(scene.picture, model.photo_zoom * is_photo)
        row["vector"] = quantised(_folded(vector, model.width) if model.folded else vector)
        return row

    fit, styles = (listed.fit, listed.styles) if listed else (ModelFit(), None)
    section = partial(Learned, dtype=dtype, model=model, fit=fit, styles=styles)
    kinds = [EMBEDDING] if listed and not listed.sees_stencils else [EMBEDDING, STENCIL]
    return tuple(section(name=kind + suffix, extract=partial(extract, kind), kind=kind) for kind in kinds)


def _folded(vector: Floats, width: int) -> Floats:
    """Pad to `width`, or sum slices of it under fixed random signs, which keeps dot products on average."""
    padded = np.pad(vector, (0, -len(vector) % width))
    bits = np.frombuffer(hashlib.shake_128(b"signs").digest(len(padded)), np.uint8) & 1
    return np.asarray((padded * (1 - 2.0 * bits)).reshape(-1, width).sum(axis=0))
