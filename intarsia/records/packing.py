"""Records as they are stored and sent: each section's rows in Zstandard frames, which can be joined."""

from collections.abc import Iterable, Sequence

import zstandard

from intarsia.common.arrays import Rows
from intarsia.records.section import Section
from intarsia.v1.records_pb2 import Records

Batch = dict[Section, Rows]
"""The same images' rows in several sections."""


def pack(record: Batch) -> Records:
    """Pack one image's record."""
    frames = {section.name: zstandard.compress(section.pack(rows)) for section, rows in record.items()}
    return Records(count=1, sections=frames)


def join(parts: Sequence[Records]) -> Records:
    """The records of several parts, which have the same sections, as one."""
    names = parts[0].sections if parts else ()
    frames = {name: b"".join([part.sections.get(name, b"") for part in parts]) for name in names}
    return Records(count=sum(part.count for part in parts), sections=frames)


def unpack(records: Records, sections: Iterable[Section]) -> Batch:
    """Unpack some sections, refusing anything malformed."""
    if not (records.count or records.sections):
        return {section: section.blank(0) for section in sections}
    decompressor = zstandard.ZstdDecompressor()
    return {section: _rows(records, section, decompressor) for section in sections}


def rows_of(batch: Batch) -> list[Batch]:
    """Each image's record by itself."""
    count = max(map(len, batch.values()), default=0)
    return [{section: rows[place : place + 1] for section, rows in batch.items()} for place in range(count)]


def _rows(records: Records, section: Section, decompressor: zstandard.ZstdDecompressor) -> Rows:
    reader = decompressor.stream_reader(records.sections.get(section.name, b""), read_across_frames=True)
    try:
        packed = reader.read(records.count * section.most_bytes + 1)
    except (zstandard.ZstdError, MemoryError):
        raise section.malformed() from None
    return section.unpack(packed, records.count)
