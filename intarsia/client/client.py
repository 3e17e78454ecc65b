"""The Python client."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Self, TypedDict, TypeVar, Unpack

from google.protobuf.message import Message

from intarsia.client.originals import send_originals
from intarsia.client.queries import QuerySource, as_query
from intarsia.client.uploads import Upload, uploads_of, upsert_all
from intarsia.common.batches import by_size
from intarsia.common.boxes import Box, to_message
from intarsia.common.files import EXPORT_MAGIC, FilePath, read_image, replacing
from intarsia.common.mode_names import mode_fields
from intarsia.common.pipeline import batched
from intarsia.common.settings import MIB, load_settings
from intarsia.errors import InvalidArgumentError, suggestion
from intarsia.metadata import Plain, to_values
from intarsia.rpc.paging import PAGE_SIZE, all_images
from intarsia.runtime.assembly import connect
from intarsia.v1 import intarsia_pb2 as api

Where = str | api.Filter | None
"""A filter, or its expression."""
Request = TypeVar("Request", bound=Message)
Reply = TypeVar("Reply", bound=Message)

_BATCH_SEARCHES = 100
# The names that the API and the command line have for options.
_OTHER_NAMES = {"filter": "where", "top": "top_k", "limit": "top_k", "k": "top_k", "candidates": "candidate_budget"}


class SearchOptions(TypedDict, total=False):
    """The fields of SearchRequest, which states their limits and defaults."""

    mode: str | None
    """A name that `list_modes` gives."""
    text: str
    """Words to look for, alone or together with the query."""
    top_k: int
    score_threshold: float
    weights: Mapping[str, float]
    exact: bool
    candidate_budget: int | None
    max_explained: int | None
    mirror: bool
    box: Box | None
    """Narrows the query to this left, top, right and bottom, as shares of its sides."""
    object_ids: Sequence[int]
    liked: Sequence[QuerySource]
    disliked: Sequence[QuerySource]
    where: Where
    group_by: str
    page_token: str


class Client:
    """Intarsia in this process on the folder `data`, or a gateway at `server` (HOST:PORT).

    With neither, the environment decides. Both ways give the same results and raise the same IntarsiaErrors.
    Results are the messages of intarsia.proto. Threads may share a client. `settings` are those of Settings.
    """

    def __init__(self, data: FilePath | None = None, *, server: str | None = None, **settings: Any) -> None:
        if data is not None and server is not None:
            raise InvalidArgumentError("give a data folder or a server, not both")
        if data is not None:
            settings = {"data": Path(data), "server": None, "redis": None} | settings
        if server is not None:
            settings["server"] = server
        self.settings = load_settings(**settings)
        self._gateway = connect(self.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._gateway.close()

    def create_collection(
        self, name: str, *, model: str = "", preview_size: int | None = None, partitions: int = 0
    ) -> api.Collection:
        fields = {"model": model, "preview_size": preview_size, "partitions": partitions}
        return self._gateway.create_collection(_build(api.CreateCollectionRequest, name=name, **fields))

    def list_collections(self) -> list[api.Collection]:
        return list(self._gateway.list_collections(api.ListCollectionsRequest()).collections)

    def get_collection(self, name: str) -> api.Collection:
        return self._gateway.get_collection(api.GetCollectionRequest(name=name))

    def delete_collection(self, name: str) -> None:
        self._gateway.delete_collection(api.DeleteCollectionRequest(name=name))

    def set_alias(self, alias: str, collection: str | None) -> str | None:
        """Point an alias to a collection, or with None remove it. Returns what it pointed to before."""
        return self._gateway.set_alias(api.SetAliasRequest(alias=alias, collection=collection or "")).previous or None

    def list_fields(self, collection: str) -> dict[str, str]:
        """Each metadata field's type, as Field in intarsia.proto spells it."""
        return _types(self._gateway.list_fields(api.ListFieldsRequest(collection=collection)))

    def declare_fields(self, collection: str, types: Mapping[str, str], *, retype: bool = False) -> dict[str, str]:
        """With `retype`, a field that has another type changes, and its stored values too. Returns all the fields."""
        fields = [api.Field(name=name, type=declared) for name, declared in types.items()]
        request = api.DeclareFieldsRequest(collection=collection, fields=fields, retype=retype)
        return _types(self._gateway.declare_fields(request))

    def reindex(
        self,
        source: str,
        target: str,
        *,
        model: str = "",
        alias: str = "",
        progress: Callable[[api.ReindexProgress], object] | None = None,
    ) -> Iterator[api.ReindexProgress]:
        """Copy a collection with another model. Returns when it is done; `progress` gets each report as it comes."""
        request = api.ReindexRequest(source=source, target=target, model=model, alias=alias)
        return _finished(self._gateway.reindex(request), progress)

    def upgrade(
        self,
        collection: str,
        *originals: FilePath,
        model: str = "",
        progress: Callable[[api.UpgradeProgress], object] | None = None,
    ) -> api.UpgradeProgress:
        """Add the sections that a collection lacks, or a further model, while it serves. Called again, it resumes.

        They are made from the files at the images' ids or under `originals`, and otherwise from the previews.
        `progress` sees two passes, one for each.
        """
        report = api.UpgradeProgress(total=self.count_images(collection))

        def step(count: int) -> None:
            report.done += count
            if progress:
                progress(report)

        send_originals(self._gateway, collection, model, originals, self.settings.max_image_bytes, step)
        request = api.UpgradeCollectionRequest(collection=collection, model=model)
        return [report, *_finished(self._gateway.upgrade_collection(request), progress)][-1]

    def export_collection(self, collection: str, file: BinaryIO | FilePath) -> None:
        """A path may hold an earlier export, which stays until the new one is whole. Any other file is refused."""
        opened = replacing(file, "an export", EXPORT_MAGIC) if isinstance(file, str | PathLike) else nullcontext(file)
        with opened as written:
            for piece in self._gateway.export_collection(api.ExportCollectionRequest(collection=collection)):
                written.write(piece.data)

    def import_collection(self, file: BinaryIO, name: str = "") -> api.Collection:
        """By default, the collection gets the name that it had."""
        pieces = iter(lambda: file.read(MIB), b"")
        return self._gateway.import_collection(api.ImportCollectionRequest(name=name, data=piece) for piece in pieces)

    def upsert(
        self,
        collection: str,
        image_id: str,
        source: bytes | FilePath,
        metadata: Mapping[str, Plain] | None = None,
        *,
        box: Box | None = None,
    ) -> api.UpsertResult:
        """Store one image, or raise. The arguments are those of Upload."""
        image = Upload(image_id, source, metadata, box).as_input(self.settings.max_image_bytes)
        return self._gateway.upsert_image(api.UpsertImageRequest(collection=collection, image=image))

    def upsert_many(
        self,
        collection: str,
        uploads: Iterable[Upload],
        *,
        progress: Callable[[api.UpsertResult], object] | None = None,
    ) -> Iterator[api.UpsertResult]:
        """Store images in parallel. A bad one fails alone, in its result.

        Returns when all are done; `progress` gets each result as it comes.
        """
        return _finished(upsert_all(self._gateway, collection, uploads, self.settings.max_image_bytes), progress)

    def index(self, collection: str, *paths: FilePath) -> list[api.UpsertResult]:
        """Store files, and the images under folders, each with its absolute path as its id."""
        return list(self.upsert_many(collection, uploads_of(paths)))

    def get_image(self, collection: str, image_id: str) -> api.Image:
        return self._gateway.get_image(api.GetImageRequest(collection=collection, id=image_id))

    def get_preview(self, collection: str, image_id: str) -> api.Preview:
        return self._gateway.get_preview(api.GetImageRequest(collection=collection, id=image_id))

    def list_images(self, collection: str, where: Where = None) -> Iterator[api.Image]:
        return all_images(self._gateway, api.ListImagesRequest(collection=collection, filter=_filter(where)))

    def count_images(self, collection: str, where: Where = None) -> int:
        return self._gateway.count_images(api.CountImagesRequest(collection=collection, filter=_filter(where))).count

    def update_metadata(self, collection: str, changes: Mapping[str, Mapping[str, Plain]]) -> list[api.UpsertResult]:
        """By id, the fields to set, or with None to remove."""
        updates = [api.MetadataUpdate(id=image_id, metadata=to_values(fields)) for image_id, fields in changes.items()]
        requests = (
            api.UpdateMetadataRequest(collection=collection, updates=page) for page in batched(updates, PAGE_SIZE)
        )
        return [result for request in requests for result in self._gateway.update_metadata(request).results]

    def delete_images(self, collection: str, *ids: str, where: Where = None) -> int:
        """Delete by id or by filter. Returns how many images there were."""
        pages = list(batched(ids, PAGE_SIZE)) or [[]]
        requests = (api.DeleteImagesRequest(collection=collection, ids=page, filter=_filter(where)) for page in pages)
        return sum(self._gateway.delete_images(request).deleted_count for request in requests)

    def list_modes(self) -> list[api.ModeDescription]:
        return list(self._gateway.list_modes(api.ListModesRequest()).modes)

    def search(
        self, collection: str, query: QuerySource | None = None, **options: Unpack[SearchOptions]
    ) -> api.SearchResponse:
        """A string is a path. A file that ends in .txt holds words, and one in .json a Sketch."""
        return self._gateway.search(self._search_request(collection, api.Query() if query is None else query, options))

    def search_many(
        self, collection: str, queries: Iterable[QuerySource], **options: Unpack[SearchOptions]
    ) -> list[api.SearchResponse]:
        """Search for each query, in parallel. One that the gateway refuses has its `error` set."""
        requests = (self._search_request(collection, query, options) for query in queries)
        batches = (api.BatchSearchRequest(searches=searches) for searches in by_size(requests, _BATCH_SEARCHES))
        return [response for batch in batches for response in self._gateway.batch_search(batch).responses]

    def find_duplicates(self, collection: str) -> list[list[str]]:
        """The ids of each group of near-duplicates."""
        groups = self._gateway.find_duplicates(api.FindDuplicatesRequest(collection=collection))
        return [list(group.ids) for group in groups]

    def analyze(self, source: bytes | FilePath, *, mode: str | None = None, draw: bool = False) -> api.Analysis:
        image = read_image(source, self.settings.max_image_bytes)
        return self._gateway.analyze_image(api.AnalyzeImageRequest(image=image, draw=draw, **mode_fields(mode)))

    def _search_request(self, collection: str, query: QuerySource, options: SearchOptions) -> api.SearchRequest:
        for name in sorted(options.keys() - SearchOptions.__annotations__.keys()):
            nearest = suggestion(_OTHER_NAMES.get(name, name), SearchOptions.__annotations__)
            raise InvalidArgumentError(f"a search has no option {name!r}{nearest}", "UNKNOWN_OPTION")
        fields: dict[str, Any] = {**options}
        fields.update(mode_fields(fields.pop("mode", None)))
        fields["filter"] = _filter(fields.pop("where", None))
        box, object_ids, text = fields.pop("box", None), fields.pop("object_ids", ()), fields.pop("text", "")
        fields |= {side: [self._query(one) for one in fields.get(side, ())] for side in ("liked", "disliked")}
        request = _build(api.SearchRequest, collection=collection, query=self._query(query), **fields)
        if text and request.query.text:
            raise InvalidArgumentError("the query has words already; give them only once", "BAD_QUERY")
        request.query.MergeFrom(_build(api.Query, box=box and to_message(box), object_ids=object_ids, text=text))
        return request

    def _query(self, query: QuerySource) -> api.Query:
        return as_query(query, self.settings.max_image_bytes)


def _finished(replies: Iterator[Reply], progress: Callable[[Reply], object] | None) -> Iterator[Reply]:
    done = []
    try:
        for reply in replies:
            done.append(reply)
            if progress:
                progress(reply)
    finally:
        if isinstance(replies, Generator):
            replies.close()  # If `progress` raised, the work stops now.
    return iter(done)


def _types(response: api.ListFieldsResponse) -> dict[str, str]:
    return {field.name: field.type for field in response.fields}


def _filter(where: Where) -> api.Filter | None:
    return api.Filter(expression=where) if isinstance(where, str) else where


def _build(kind: type[Request], **fields: Any) -> Request:
    try:
        return kind(**fields)
    except ValueError as error:  # Such as a negative count or a weight of no known name.
        raise InvalidArgumentError(str(error)) from None
