"""The 14 codebooks of the feature-elements method, trained on a collection's own shape tables."""

import math

import numpy as np

from intarsia.common.arrays import Floats, Integers, Rows
from intarsia.indexer.candidates.coder import Chunk, Coder, Coders
from intarsia.search.views import ClusterView
from intarsia.sections.elements import CODEBOOK_WIDTH, VECTORS, Centroids, encode, vectors

MAX_CLUSTERS = 16
MAX_SAMPLE = 5000
# The clusters grow as the root of the images over this. Raising it gives fewer, so that more codes agree.
_SPARSENESS = 8
_SEED = 0


class ClusterCoder(Coder[ClusterView]):
    dtype = np.dtype(("u1", len(VECTORS)))

    def __init__(self, view: ClusterView, table: Floats, earlier: Coders) -> None:
        super().__init__(view, table, earlier)
        self._centroids = table.reshape(-1, CODEBOOK_WIDTH).astype(np.float32)
        if not 0 < len(self._centroids) <= MAX_CLUSTERS:
            raise ValueError("there are no centroids, or too many")

    @classmethod
    def train(cls, view: ClusterView, sample: Chunk, earlier: Coders) -> Floats:
        return train(sample.batch[view.section])

    def encode(self, chunk: Chunk) -> Integers:
        return encode(chunk.batch[self.view.section], self._centroids)


def train(rows: Rows) -> Centroids:
    """Codebooks for one or more ELEMENTS rows. The same rows always give the same codebooks."""
    if len(rows) > MAX_SAMPLE:
        rows = rows[np.random.default_rng(_SEED).choice(len(rows), MAX_SAMPLE, replace=False)]
    clusters = min(max(2, math.isqrt(len(rows) // _SPARSENESS)), MAX_CLUSTERS)
    return np.hstack([_centroids(points, clusters) for points in vectors(rows)]).astype(np.float32)


def _centroids(points: Floats, clusters: int) -> Floats:
    distinct = np.unique(points, axis=0)
    if len(distinct) <= clusters:
        # Repeats fill the codebook. They are never chosen, because the first of equals wins.
        return np.resize(distinct, (clusters, points.shape[1]))

    from sklearn.cluster import KMeans  # Two seconds that only training should pay.
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    with threadpool_limits(1, "openmp"):  # On a busy machine, threads mostly wait for each other.
        centroids = KMeans(clusters, n_init=1, max_iter=50, random_state=_SEED).fit(points).cluster_centers_
    # On a binary grid, distances to integer vectors are exact: no batch size or CPU can change a code.
    return np.asarray(np.rint(centroids * 16) / 16)
