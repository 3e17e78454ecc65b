"""Export and import.

A file is EXPORT_MAGIC, then ExportFrames, each after its length and CRC-32 (little-endian uint32s).
"""

import itertools
import secrets
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

from google.protobuf.message import DecodeError

from intarsia.common.files import EXPORT_MAGIC
from intarsia.common.pipeline import batched
from intarsia.common.settings import MIB
from intarsia.errors import IntarsiaError, InvalidArgumentError, naming, unknown_collection
from intarsia.gateway.checks.validation import check_image, check_range
from intarsia.gateway.collections.declaring import check_field, store_fields
from intarsia.gateway.collections.fencing import edit_catalog, write_fenced
from intarsia.gateway.collections.finding import Collections
from intarsia.metadata import check_scalar
from intarsia.records.formats import FORMAT_VERSION, check_format
from intarsia.records.packing import pack, unpack
from intarsia.rpc.call import regardless_of_caller
from intarsia.rpc.contracts import IndexerService
from intarsia.rpc.paging import all_images
from intarsia.search.features import Features, stored_versions
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import CatalogEdit, ExportFrame, Header, ImageWrite, Renaming, WriteRequest

_PREFIX = struct.Struct("<II")
_BATCH = 256
_MAX_WIDTH = 2**20
_PIECE_BYTES = MIB  # Well within the 4 MB that gRPC clients accept by default.
_MAX_FRAME_BYTES = 1024 * MIB


def export_collection(indexer: IndexerService, collection: api.Collection) -> Iterator[api.ExportPiece]:
    yield api.ExportPiece(data=EXPORT_MAGIC)
    for frame in _frames_of(indexer, collection):
        body = frame.SerializeToString()
        data = _PREFIX.pack(len(body), zlib.crc32(body)) + body
        for start in range(0, len(data), _PIECE_BYTES):
            yield api.ExportPiece(data=data[start : start + _PIECE_BYTES])


def import_collection(
    indexer: IndexerService, collections: Collections, requests: Iterable[api.ImportCollectionRequest]
) -> api.Collection:
    """The images go in under another name, so that the real one never shows half a collection."""
    stream = iter(requests)
    first = next(stream, api.ImportCollectionRequest())
    frames = _frames_in(request.data for request in itertools.chain([first], stream))
    header = next(frames).header
    check_format(header.collection.format_version)
    name = header.collection.name = first.name or header.collection.name
    collections.check_new(header.collection)
    header.collection.name = f"unfinished-import-{secrets.token_hex(4)}"
    for field in "source_uid", "aliases":
        header.collection.ClearField(field)
    for model in header.collection.models:
        check_range("the width of a model", model.width, 1, _MAX_WIDTH)
    for declared in header.fields:
        if declared.type:
            check_field(declared)
    staged = edit_catalog(indexer, CatalogEdit(create=header.collection)).collection
    try:
        indexer.set_codebooks(Header(collection=staged, codebooks=header.codebooks))
        store_fields(indexer, staged, list(header.fields))
        while (frame := next(frames)).HasField("images"):
            _store(indexer, staged, collections.features(staged), frame.images.writes)
        count = indexer.count_images(api.CountImagesRequest(collection=staged.name)).count
        if count != frame.image_count:
            raise _damaged(f"it holds {count} of its {frame.image_count} images")
        imported = edit_catalog(indexer, CatalogEdit(rename=Renaming(old=staged.name, new=name))).collection
    except BaseException:
        with suppress(IntarsiaError):
            regardless_of_caller(
                edit_catalog, indexer, CatalogEdit(delete=api.DeleteCollectionRequest(name=staged.name))
            )
        raise
    imported.image_count = count
    return imported


def _store(
    indexer: IndexerService, collection: api.Collection, features: Features, writes: Iterable[ImageWrite]
) -> None:
    by_id = {}
    for write in writes:
        with naming(f"cannot import the image {write.image.id!r}"):
            _vet(write, collection, features)
        by_id[write.image.id] = write
    write_fenced(
        indexer, collection, list(by_id), lambda ids: WriteRequest(writes=map(by_id.__getitem__, ids), verbatim=True)
    )


def _vet(write: ImageWrite, collection: api.Collection, features: Features) -> None:
    """Each record alone: in a batch, one that is too long would make up for one that is too short."""
    check_image(write.image)
    check_scalar(api.Value(time=write.image.picture_time))
    names = write.record.sections.keys()
    # An upgrade that was cut short leaves some images without a section, and the next one fills those in.
    least = set() if collection.feature_epoch else collection.feature_versions.keys()
    if write.record.count != 1 or not names or not least <= names <= stored_versions(collection).keys():
        raise InvalidArgumentError("its record has other sections than the collection", "MALFORMED_RECORD")
    # Packed afresh, since a stray byte after a frame would spoil those joined to it.
    write.record.sections.update(pack(unpack(write.record, features.readable(names))).sections)


def _frames_of(indexer: IndexerService, collection: api.Collection) -> Iterator[ExportFrame]:
    codebooks, fields = indexer.get_codebooks(collection), indexer.list_fields(collection).fields
    collection.format_version = FORMAT_VERSION
    yield ExportFrame(header=Header(collection=collection, codebooks=codebooks, fields=fields))
    count = 0
    for images in batched(all_images(indexer, api.ListImagesRequest(collection=collection.name)), _BATCH):
        whole = indexer.read_whole(
            api.BatchGetImagesRequest(collection=collection.name, ids=[image.id for image in images])
        )
        count += len(whole.writes)
        yield ExportFrame(images=whole)
    if indexer.find_collection(api.GetCollectionRequest(name=collection.name)).uid != collection.uid:
        raise unknown_collection(collection.name)
    yield ExportFrame(image_count=count)


def _frames_in(pieces: Iterator[bytes]) -> Iterator[ExportFrame]:
    """Never ends: the reader stops at the count, and a file that ends sooner is cut short."""
    waiting = bytearray()

    def take(size: int) -> bytes:
        while len(waiting) < size:
            if (piece := next(pieces, None)) is None:
                raise _damaged("it is cut short")
            waiting.extend(piece)
        taken = bytes(waiting[:size])
        del waiting[:size]
        return taken

    if take(len(EXPORT_MAGIC)) != EXPORT_MAGIC:
        raise _damaged("it is not an Intarsia export")
    while True:
        size, checksum = _PREFIX.unpack(take(_PREFIX.size))
        if size > _MAX_FRAME_BYTES or zlib.crc32(body := take(size)) != checksum:
            raise _damaged("a checksum is wrong")
        try:
            yield ExportFrame.FromString(body)
        except DecodeError:
            raise _damaged("a frame is malformed") from None


def _damaged(cause: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"cannot import the file: {cause}", "BAD_EXPORT")
