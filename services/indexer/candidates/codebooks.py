"""One version of a collection's codebooks: a table for each view, which turns records into that view's codes."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from intarsia.common.arrays import Rows
from intarsia.indexer.candidates.clusters import ClusterCoder
from intarsia.indexer.candidates.coder import Chunk, Coder, LabelCoder
from intarsia.indexer.candidates.layouts import LAYOUT, in_current_format, layout_of
from intarsia.indexer.candidates.partitions import PartitionCoder
from intarsia.indexer.candidates.projection import VectorCoder
from intarsia.indexer.candidates.shades import ShadeCoder
from intarsia.records.packing import Batch
from intarsia.search.views import SMALL_COLLECTION, ClusterView, LabelView, PartitionView, ShadeView, VectorView, View
from intarsia.v1.records_pb2 import Entry, StoredCodebooks

SAMPLE_SIZE = 10_000
_CHUNK = 128
_LARGEST_VALUE = 1e4  # In any sound table.
_CODERS: dict[type[View], type[Coder[Any]]] = {
    VectorView: VectorCoder,
    LabelView: LabelCoder,
    ShadeView: ShadeCoder,
    ClusterView: ClusterCoder,
    PartitionView: PartitionCoder,
}


class Codebooks:
    """Version 0 has learnt nothing. A view with no sound table has no code, until the next version gives it one."""

    def __init__(self, views: Sequence[View], stored: StoredCodebooks) -> None:
        self._views = sorted(views, key=lambda view: isinstance(view, PartitionView))  # Those need their parts first.
        self._stored = stored = in_current_format(stored)
        self.version = stored.version
        self.coders: dict[str, Coder[Any]] = {}
        for view in self._views:
            if view.key in stored.tables:
                with suppress(KeyError, ValueError):
                    _add_coder(self.coders, view, stored.tables[view.key])
        self.dtype = np.dtype([(key, coder.dtype) for key, coder in self.coders.items()])
        self.layout = layout_of((key, stored.tables[key], coder.dtype.itemsize) for key, coder in self.coders.items())

    def views_due(self, image_count: int) -> list[View]:
        """Those to train now. New tables mean new codes for every image, so all are trained again only rarely."""
        views = [view for view in self._views if image_count >= view.least_images]
        lacking, trained_at = [view for view in views if view.key not in self.coders], self._stored.image_count
        is_outgrown = image_count >= trained_at * (2 if trained_at < SAMPLE_SIZE else 16)
        return views if is_outgrown or (lacking and trained_at < SMALL_COLLECTION) else lacking

    def successor(self, views: Sequence[View], sample: Batch, image_count: int) -> StoredCodebooks:
        """The next version, with new tables for these views."""
        stored = StoredCodebooks(image_count=image_count)
        coders = {key: coder for key, coder in self.coders.items() if coder.view not in views}
        if coders:
            stored.CopyFrom(self._stored)
        stored.version, chunk = self.version + 1, Chunk(sample, {})
        for view in views:
            stored.tables[view.key] = _CODERS[type(view)].train(view, chunk, coders).astype("<f4").tobytes()
            _add_coder(coders, view, stored.tables[view.key])
        return stored

    def codes_of(self, batch: Batch) -> list[bytes]:
        """Each image's codes, or none if the batch lacks a section for them."""
        views = [coder.view for coder in self.coders.values()]
        if not (views and all(section in batch for view in views for section in view.sections)):
            return []
        codes = np.empty(len(batch[views[0].section]), self.dtype)
        self.encode(batch, views, codes)
        return [row.tobytes() for row in codes]

    def encode(self, batch: Batch, views: Sequence[View], codes: Rows) -> None:
        """Fill in the codes of these views."""
        for start in range(0, len(codes), _CHUNK):
            chunk = Chunk({section: rows[start : start + _CHUNK] for section, rows in batch.items()}, {})
            for view in views:
                codes[view.key][start : start + _CHUNK] = self.coders[view.key].encode(chunk)

    def layout_of(self, entry: Entry) -> bytes:
        is_format_1 = not entry.layout and entry.codebook_version == self._stored.format_1_version
        return self._stored.format_1_layout if is_format_1 else entry.layout

    def reused(self, layout: bytes, stored: Sequence[bytes]) -> tuple[Rows, list[View]]:
        """Codes of another layout in this one, and the views that they lack."""
        theirs = np.frombuffer(layout, LAYOUT).tolist()
        starts = dict(zip(theirs, itertools.accumulate((size for _, size in theirs), initial=0), strict=False))
        given = np.frombuffer(b"".join(stored) if any(size for _, size in theirs) else b"", np.uint8).reshape(
            len(stored), -1
        )
        codes, lacking, end = np.zeros((len(stored), self.dtype.itemsize), np.uint8), [], 0
        for coder, (stamp, size) in zip(self.coders.values(), np.frombuffer(self.layout, LAYOUT).tolist(), strict=True):
            end += size
            if (start := starts.get((stamp, size))) is None:
                lacking.append(coder.view)
            else:
                codes[:, end - size : end] = given[:, start : start + size]
        return np.ndarray(len(stored), self.dtype, codes), lacking


def _add_coder(coders: dict[str, Coder[Any]], view: View, packed: bytes) -> None:
    table = np.frombuffer(packed, "<f4")
    if not (abs(table) < _LARGEST_VALUE).all():
        raise ValueError(f"the table of {view.key} is out of range")
    coders[view.key] = _CODERS[type(view)](view, table, coders)
