"""Learns centroids, and finds the nearest."""

import numpy as np

from intarsia.common.arrays import Floats, Integers


class Nearest:
    _CHUNK = 128  # Their gaps stay in the processor's cache.

    def __init__(self, centroids: Floats) -> None:
        if not len(centroids):
            raise ValueError("there are no centroids")
        self._table = np.vstack([-2 * centroids.T, (centroids**2).sum(axis=1)])

    def gaps(self, points: Floats) -> Floats:
        return np.asarray(np.hstack([points, np.ones((len(points), 1))], dtype=np.float32) @ self._table)

    def of(self, points: Floats) -> Integers:
        parts = np.array_split(points, len(points) // self._CHUNK + 1)
        return np.concatenate([self.gaps(part).argmin(axis=1) for part in parts])


def train_centroids(points: Floats, count: int) -> Floats:
    if len(points) <= count:
        return np.resize(points, (count, points.shape[1]))

    import faiss  # Only training pays for it.

    means = faiss.Kmeans(points.shape[1], count, niter=8, min_points_per_centroid=1, max_points_per_centroid=48)
    means.train(points.astype(np.float32))
    return np.asarray(means.centroids)
