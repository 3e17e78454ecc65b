"""The similar and shape modes, which blend several distances."""

from functools import cache, cached_property, partial

import numpy as np

from intarsia import blending
from intarsia.arrays import Floats, Integers, Rows
from intarsia.matcher import alignment, neighbours, outlines
from intarsia.matcher.explanation import Explanation, Pair
from intarsia.matcher.ranking import Aligned, GroupedRanking
from intarsia.records.embedding import EMBEDDING, STENCIL, embedding_vectors
from intarsia.records.outline import OUTLINE, outline_vectors
from intarsia.records.packing import Batch
from intarsia.records.regions import OBJECTS, REGIONS, grounds
from intarsia.records.texture import TEXTURE, texture_vectors
from intarsia.records.vectors import cosine_distances
from intarsia.weights import Terms


class Similar(Aligned, GroupedRanking):
    mode = alignment.SIMILAR

    @cached_property
    def _blend(self) -> blending.SimilarBlend:
        return blending.SimilarBlend(self.query, self.weights)

    def distances(self, stored: Batch, places: Integers) -> Floats:
        return self._blend.distances(
            regions=partial(super().distances, stored, places),
            texture=lambda: cosine_distances(self._textures(self.query)[0], self._textures(stored)),
            outline=lambda: outlines.compare(self.query[OUTLINE], stored[OUTLINE])[0],
            model=lambda: _model_distances(self.query[EMBEDDING], stored[EMBEDDING]),
            ground=cache(lambda: grounds(stored[REGIONS])),
        )

    def explain(self, stored: Batch, places: Integers) -> list[Explanation]:
        found = super().explain(stored, places)
        if EMBEDDING not in stored:
            return found
        costs = self._blend.model_costs(_model_distances(self.query[EMBEDDING], stored[EMBEDDING])).tolist()
        return [why._replace(costs=why.costs._replace(model=cost)) for why, cost in zip(found, costs, strict=True)]

    @property
    def group_say(self) -> float:
        """Photos come in groups of one subject. A mark has few true matches, and its look-alikes mislead."""
        return 6 * (1 - self._blend.artwork) * (self._blend.shares.model or self._blend.shares.texture)

    def vectors(self, batch: Batch) -> Floats:
        return embedding_vectors(batch[EMBEDDING]) if self.weights.model else self._textures(batch)

    def group_costs(self, vectors: Floats) -> Floats:
        return neighbours.group_distances(vectors)

    def _textures(self, batch: Batch) -> Floats:
        return texture_vectors(batch[TEXTURE], self.weights)


class Shape(GroupedRanking):
    group_say = 2.0

    def check_query(self) -> None:
        self.require_figure()

    def distances(self, stored: Batch, places: Integers) -> Floats:
        return blending.shape_distances(
            self.weights,
            outline=lambda: outlines.compare(self.query[OUTLINE], stored[OUTLINE])[0],
            stencil=lambda: _model_distances(self.query[STENCIL], stored[STENCIL]),
        )

    def explain(self, stored: Batch, places: Integers) -> list[Explanation]:
        """The figure is the one thing compared, so the objects that stand for it are the one pair."""
        shapes, mirrored = outlines.compare(self.query[OUTLINE], stored[OUTLINE])
        models = np.zeros(len(shapes))
        if self.weights.model:
            models[:] = blending.stencil_costs(_model_distances(self.query[STENCIL], stored[STENCIL]))
        rows, (own,) = stored[REGIONS], _figure_objects(self.query[REGIONS])
        boxes, found = rows["figure"] / np.tile(rows["size"], 2), []
        for image, partner in enumerate(_figure_objects(rows)):
            costs = Terms(shape=float(shapes[image]), model=float(models[image]))
            pairs = [Pair(own, partner, costs)] if min(own, partner) >= 0 else []
            found.append(Explanation(costs, pairs, tuple(boxes[image].tolist()), bool(mirrored[image])))
        return found

    def vectors(self, batch: Batch) -> Floats:
        traced = outline_vectors(batch[OUTLINE]) / 1.6
        return np.hstack([traced, 0.85 * embedding_vectors(batch[STENCIL])]) if self.weights.model else traced

    def group_costs(self, vectors: Floats) -> Floats:
        return -neighbours.relevance(vectors)


def _model_distances(query: Rows, stored: Rows) -> Floats:
    return cosine_distances(embedding_vectors(query)[0], embedding_vectors(stored))


def _figure_objects(rows: Rows) -> list[int]:
    """For each row, the object whose box is most nearly the figure's, or -1."""
    gaps = np.abs(rows["boxes"].astype(np.float32) - rows["figure"][..., None]).sum(axis=1)
    gaps[np.arange(OBJECTS) >= rows["count"][:, None]] = np.inf
    return list(np.where(rows["count"] > 0, gaps.argmin(axis=1), -1).tolist())
