"""Moves an alias to a copy of its collection without losing a write made through it.

The mover puts up a sign, copies what is still missing, moves the alias and takes the sign down. A writer looks at the
sign and then at the alias, after its write. If neither has changed, the last copying has not begun and will see the
write. The sign is itself an alias, so all gateways see it and it outlasts a crash.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from intarsia.errors import NotFoundError, UnavailableError
from intarsia.gateway.collections.fencing import edit_catalog
from intarsia.rpc.call import regardless_of_caller
from intarsia.rpc.contracts import IndexerService
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.indexer_pb2 import CatalogEdit


@contextmanager
def switching(indexer: IndexerService, alias: str, source: str, target: str) -> Iterator[None]:
    """No write through the alias is acknowledged within the block. If the block succeeds, the alias moves."""
    try:
        _point(indexer, _sign(alias), source)
        yield
        if not _is_switching(indexer, alias):
            raise UnavailableError("another reindex has come between; run this one again", "ALIAS_MOVING")
        _point(indexer, alias, target)
    finally:
        end_switch(indexer, alias)


def end_switch(indexer: IndexerService, alias: str) -> None:
    regardless_of_caller(_point, indexer, _sign(alias), "")


def confirm_write(indexer: IndexerService, collection: api.Collection) -> None:
    """Call between a write and its acknowledgement, with the collection as `Collections.find` gave it."""
    for alias in collection.aliases:
        if _is_switching(indexer, alias):
            raise UnavailableError(
                f"a reindex is moving the alias {alias!r}; try again. If it was cut short, run it again, "
                f"or remove the alias {_sign(alias)!r}",
                "ALIAS_MOVING",
            )
        if indexer.find_collection(api.GetCollectionRequest(name=alias)).uid != collection.uid:
            raise UnavailableError(f"the alias {alias!r} moved during this write; try again", "ALIAS_MOVING")


def _point(indexer: IndexerService, alias: str, name: str) -> None:
    edit_catalog(indexer, CatalogEdit(alias=api.SetAliasRequest(alias=alias, collection=name)))


def _is_switching(indexer: IndexerService, alias: str) -> bool:
    try:  # A collection that merely has the sign's name is no sign.
        return indexer.find_collection(api.GetCollectionRequest(name=_sign(alias))).name != _sign(alias)
    except NotFoundError:
        return False


def _sign(alias: str) -> str:
    return f"{alias} (switching)"
