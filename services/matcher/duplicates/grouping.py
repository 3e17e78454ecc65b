"""Groups a collection's near-duplicates: near fingerprints propose pairs, and their mosaics decide."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

from intarsia.common.arrays import Integers, Mask, Rows
from intarsia.common.compiling import compiled
from intarsia.common.pipeline import batched
from intarsia.matcher.duplicates.copies import Mosaic, are_copies
from intarsia.matcher.duplicates.fingerprints import fingerprints, near_pairs
from intarsia.records.packing import unpack
from intarsia.rpc.call import check_deadline
from intarsia.rpc.contracts import IndexerService
from intarsia.rpc.paging import PAGE_SIZE, all_images
from intarsia.sections.regions import REGIONS
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import FetchRecordsRequest

_PAIRS_AT_ONCE = 250


def find_duplicates(indexer: IndexerService, collection: api.Collection) -> Iterator[api.DuplicateGroup]:
    """Each group's ids in order, and the groups in order of their first."""
    ids = [image.id for image in all_images(indexer, api.ListImagesRequest(collection=collection.name))]
    leaders = _Grouping(indexer, collection, ids).run()
    groups: dict[int, list[str]] = {}
    for number in np.flatnonzero(np.bincount(leaders)[leaders] > 1).tolist():
        groups.setdefault(leaders[number], []).append(ids[number])
    for group in groups.values():
        yield api.DuplicateGroup(ids=group)


class _Grouping:
    """Images go by their place in `ids`. A group's leader is its first image."""

    def __init__(self, indexer: IndexerService, collection: api.Collection, ids: Sequence[str]) -> None:
        self._indexer = indexer
        self._collection = collection
        self._ids = ids
        self._parents = np.arange(len(ids))

    def run(self) -> Integers:
        """Each image's leader."""
        if not self._ids:
            return self._parents
        numbers, prints = self._distinct_fingerprints()
        is_asking = np.ones(len(numbers), np.bool_)
        tried = np.empty(0, np.intp)
        # Many copies of one picture fill each other's lists of neighbours, and so form several groups.
        # Each further round looks at leaders alone, which lets those groups meet.
        while is_asking.any():
            pairs, is_crowded = near_pairs(prints, is_asking)
            keys = np.setdiff1d(numbers[pairs] @ [len(self._ids), 1], tried)
            tried = np.concatenate([tried, keys])
            self._join_copies(np.column_stack(np.divmod(keys, len(self._ids))))
            leads = self._parents[numbers] == numbers
            has_room = np.zeros_like(leads)  # For more neighbours, now that some have joined a group.
            has_room[pairs[~leads[pairs].all(axis=1)]] = True
            numbers, prints, is_asking = numbers[leads], prints[leads], (is_crowded & has_room)[leads]
        return _leaders(self._parents, np.arange(len(self._ids)))

    def _distinct_fingerprints(self) -> tuple[Integers, Integers]:
        """Join the images whose records are identical. Returns the first of each kind, and its fingerprint."""
        firsts: dict[bytes, int] = {}
        prints = []
        for chunk in batched(range(len(self._ids)), PAGE_SIZE):
            numbers, rows = self._fetch(np.array(chunk))
            for number, row in zip(numbers.tolist(), rows, strict=True):
                digest = hashlib.blake2b(row.tobytes(), digest_size=16).digest()
                self._parents[number] = firsts.setdefault(digest, number)
            prints.append(fingerprints(rows[self._parents[numbers] == numbers]))
        return np.array(list(firsts.values()), np.intp), np.concatenate(prints)

    def _join_copies(self, pairs: Integers) -> None:
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            chunk = pairs[start : start + _PAIRS_AT_ONCE]
            numbers, rows = self._fetch(np.unique(chunk))
            present = dict(zip(numbers.tolist(), map(Mosaic, rows), strict=True))
            for pair in chunk:
                one, other = map(present.get, pair.tolist())
                first, second = sorted(_leaders(self._parents, pair).tolist())
                if first != second and one and other and are_copies(one, other):
                    self._parents[second] = first

    def _fetch(self, numbers: Integers) -> tuple[Integers, Rows]:
        """Those of some images that have not been deleted, and their rows."""
        check_deadline()
        ids = [self._ids[number] for number in numbers.tolist()]
        request = FetchRecordsRequest(collection=self._collection, ids=ids, sections=[REGIONS.name])
        reply = self._indexer.fetch_records(request)
        exists: Mask = np.frombuffer(reply.revisions, "<u8") > 0
        return numbers[exists], unpack(reply.records, [REGIONS])[REGIONS]


@compiled
def _leaders(parents: Integers, numbers: Integers) -> Integers:
    """The find of a union-find, which halves the paths that it follows."""
    leaders = numbers.copy()
    for place, number in enumerate(numbers):
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        leaders[place] = number
    return leaders
