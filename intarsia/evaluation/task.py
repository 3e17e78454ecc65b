"""A labelled task: `gallery/LABEL/FILE`, and optionally `queries/LABEL/FILE`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from intarsia.client.queries import is_text
from intarsia.client.walking import find_images
from intarsia.common.files import FilePath, absolute
from intarsia.errors import InvalidArgumentError

DISTRACTOR = "_"


class Task(NamedTuple):
    """Labels by file. Where the queries are the gallery's own images, each is left out of its own results."""

    folder: Path
    gallery: dict[Path, str]
    queries: dict[Path, str]


def load_task(path: FilePath, queries_path: FilePath | None = None) -> Task:
    """A query may also be words, in a file that ends in .txt."""
    folder = absolute(path)
    gallery = _labelled(folder / "gallery")
    asked = absolute(queries_path) if queries_path else folder / "queries"
    queries = (
        _labelled(asked, texts=sorted(filter(is_text, asked.glob("*/**/*"))))
        if queries_path or asked.exists()
        else gallery
    )
    counts = Counter(gallery.values())
    queries = {
        query: label for query, label in queries.items() if label != DISTRACTOR and counts[label] > (query in gallery)
    }
    if not queries:
        raise InvalidArgumentError(f"no query of {folder} has a gallery image with its label", "BAD_TASK")
    return Task(folder, gallery, queries)


def _labelled(folder: Path, texts: Sequence[Path] = ()) -> dict[Path, str]:
    images = [*find_images([folder]), *texts] if folder.is_dir() else []
    if not images:
        raise InvalidArgumentError(f"there are no images in {folder}/LABEL/", "BAD_TASK")
    for image in images:
        if image.parent == folder:
            raise InvalidArgumentError(f"{image} has no label; move it into a folder named by one", "BAD_TASK")
    return {image: image.relative_to(folder).parts[0] for image in images}
