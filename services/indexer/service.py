"""The indexer service."""

import logging
import threading
from contextlib import suppress

from intarsia.common.files import media_type
from intarsia.errors import IntarsiaError, NotFoundError, unknown_collection, unknown_image
from intarsia.indexer.index.follower import Follower
from intarsia.indexer.store.base import MARK_BYTES, Shelf, Store, Swap
from intarsia.indexer.stored.catalog import Catalog
from intarsia.indexer.stored.images import StoredImages
from intarsia.indexer.stored.schema import Schema, remembered_fields
from intarsia.indexer.stored.writing import Writer
from intarsia.rpc.paging import from_token, to_token
from intarsia.rpc.shards import WHOLE, Shard
from intarsia.search.features import Features
from intarsia.search.registry import Registry
from intarsia.v1 import indexer_pb2 as internal
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.records_pb2 import Candidates, Cursor, StoredCodebooks

log = logging.getLogger(__name__)

_UPKEEP_SECONDS = 0.5
_CLOSING_SECONDS = 3


class Indexer:
    """A lasting indexer follows every collection from its start. Any other follows those that it is asked about,
    and before it closes does the training that its writes have made due."""

    def __init__(self, store: Store, registry: Registry, *, is_lasting: bool, shard: Shard = WHOLE) -> None:
        self._registry = registry
        self._shard = shard
        self._store = store
        self._is_lasting = is_lasting
        self._written: set[str] = set()
        self._catalog = Catalog(store)
        self._followers: dict[str, Follower] = {}
        self._closing = threading.Event()
        self._upkeep = threading.Thread(target=self._keep_up, daemon=True)
        self._upkeep.start()

    def edit_catalog(self, request: internal.CatalogEdit) -> internal.CatalogAnswer:
        def declaring() -> list[Swap]:
            if not self._catalog.exists(request.declare.collection):
                raise unknown_collection(request.declare.collection.name)
            schema = Schema(self._store, request.declare.collection)
            schema.declare(request.declare.fields)
            return schema.swaps()

        answer = self._catalog.edit(request, declaring)
        if request.HasField("delete"):
            self._catalog.empty_trash()
        if request.HasField("upgrade"):
            self._follower(answer.collection)
            self._written.add(answer.collection.uid)
        return answer

    def list_collections(self, request: api.ListCollectionsRequest) -> api.ListCollectionsResponse:
        response = api.ListCollectionsResponse(collections=self._catalog.all())
        for collection in response.collections:
            collection.aliases.extend(self._catalog.aliases(collection.name))
        return response

    def find_collection(self, request: api.GetCollectionRequest) -> api.Collection:
        return self._catalog.find(request.name)

    def get_collection(self, request: api.GetCollectionRequest) -> api.Collection:
        collection = self._catalog.find(request.name)
        collection.aliases.extend(self._catalog.aliases(collection.name))
        follower = self._follower(collection)
        with follower.current() as index:
            collection.image_count, collection.codebook_version = len(index), index.codebooks.version
            collection.from_preview_count = index.from_preview_count
            collection.training = bool(index.views_due) or index.feature_epoch != collection.feature_epoch
        return collection

    def list_fields(self, request: api.Collection) -> api.ListFieldsResponse:
        return remembered_fields(self._store, request)

    def get_codebooks(self, request: api.Collection) -> StoredCodebooks:
        return self._catalog.codebooks(request)

    def set_codebooks(self, request: internal.Header) -> api.Collection:
        request.codebooks.version = 1
        if request.codebooks.tables or request.codebooks.centroids:
            self._catalog.publish(request.collection, request.codebooks)
            self._followers.pop(request.collection.uid, None)
        return request.collection

    def read_fences(self, request: api.BatchGetImagesRequest) -> internal.Fences:
        trails = self._store.trails(self._catalog.find(request.collection), request.ids)
        return internal.Fences(fences=[trail[-MARK_BYTES:] for trail in trails])

    def write(self, request: internal.WriteRequest) -> internal.WriteResponse:
        collection = request.collection
        collection.CopyFrom(self._catalog.current(collection))  # A deletion must reach any section that is new.
        features = Features(self._registry, collection)
        self._written.add(collection.uid)
        results = Writer(self._store, self._catalog, request, features, self._follower(collection).codebooks).run()
        if not self._catalog.exists(collection):  # Deleted while these images were on their way.
            self._store.purge(collection)
            raise unknown_collection(collection.name)
        return internal.WriteResponse(results=results)

    def count_images(self, request: api.CountImagesRequest) -> api.CountImagesResponse:
        with self._follower(self._catalog.find(request.collection)).current() as index:
            return api.CountImagesResponse(count=int(index.matching(request.filter).sum()))

    def batch_get_images(self, request: api.BatchGetImagesRequest) -> api.BatchGetImagesResponse:
        return api.BatchGetImagesResponse(images=self._images(request.collection).describe(request.ids))

    def read_whole(self, request: api.BatchGetImagesRequest) -> internal.WriteRequest:
        return internal.WriteRequest(writes=self._images(request.collection).whole(list(request.ids)), verbatim=True)

    def find_gaps(self, request: api.BatchGetImagesRequest) -> internal.Gaps:
        return internal.Gaps(gaps=self._images(request.collection).gaps(list(request.ids)))

    def get_preview(self, request: api.GetImageRequest) -> api.Preview:
        images = self._images(request.collection)
        if not images.collection.preview_size:
            raise NotFoundError(f"collection {request.collection!r} keeps no previews", "NO_PREVIEWS")
        (data,) = images.read(Shelf.PREVIEWS, [request.id])
        if not data:
            raise unknown_image(request.id)
        return api.Preview(data=data, media_type=media_type(data))

    def list_images(self, request: api.ListImagesRequest) -> api.ListImagesResponse:
        images = self._images(request.collection)
        with self._follower(images.collection).current() as index:
            ids = index.ids_after(from_token(request.page_token, Cursor).id, request.page_size + 1, request.filter)
        page = ids[: request.page_size]
        token = to_token(Cursor(id=page[-1])) if page != ids else ""
        return api.ListImagesResponse(images=images.describe(page), next_page_token=token)

    def select_candidates(self, request: internal.SelectCandidatesRequest) -> Candidates:
        return self._follower(request.collection).candidates(request)

    def fetch_records(self, request: internal.FetchRecordsRequest) -> internal.FetchRecordsResponse:
        return StoredImages(self._store, request.collection).records(list(request.ids), request.sections)

    def check(self) -> None:
        self._store.check()

    def close(self) -> None:
        self._closing.set()
        self._upkeep.join(_CLOSING_SECONDS if self._is_lasting else None)
        if not self._is_lasting:
            for uid in self._written & self._followers.keys():
                with suppress(IntarsiaError):  # The next indexer will train instead.
                    self._followers[uid].maintain(patient=False)
        self._store.close()

    def _images(self, name: str) -> StoredImages:
        return StoredImages(self._store, self._catalog.find(name))

    def _follower(self, collection: api.Collection) -> Follower:
        known = self._followers.get(collection.uid)
        follower = known or self._followers.setdefault(
            collection.uid, Follower(self._store, self._catalog, self._registry, collection, self._shard)
        )
        follower.notice(collection)
        return follower

    def _keep_up(self) -> None:
        while not self._closing.wait(_UPKEEP_SECONDS):
            try:
                self._catalog.empty_trash()
                followed = list(self._followers)
                collections = {collection.uid: collection for collection in self._catalog.all()}
                for uid in followed - collections.keys():
                    self._followers.pop(uid, None)
                for uid in collections if self._is_lasting else followed & collections.keys():
                    self._maintain(collections[uid])
            except IntarsiaError as error:  # Health reports it, and so does any call that it affects.
                log.debug("upkeep put off: %s", error)

    def _maintain(self, collection: api.Collection) -> None:
        try:
            self._follower(collection).maintain(patient=True)
        except IntarsiaError as error:
            log.debug("upkeep of %r put off: %s", collection.name, error)
        except Exception:
            log.exception("upkeep of %r failed", collection.name)
