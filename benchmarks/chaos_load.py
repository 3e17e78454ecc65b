"""One user of the chaos harness: writes and searches at random, and checks each answer against its model."""

import io
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import chaos_model as model
from PIL import Image, ImageDraw

from intarsia import Client, Upload
from intarsia.common.files import content_hash
from intarsia.errors import UnavailableError, error_from
from intarsia.metadata import to_plain
from intarsia.v1.intarsia_pb2 import Query, UpsertResult

ALIAS = "live"
_IDS = 128
_SIDE = 16
_BATCH = 8
_MODES = "similar", "object-pairs", "feature-elements"
_RETRY_SECONDS = 0.1


class User:
    """An operation is one search, or one image written, changed or deleted. Only acknowledged ones count."""

    def __init__(self, client: Client, number: int, seed: int) -> None:
        self._client, self._number = client, number
        self._own = f"owner = {number}"
        self._chance = random.Random(f"{seed}/{number}")
        self._model = model.Model(f"{number}/{place}" for place in range(_IDS))
        self._pictures: dict[str, bytes] = {}
        self.operations: Counter[str] = Counter()
        self.unacknowledged = 0
        self.faults: list[str] = []
        self.listing_due, self.search_due = threading.Event(), threading.Event()

    def work(self, stopping: threading.Event) -> None:
        actions = [self._upsert_one, self._upsert_many, self._update, self._delete, self._search]
        while not (stopping.is_set() or self.faults):
            try:
                for due, audit in (self.listing_due, self.audit_listing), (self.search_due, self.audit_search):
                    if due.is_set():  # Before a new write can cover up a loss.
                        audit()
                        due.clear()
                self._chance.choices(actions, [2, 1, 5, 1, 3])[0]()
            except UnavailableError:
                time.sleep(_RETRY_SECONDS)

    def audit_listing(self) -> None:
        def listed() -> dict[str, model.Stored]:
            return {
                image.id: model.Stored(image.content_hash, frozenset(to_plain(image.metadata).items()))
                for image in self._client.list_images(ALIAS, self._own)
            }

        self.faults += self._model.compare(listed)

    def audit_search(self) -> None:
        found = self._client.search(
            ALIAS, self._picture(), mode="object-pairs", where=self._own, top_k=2 * _IDS, exact=True, max_explained=0
        )
        ids = self._checked_ids(result.id for result in found.results)
        self.faults += [f"{image_id} is not searchable" for image_id in self._model.present() - ids]

    def audit_records(self) -> None:
        """Each image's stored features must be those of its last picture: as queries, the two score alike."""
        ids = sorted(self._model.present())
        options = {"mode": "object-pairs", "top_k": 3, "max_explained": 0, "where": self._own}
        by_id = self._client.search_many(ALIAS, [Query(id=image_id) for image_id in ids], **options)
        by_picture = self._client.search_many(ALIAS, map(self._picture_of, ids), **options)
        for image_id, one, other in zip(ids, by_id, by_picture, strict=True):
            if not one.results or one.results != other.results:
                self.faults.append(f"{image_id} does not have the features of its picture {one.error.message}")

    def _upsert_one(self) -> None:
        self._upsert(1, lambda uploads: [self._client.upsert(ALIAS, *uploads[0][:3])])

    def _upsert_many(self) -> None:
        self._upsert(_BATCH, lambda uploads: self._client.upsert_many(ALIAS, uploads))

    def _upsert(self, count: int, send: Callable[[list[Upload]], Iterable[UpsertResult]]) -> None:
        uploads = [Upload(image_id, self._picture(), self._fields()) for image_id in self._choose(count)]
        self._pictures |= {content_hash(upload.source): upload.source for upload in uploads}
        writes = {upload.id: model.upsert(content_hash(upload.source), upload.metadata) for upload in uploads}
        self._write("upserts", writes, lambda: map(_acknowledged_id, send(uploads)))

    def _update(self) -> None:
        changes = {image_id: self._fields() for image_id in self._choose(_BATCH, self._model.present())}
        writes = {image_id: model.update(fields) for image_id, fields in changes.items()}
        self._write("updates", writes, lambda: map(_acknowledged_id, self._client.update_metadata(ALIAS, changes)))

    def _delete(self) -> None:
        ids = self._choose(_BATCH // 2, self._model.present())

        def send() -> list[str]:
            self._client.delete_images(ALIAS, *ids)
            return ids

        self._write("deletes", dict.fromkeys(ids, model.delete), send)

    def _search(self) -> None:
        """Unfiltered, so that it meets the other users' writes and deletes."""
        for image_id in self._choose(1, self._model.present()):
            mode = self._chance.choice(_MODES)
            query = self._picture_of(image_id) if self._chance.random() < 0.5 else Query(id=image_id)
            found = self._client.search(ALIAS, query, mode=mode, max_explained=1)
            ids = self._checked_ids(result.id for result in found.results)
            if len(self._model.states[image_id]) == 1 and image_id not in ids:
                self.faults.append(f"{image_id} is not found by its own picture in {mode}")
            self.operations["searches"] += 1

    def _write(self, kind: str, writes: Mapping[str, model.Write], send: Callable[[], Iterable[str]]) -> None:
        waiting = dict(writes)
        try:
            for image_id in send() if writes else ():
                self._model.acknowledged(image_id, waiting.pop(image_id))
                self.operations[kind] += 1
        finally:
            self.unacknowledged += len(waiting)
            for image_id, write in waiting.items():
                self._model.unacknowledged(image_id, write)

    def _checked_ids(self, results: Iterable[str]) -> set[str]:
        ids = Counter(results)
        self.faults += [f"{image_id} is found {count} times" for image_id, count in ids.items() if count > 1]
        self.faults += [f"{image_id} is deleted, and found" for image_id in self._model.absent() & ids.keys()]
        return set(ids)

    def _choose(self, count: int, among: set[str] | None = None) -> list[str]:
        ids = [image_id for image_id in self._model.states if among is None or image_id in among]
        if not ids:
            time.sleep(_RETRY_SECONDS / 10)
        return self._chance.sample(ids, min(count, len(ids)))

    def _fields(self) -> dict[str, int]:
        """One of several fields, so that a lost write still shows after later ones."""
        return {"owner": self._number, self._chance.choice("abcdefgh"): self._chance.getrandbits(32)}

    def _picture_of(self, image_id: str) -> bytes:
        return self._pictures[min(state.content_hash for state in self._model.states[image_id])]

    def _picture(self) -> bytes:
        chance, file = self._chance, io.BytesIO()
        picture = Image.new("RGB", (_SIDE, _SIDE), "white")
        for _ in range(3):
            left, top = chance.randrange(1, _SIDE - 7), chance.randrange(1, _SIDE - 7)
            box = left, top, left + chance.randint(2, 6), top + chance.randint(2, 6)
            ImageDraw.Draw(picture).rectangle(box, tuple(chance.randrange(200) for _ in "rgb"))
        picture.save(file, "PNG")
        return file.getvalue()


def _acknowledged_id(result: UpsertResult) -> str:
    if result.HasField("error"):
        raise error_from(result.error)
    return result.id
