"""Re-ranking: reorders the nearest results by how they lie to each other.

Unlike a distance, this depends on the other candidates. So it changes only the order: the results trade their
distances among themselves, and a threshold keeps as many of them as before.
"""

import numpy as np

from intarsia.common.arrays import Floats
from intarsia.records.vectors import cosine_distances, unit

REORDERED = 1000
"""How many of the nearest candidates may change places."""
SHORTLIST = 150
"""How many of them vouch for each other. With fewer candidates, there is no telling where a group ends."""

# A match this close needs no second opinion, and keeps its place. Raising it reorders fewer.
_SURE = 0.35
# Raising these makes a group broader: how many neighbours a link reaches, how many of the first results start it, and
# how far relevance spreads.
_LINKS, _SEEDS, _SPREAD = 10, 5, 0.9
# Raising it moves an expanded query further from the least relevant part of the shortlist.
_REPULSION, _OUTSIDERS = 0.4, SHORTLIST // 3
# Feedback: how far the fit may miss an example, and a candidate that is merely presumed to be unwanted.
# Raising one trusts that kind less.
_EXAMPLE_SLACK, _PRESUMED_SLACK = 0.1, 3.0
# Raising these presumes fewer: how many of the nearest are spared, and every how many of the rest is taken.
_UNPRESUMED, _PRESUMED_STRIDE = 100, 4
# Raising it judges a candidate more by its neighbours' appeal, and less by its own.
_SMOOTHING = 1.5


def traded(distances: Floats, keys: Floats) -> Floats:
    """Rising `distances`, handed out again in the order of `keys`. Equal keys get equal distances."""
    doubtful = (distances > _SURE) & (distances < 1)
    result = distances.copy()
    result[doubtful] = distances[doubtful][np.searchsorted(np.sort(keys[doubtful]), keys[doubtful])]
    return result


def relevance(vectors: Floats) -> Floats:
    """From 0 to 1 for each vector, nearest first: how firmly it belongs to the group of the first few.

    Relevance diffuses along links between mutual neighbours (Zhou et al., "Ranking on data manifolds", 2003).
    """
    links = _links(vectors[:SHORTLIST])
    scale = links.sum(axis=1) ** -0.5
    system = np.eye(SHORTLIST, dtype=np.float32) - _SPREAD * links * scale * scale[:, None]
    reached = np.linalg.solve(system, np.exp(-np.arange(SHORTLIST, dtype=np.float32) / _SEEDS))
    return np.pad(reached / reached.max(), (0, len(vectors) - SHORTLIST))


def expanded_distances(vectors: Floats) -> Floats:
    """Query expansion: each unit vector's cosine distance from where relevance gathers, and away from where not."""
    nearest, weights = vectors[:SHORTLIST], relevance(vectors[:SHORTLIST])
    outsiders = nearest[np.argsort(weights)[:_OUTSIDERS]]
    centre = unit(np.average(nearest, axis=0, weights=weights**2) - _REPULSION * outsiders.mean(axis=0))
    return cosine_distances(centre, vectors)


def appeal(vectors: Floats, liked: Floats, disliked: Floats) -> Floats:
    """About 1 for the vectors, nearest first, that are like the liked ones, and 0 for the rest.

    It is a kernel ridge fit. Dislikes are few, so some of the further candidates stand in for them, loosely.
    """
    presumed = vectors[_UNPRESUMED::_PRESUMED_STRIDE]
    known = np.vstack([liked, disliked, presumed])
    slack = np.repeat([_EXAMPLE_SLACK, _PRESUMED_SLACK], [len(liked) + len(disliked), len(presumed)])
    likeness = np.exp(-_squared_gaps(known, known) / 2) + np.diag(slack)
    fitted = np.exp(-_squared_gaps(vectors, known) / 2) @ np.linalg.solve(likeness, np.arange(len(known)) < len(liked))
    links = _links(vectors)
    return np.asarray((fitted + _SMOOTHING * links @ fitted / links.sum(axis=1)) / (1 + _SMOOTHING))


def _links(vectors: Floats) -> Floats:
    """Strong where each of two vectors is among the other's nearest."""
    closeness = np.empty((len(vectors), len(vectors)), np.float32)
    fading = np.exp(-np.minimum(np.arange(len(vectors), dtype=np.float32) / _LINKS, 20))
    np.put_along_axis(closeness, np.argsort(_squared_gaps(vectors, vectors)), fading, axis=1)
    links = closeness * closeness.T
    np.fill_diagonal(links, 1e-6)
    return links


def _squared_gaps(first: Floats, second: Floats) -> Floats:
    return np.asarray((first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T)
