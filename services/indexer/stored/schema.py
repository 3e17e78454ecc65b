"""The metadata fields that a collection remembers, with their types."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from intarsia.common.field_types import read_value, type_of, widened
from intarsia.errors import InvalidArgumentError, ResourceExhaustedError
from intarsia.indexer.store.base import Shelf, Store, Swap
from intarsia.indexer.stored.catalog import FIELDS, Catalog
from intarsia.v1.intarsia_pb2 import Collection, Field, ListFieldsResponse, Value
from intarsia.v1.records_pb2 import Entry

# Stored before the fields, since an empty value is the same as none.
_KNOWN = b"\x01"


class Schema:
    """A copy to read and change. `swaps` stores the changes."""

    def __init__(self, store: Store, collection: Collection) -> None:
        self._uid = collection.uid
        self._stored = store.get(FIELDS, collection.uid)
        self.fields = {field.name: field for field in ListFieldsResponse.FromString(self._stored[len(_KNOWN) :]).fields}
        if not self._stored:  # The collection is new, or its images were written in format 1.
            for partition in range(collection.partitions):
                for entries in store.scan(collection, Shelf.ENTRIES, partition):
                    for entry in entries.values():
                        self.admit(Entry.FromString(entry).image.metadata)

    def message(self) -> ListFieldsResponse:
        return ListFieldsResponse(fields=[field for _, field in sorted(self.fields.items())])

    def swaps(self) -> list[Swap]:
        changed = _KNOWN + self.message().SerializeToString()
        return [] if changed == self._stored else [Swap(FIELDS, self._uid, self._stored, changed)]

    def declare(self, fields: Iterable[Field]) -> None:
        self.fields.update({field.name: field for field in fields})

    def read(self, metadata: Mapping[str, Value]) -> dict[str, Value]:
        """The values as their fields' types have them."""
        return {name: self._read(name, value) for name, value in metadata.items()}

    def learn(self, metadata: Mapping[str, Value]) -> None:
        """From values that have been `read`: a field with no type yet takes theirs."""
        for name, value in metadata.items():
            field = self._field(name)
            field.type = field.type or type_of(value)

    def admit(self, metadata: Mapping[str, Value]) -> None:
        """Make the types fit values that stay as they are."""
        for name, value in metadata.items():
            field = self._field(name)
            field.type = widened(field.type, value)

    def _field(self, name: str) -> Field:
        if name not in self.fields:
            self.fields[name] = Field(name=name)
        return self.fields[name]

    def _read(self, name: str, value: Value) -> Value:
        if name not in self.fields or not (declared := self.fields[name].type):
            return value
        try:
            return read_value(declared, value)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(
                f"the field {name!r} has the type {declared}, and {error}; `intarsia fields --retype` changes a type",
                error.reason,
            ) from None


def remembered_fields(store: Store, collection: Collection) -> ListFieldsResponse:
    schema = Schema(store, collection)
    if swaps := schema.swaps():
        with suppress(ResourceExhaustedError):  # Storing them only spares the next reader a scan.
            Catalog(store).swap_if_exists(collection, *swaps)
    return schema.message()
