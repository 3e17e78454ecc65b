"""Indexers that split every collection's partitions among them, and how their answers are joined."""

import contextvars
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self, TypeVar

from intarsia.rpc.contracts import IndexerService
from intarsia.rpc.paging import from_token, to_token
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import SelectCandidatesRequest
from intarsia.v1.records_pb2 import Candidates, Cursor

Answer = TypeVar("Answer")


class Shard(NamedTuple):
    number: int
    """From 1."""
    total: int

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*map(int, text.split("/")))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def partitions(self, collection: api.Collection) -> range:
        return range(self.number - 1, collection.partitions, self.total)

    def share(self, collection: api.Collection) -> float:
        """Ids are hashed, so each partition holds an even sample of the images."""
        return len(self.partitions(collection)) / collection.partitions


WHOLE = Shard(1, 1)


class ShardedIndexer:
    """Stands for an indexer. Calls that read an index go to every shard; any shard can answer the others."""

    def __init__(self, shards: Sequence[IndexerService], max_calls: int) -> None:
        self._shards = shards
        self._turns = itertools.cycle(shards)
        self._threads = ThreadPoolExecutor(max_calls * len(shards))

    def __getattr__(self, method: str) -> Any:
        return getattr(next(self._turns), method)

    def select_candidates(self, request: SelectCandidatesRequest) -> Candidates:
        """Each shard spends its share of the budget, so nothing needs comparing across them."""
        parts = self._ask_all(lambda shard: shard.select_candidates(request))
        joined = Candidates(
            ids=[image_id for part in parts for image_id in part.ids],
            exhaustive=all(part.exhaustive for part in parts),
            skipped_groups=any(part.skipped_groups for part in parts),
            have_details=any(part.have_details for part in parts),
        )
        for field in "revisions", "notes", "groups":
            setattr(joined, field, b"".join(getattr(part, field) for part in parts))
        return joined

    def get_collection(self, request: api.GetCollectionRequest) -> api.Collection:
        collection, *others = self._ask_all(lambda shard: shard.get_collection(request))
        for other in others:
            collection.image_count += other.image_count
            collection.from_preview_count += other.from_preview_count
            collection.codebook_version = min(collection.codebook_version, other.codebook_version)
            collection.training |= other.training
        return collection

    def count_images(self, request: api.CountImagesRequest) -> api.CountImagesResponse:
        return api.CountImagesResponse(count=sum(self._ask_all(lambda shard: shard.count_images(request).count)))

    def list_images(self, request: api.ListImagesRequest) -> api.ListImagesResponse:
        pages = self._ask_all(lambda shard: shard.list_images(request))
        images = sorted((image for page in pages for image in page.images), key=lambda image: image.id)
        # The joined page may not pass an id beyond which some shard has more, or than it has room for.
        ends = [from_token(page.next_page_token, Cursor).id for page in pages if page.next_page_token]
        if len(images) > request.page_size:
            ends.append(images[request.page_size - 1].id)
        if not ends:
            return api.ListImagesResponse(images=images)
        last = min(ends)
        kept = [image for image in images if image.id <= last]
        return api.ListImagesResponse(images=kept, next_page_token=to_token(Cursor(id=last)))

    def check(self) -> None:
        self._ask_all(lambda shard: shard.check())

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for shard in self._shards:
            shard.close()

    def _ask_all(self, call: Callable[[IndexerService], Answer]) -> list[Answer]:
        futures = [self._threads.submit(contextvars.copy_context().run, call, shard) for shard in self._shards]
        return [future.result() for future in futures]
