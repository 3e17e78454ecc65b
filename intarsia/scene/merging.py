"""Block merging: join the two neighbours that add the least squared error (Ward), until one is left."""

from typing import NamedTuple

import numpy as np

from intarsia.common.arrays import Floats, Integers
from intarsia.common.compiling import compiled

# Flat artwork ties at a cost of zero. This makes small regions go first, which keeps boundaries short.
_TIE_BREAK = 1e-6


class MergeTree(NamedTuple):
    """Step i joins region `absorbed[i]` to region `kept[i]` and adds `added_error[i]` of squared error.

    A region is named by one of its cells, counted row by row over a grid of `shape`.
    """

    shape: tuple[int, int]
    kept: Integers
    absorbed: Integers
    added_error: Floats

    def cut(self, regions: int) -> Integers:
        """Label each cell 0..regions-1 as the grid stood with that many regions left."""
        cells = len(self.kept) + 1
        return _label(self.kept, self.absorbed, cells - min(regions, cells)).reshape(self.shape)


def merge_cells(cells: Floats) -> MergeTree:
    """Merge a (rows, columns, 4) grid of mean colours; cells that share a side are neighbours."""
    rows, columns, channels = cells.shape
    means = np.array(cells, np.float32).reshape(-1, channels)
    return MergeTree((rows, columns), *_merge(means, columns))


@compiled
def _label(kept: Integers, absorbed: Integers, steps: int) -> Integers:
    labels = np.zeros(len(kept) + 1, np.int32)
    labels[absorbed[:steps]] = -1
    count = 0
    for cell in range(len(labels)):
        if labels[cell] == 0:
            labels[cell] = count
            count += 1
    for step in range(steps - 1, -1, -1):
        labels[absorbed[step]] = labels[kept[step]]
    return labels


@compiled
def _merge(means: Floats, columns: int) -> tuple[Integers, Integers, Floats]:
    """The heap holds each region once, keyed by its cheapest join when it was last looked at.

    That key never exceeds the region's true cheapest join with an unchanged neighbour, so the top is the
    overall cheapest whenever its partner has not changed since.
    """
    count = len(means)
    neighbour = np.empty(4 * count, np.int32)  # Linked lists of neighbours, one list per region.
    following = np.empty(4 * count, np.int32)
    first = np.full(count, -1, np.int32)
    last = np.arange(0, 4 * count, 4).astype(np.int32)
    for cell in range(count):
        column = cell % columns
        link = 4 * cell
        for other, exists in (
            (cell - 1, column > 0),
            (cell + 1, column < columns - 1),
            (cell - columns, cell >= columns),
            (cell + columns, cell + columns < count),
        ):
            if exists:
                neighbour[link], following[link], first[cell] = other, first[cell], link
                link += 1

    parent = np.arange(count).astype(np.int32)
    size = np.ones(count, np.float32)
    partner = np.zeros(count, np.int32)
    partner_size = np.zeros(count, np.float32)
    seen = np.full(count, -1, np.int32)
    heap = np.arange(count).astype(np.int32)
    key = np.full(count, -1.0, np.float32)
    kept, absorbed = np.empty(count - 1, np.int32), np.empty(count - 1, np.int32)
    added_error = np.empty(count - 1, np.float32)

    live, step, visit, unseen = count, 0, 0, count
    while step < count - 1:
        slot = 0
        if unseen:  # Build the heap from the bottom up.
            unseen -= 1
            slot = unseen
        region = heap[slot]
        if parent[region] != region:
            live -= 1
            region, cost = heap[live], key[live]
        else:
            other = partner[region]
            if parent[other] == other and size[other] == partner_size[region]:
                total = size[region] + size[other]
                share = size[other] / total
                kept[step], absorbed[step] = region, other
                added_error[step] = max(key[0] - _TIE_BREAK * size[region] * share, 0.0)
                step += 1
                for channel in range(4):
                    means[region, channel] += share * (means[other, channel] - means[region, channel])
                size[region], parent[other] = total, region
                following[last[region]] = first[other]

            # Find the cheapest join, and unlink neighbours that are now this region or a repeat.
            visit += 1
            seen[region] = visit
            cost = np.float32(np.inf)
            link, previous = first[region], -1
            while link >= 0:
                other = neighbour[link]
                while parent[other] != other:
                    parent[other] = parent[parent[other]]
                    other = parent[other]
                if seen[other] != visit:
                    seen[other], neighbour[link] = visit, other
                    if previous < 0:
                        first[region] = link
                    else:
                        following[previous] = link
                    previous = link
                    distance = np.float32(_TIE_BREAK)
                    for channel in range(4):
                        difference = means[region, channel] - means[other, channel]
                        distance += difference * difference
                    distance *= size[region] * size[other] / (size[region] + size[other])
                    if distance < cost:
                        cost, partner[region], partner_size[region] = distance, other, size[other]
                link = following[link]
            if previous >= 0:
                following[previous], last[region] = -1, previous

        while 2 * slot + 1 < live:
            child = 2 * slot + 1
            child += child + 1 < live and key[child + 1] < key[child]
            if key[child] >= cost:
                break
            heap[slot], key[slot], slot = heap[child], key[child], child
        heap[slot], key[slot] = region, cost
    return kept, absorbed, added_error
