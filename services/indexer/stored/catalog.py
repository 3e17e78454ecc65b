"""The collections of a store, by name."""

import secrets
import time
from collections.abc import Callable, Iterable

from intarsia.errors import AbortedError, FailedPreconditionError, IntarsiaError, name_taken, unknown_collection
from intarsia.indexer.store.base import Store, Swap
from intarsia.records.formats import FORMAT_VERSION, check_format
from intarsia.v1.indexer_pb2 import CatalogAnswer, CatalogEdit, CatalogTrail
from intarsia.v1.intarsia_pb2 import Collection
from intarsia.v1.records_pb2 import StoredCodebooks

_COLLECTIONS, _ALIASES = "collections", "aliases"
# Deleted collections whose images may still be there, so that a crash midway leaves nothing for good.
_TRASH = "trash"
# By collection uid. The version stands apart so that watching it is cheap.
_CODEBOOKS, _CODEBOOK_VERSIONS, _LEASES = "codebooks", "codebook-versions", "leases"
FIELDS = "fields"
_LEASE_SECONDS = 60
_TRAIL = "store", "trail"
_TRAIL_LENGTH = 64


class Catalog:
    def __init__(self, store: Store) -> None:
        self._store = store

    def edit(self, edit: CatalogEdit, declaring: Callable[[], Iterable[Swap]]) -> CatalogAnswer:
        """Every edit joins the trail in the same swap, so what it has read of names and aliases still holds then.

        `declaring` gives the swaps of a declaration.
        """
        while True:
            stored = self._store.get(*_TRAIL)
            answers = list(CatalogTrail.FromString(stored).answers)
            for answer in answers:
                if answer.mark == edit.mark:
                    self._store.swap(Swap(*_TRAIL, None, None))  # The first attempt may not have reached a replica.
                    return answer
            fence = answers[-1].mark if answers else b""
            if not edit.WhichOneof("kind"):
                return CatalogAnswer(fence=fence)
            if fence != edit.fence:
                raise AbortedError("the collections were changed meanwhile")
            answer = CatalogAnswer(mark=edit.mark)
            try:
                swaps = declaring() if edit.HasField("declare") else self._swaps(edit, answer)
            except IntarsiaError:
                if self._store.get(*_TRAIL) == stored:
                    raise
                continue  # The cause may be this very edit's first attempt.
            trail = CatalogTrail(answers=[*answers, answer][-_TRAIL_LENGTH:]).SerializeToString()
            if self._store.swap(*swaps, Swap(*_TRAIL, stored, trail)):
                return answer

    def find(self, name: str) -> Collection:
        stored = self._store.get(_COLLECTIONS, name)
        if not stored and (target := self._store.get(_ALIASES, name)):
            stored = self._store.get(_COLLECTIONS, target.decode())
        return _parse(name, stored)

    def aliases(self, name: str) -> list[str]:
        return sorted(alias for alias, target in self._store.items(_ALIASES).items() if target.decode() == name)

    def all(self) -> list[Collection]:
        return [Collection.FromString(value) for _, value in sorted(self._store.items(_COLLECTIONS).items())]

    def current(self, collection: Collection) -> Collection:
        """As it is stored now, which may be with more sections."""
        stored = _parse(collection.name, self._store.get(_COLLECTIONS, collection.name))
        if stored.uid != collection.uid:
            raise unknown_collection(collection.name)
        return stored

    def exists(self, collection: Collection) -> bool:
        return Collection.FromString(self._store.get(_COLLECTIONS, collection.name)).uid == collection.uid

    def empty_trash(self) -> None:
        for uid, stored in self._store.items(_TRASH).items():
            self._store.purge(Collection.FromString(stored))
            registers = _TRASH, _CODEBOOKS, _CODEBOOK_VERSIONS, _LEASES, FIELDS
            self._store.swap(*(Swap(register, uid, None, b"") for register in registers))

    def codebooks(self, collection: Collection) -> StoredCodebooks:
        """Version 0 if there are none yet."""
        return StoredCodebooks.FromString(self._store.get(_CODEBOOKS, collection.uid))

    def codebook_version(self, collection: Collection) -> int:
        return int(self._store.get(_CODEBOOK_VERSIONS, collection.uid) or 0)

    def take_lease(self, collection: Collection) -> bool:
        """Whether this indexer should train. It only saves work: publishing is safe without it."""
        expiry, now = self._store.get(_LEASES, collection.uid), time.time()
        lease = Swap(_LEASES, collection.uid, expiry, b"%d" % (now + _LEASE_SECONDS))
        return int(expiry or 0) < now and self.swap_if_exists(collection, lease)

    def publish(self, collection: Collection, codebooks: StoredCodebooks) -> None:
        """Store the next version of the codebooks, unless another indexer was first."""
        previous = b"%d" % (codebooks.version - 1) if codebooks.version > 1 else b""
        self.swap_if_exists(
            collection,
            Swap(_CODEBOOK_VERSIONS, collection.uid, previous, b"%d" % codebooks.version),
            Swap(_CODEBOOKS, collection.uid, None, codebooks.SerializeToString()),
            Swap(_LEASES, collection.uid, None, b""),
        )

    def swap_if_exists(self, collection: Collection, *swaps: Swap) -> bool:
        stored = self._store.get(_COLLECTIONS, collection.name)
        is_same = Collection.FromString(stored).uid == collection.uid
        return is_same and self._store.swap(Swap(_COLLECTIONS, collection.name, stored, None), *swaps)

    def _swaps(self, edit: CatalogEdit, answer: CatalogAnswer) -> list[Swap]:
        """Also fills in the answer."""
        collection = answer.collection
        match edit.WhichOneof("kind"):
            case "create":
                collection.CopyFrom(edit.create)
                collection.uid = secrets.token_hex(8)  # Keys are made of this, so that no name ever is part of one.
                collection.format_version = FORMAT_VERSION
                collection.create_time.GetCurrentTime()
                return [self._listing(collection)]
            case "rename":
                collection.CopyFrom(self.find(edit.rename.old))
                collection.name = edit.rename.new
                return [self._listing(collection), Swap(_COLLECTIONS, edit.rename.old, None, b"")]
            case "upgrade":
                collection.CopyFrom(self.current(edit.upgrade))
                if edit.upgrade.feature_epoch != collection.feature_epoch + 1:
                    return []
                collection.CopyFrom(edit.upgrade)
                return [Swap(_COLLECTIONS, collection.name, None, collection.SerializeToString())]
            case "delete":
                return self._deletion(edit.delete.name)
            case "alias":
                alias, name = edit.alias.alias, edit.alias.collection
                answer.alias.previous = self._store.get(_ALIASES, alias).decode()
                target = name and self.find(name).name
                if target and self._store.get(_COLLECTIONS, alias):
                    raise name_taken(alias)
                return [Swap(_ALIASES, alias, None, target.encode())]
        answer.deleted.CopyFrom(edit.deleted)
        return []

    def _listing(self, collection: Collection) -> Swap:
        if self._store.get(_COLLECTIONS, collection.name) or self._store.get(_ALIASES, collection.name):
            raise name_taken(collection.name)
        return Swap(_COLLECTIONS, collection.name, b"", collection.SerializeToString())

    def _deletion(self, name: str) -> list[Swap]:
        if self._store.get(_ALIASES, name):
            raise FailedPreconditionError(f"{name!r} is an alias; delete its collection by its own name", "IS_ALIAS")
        if aliases := self.aliases(name):
            raise FailedPreconditionError(f"the alias {aliases[0]!r} points to {name!r}; move it first", "HAS_ALIAS")
        stored = self._store.get(_COLLECTIONS, name)
        return [Swap(_COLLECTIONS, name, stored, b""), Swap(_TRASH, _parse(name, stored).uid, None, stored)]


def _parse(name: str, stored: bytes) -> Collection:
    if not stored:
        raise unknown_collection(name)
    collection = Collection.FromString(stored)
    check_format(collection.format_version)
    return collection
