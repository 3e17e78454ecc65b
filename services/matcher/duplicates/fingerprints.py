"""Short vectors that change little from an image to its copies, and the search for near ones."""

import math

import cv2
import faiss
import numpy as np

from intarsia.common.arrays import Integers, Mask, Rows
from intarsia.matcher.duplicates.copies import Mosaic, to_opponent
from intarsia.records.vectors import quantised, unit
from intarsia.rpc.call import check_deadline

# More neighbours, or a lower cosine, propose more pairs: that is slower, and misses fewer copies.
NEIGHBOURS = 10
LEAST_COSINE = 0.88

_SIDE = 16
# How many diagonals of the cosine transform are kept of luma, of each chroma and of opacity.
_DIAGONALS = np.array([8, 4, 4, 5])
_FREQUENCIES = np.add.outer(np.arange(_SIDE), np.arange(_SIDE))[..., None]
_KEPT = _FREQUENCIES < _DIAGONALS
# Mean colour counts for little, or it would drown the small objects on a plain ground.
# Raising a gain makes that channel, or its mean, count for more.
_CHANNEL_GAINS, _MEAN_GAINS = [1, 1.5, 1.5, 0.7], [0.05, 0.5, 0.5, 0.05]
_WEIGHTS = (np.where(_FREQUENCIES, 1, _MEAN_GAINS) * _CHANNEL_GAINS)[_KEPT]
_COSINES = cv2.dct(np.eye(_SIDE, dtype=np.float32), flags=cv2.DCT_ROWS).T

_LEAST_FOR_LISTS = 4096
_PROBES = 16
_TRAINING_PER_LIST = 40
_CHUNK = 16384


def fingerprints(rows: Rows) -> Integers:
    """One row of bytes each: the direction of the lowest frequencies, which brightness hardly changes."""
    small = np.empty((len(rows), _SIDE, _SIDE, 4), np.float32)
    for place, mosaic in enumerate(map(Mosaic, rows)):
        small[place] = to_opponent(cv2.resize(mosaic.cells, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA))
    spectra = (_COSINES @ np.moveaxis(small, 3, 1) @ _COSINES.T).transpose(0, 2, 3, 1)
    return quantised(spectra[:, _KEPT] * _WEIGHTS)


def near_pairs(prints: Integers, is_asking: Mask) -> tuple[Integers, Mask]:
    """(pairs, 2): the asking fingerprints' nearest, lower place first; and which have more near than were taken."""
    index = _index(prints)
    asking = np.flatnonzero(is_asking)
    pairs, is_crowded = [], np.zeros(len(prints), np.bool_)
    for start in range(0, len(asking), _CHUNK):
        check_deadline()
        places = asking[start : start + _CHUNK]
        cosines, neighbours = index.search(unit(prints[places]), NEIGHBOURS + 1)
        is_near = cosines >= LEAST_COSINE
        is_crowded[places] = is_near[:, -1]
        rows, columns = np.nonzero(is_near & (neighbours != places[:, None]))
        pairs.append(np.sort(np.column_stack([places[rows], neighbours[rows, columns]])))
    return np.concatenate(pairs), is_crowded


def _index(prints: Integers) -> "faiss.Index":
    """An inverted file of 2√n lists, so that a search reads a multiple of √n fingerprints."""
    count, width = prints.shape
    lists = 2 * math.isqrt(count) if count >= _LEAST_FOR_LISTS else 1
    index = faiss.index_factory(width, f"IVF{lists},SQfp16", faiss.METRIC_INNER_PRODUCT)
    inverted = faiss.extract_index_ivf(index)
    inverted.nprobe, inverted.cp.min_points_per_centroid = _PROBES, 1  # Or FAISS warns on standard error.
    index.train(unit(prints[np.random.default_rng(0).permutation(count)[: _TRAINING_PER_LIST * lists]]))
    for start in range(0, count, _CHUNK):
        index.add(unit(prints[start : start + _CHUNK]))
    return index
