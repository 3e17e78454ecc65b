"""Finds the stored images whose sources are gone, and tells a real removal from a source that is only out of reach."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from intarsia.client.client import Client
from intarsia.client.uploads import Upload
from intarsia.common.files import FilePath, absolute
from intarsia.v1 import intarsia_pb2 as api

_LARGE_SHARE = 1 / 3
_FEW = 4
"""A folder within a walk may be emptied of this many images without looking like a bare mount point."""


class Gone(NamedTuple):
    ids: list[str]
    doubts: list[str]
    """Why removing them looks like a slip."""


def gone_from_folders(client: Client, collection: str, paths: Iterable[FilePath]) -> Gone:
    gone: set[str] = set()
    doubts: list[str] = []
    for folder in filter(Path.is_dir, map(absolute, paths)):
        prefix = api.Value(text=str(folder).removesuffix(os.sep) + os.sep)
        under = api.Filter(condition=api.Condition(field="id", operator=api.Condition.STARTS_WITH, values=[prefix]))
        stored = [image.id for image in client.list_images(collection, under)]
        missing = [image_id for image_id in stored if _is_gone(Path(image_id))]
        doubts += [*_too_many(len(missing), len(stored), f"under {folder}"), *_out_of_reach(missing)]
        gone.update(missing)
    return Gone(sorted(gone), doubts)


def gone_from_manifest(client: Client, collection: str, uploads: Iterable[Upload]) -> Gone:
    listed, stored = {upload.id for upload in uploads}, [image.id for image in client.list_images(collection)]
    gone = [image_id for image_id in stored if image_id not in listed]
    return Gone(gone, list(_too_many(len(gone), len(stored), "of the collection")))


def _too_many(gone: int, stored: int, where: str) -> Iterator[str]:
    if 0 < gone == stored or gone > max(1, _LARGE_SHARE * stored):
        yield f"{gone} of the {stored} images {where} are gone"


def _out_of_reach(missing: list[str]) -> Iterator[str]:
    """Judged by the nearest thing above each file that is still there."""
    remains = Counter(next(above for above in Path(path).parents if not _is_gone(above)) for path in missing)
    for above, count in remains.items():
        if not above.exists():
            yield f"the link {above} leads nowhere"
        elif count > _FEW and above.is_dir() and not any(above.iterdir()):
            yield f"{above} held {count} images and is empty, as a bare mount point would be"


def _is_gone(path: Path) -> bool:
    try:
        path.lstat()
    except OSError as error:  # A file that merely cannot be reached is not gone.
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
