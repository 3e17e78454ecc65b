"""What a collection's models make of an image. Each model has its own sections, of its own width."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from intarsia.common.arrays import Floats, Rows
from intarsia.models.model import ModelFit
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

_STENCIL_ZOOM = 0.7  # A silhouette has little detail.


@dataclass(frozen=True, eq=False, kw_only=True)
class Learned(Section):
    kind: str
    model: api.Model
    fit: ModelFit


def learned_sections(place: int, model: api.Model, fit: ModelFit) -> tuple[Learned, ...]:
    """For the model at this place among a collection's. Equal arguments give the very same objects."""
    return _sections(place, model.SerializeToString(), fit)


def learned_in(sections: Iterable[Section], kind: str) -> list[Learned]:
    return [section for section in sections if isinstance(section, Learned) and section.kind == kind]


def embedding_vectors(rows: Rows) -> Floats:
    """Unit vectors to compare by dot product."""
    return unit(rows["vector"])


def joined_vectors(batch: Batch, kind: str) -> Floats:
    """Those of all the models as one unit vector."""
    parts = [embedding_vectors(batch[section]) for section in learned_in(batch, kind)]
    return np.asarray(np.hstack(parts) / math.sqrt(len(parts)))


def model_distances(section: Learned, query: Batch, stored: Batch) -> Floats:
    return cosine_distances(embedding_vectors(query[section])[0], embedding_vectors(stored[section]))


@cache
def _sections(place: int, packed_model: bytes, fit: ModelFit) -> tuple[Learned, ...]:
    model = api.Model.FromString(packed_model)
    dtype, suffix = np.dtype([("vector", "i1", (model.width,))]), f"-{place + 1}" if place else ""

    def extract(kind: str, scene: Scene) -> Rows:
        row, encoder = np.zeros(1, dtype), scene.encoders[model.identity]
        if kind == STENCIL and not has_plain_ground(scene.picture):  # No silhouette is worth a second run.
            return row
        vector = (
            encoder.embed(stencil(scene.picture), _STENCIL_ZOOM) if kind == STENCIL else encoder.embed(scene.picture)
        )
        row["vector"] = quantised(_folded(vector, model.width) if model.folded else vector)
        return row

    return tuple(
        Learned(name=kind + suffix, dtype=dtype, extract=partial(extract, kind), kind=kind, model=model, fit=fit)
        for kind in (EMBEDDING, STENCIL)
    )


def _folded(vector: Floats, width: int) -> Floats:
    """Pad to `width`, or sum slices of it under fixed random signs, which keeps dot products on average."""
    padded = np.pad(vector, (0, -len(vector) % width))
    bits = np.frombuffer(hashlib.shake_128(b"signs").digest(len(padded)), np.uint8) & 1
    return np.asarray((padded * (1 - 2.0 * bits)).reshape(-1, width).sum(axis=0))
