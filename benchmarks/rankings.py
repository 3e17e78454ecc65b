"""Records rankings, so that a change that should not move them can show that it does not.

Usage: python benchmarks/rankings.py TASKS FILE.json [MODEL]

If the file exists, the rankings are compared with it. Only the public client is used, so any release can write it.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from intarsia import Client, Upload
from intarsia.v1.intarsia_pb2 import Query

MODES = "similar", "sketch", "part", "shape", "colors", "object-pairs", "feature-elements"
QUERIES, RESULTS = 12, 50

Ranking = list[list[str | float]]


def rankings(task: Path, model: str) -> Iterator[tuple[str, Ranking]]:
    gallery = sorted(task.glob("gallery/*/*"))
    queries = sorted(task.glob("queries/*/*")) or gallery
    uploads = [Upload(str(path.relative_to(task)), path) for path in gallery]
    with TemporaryDirectory() as scratch:
        with Client(scratch) as client:  # Closing trains the codebooks.
            client.create_collection("task", model=model, preview_size=0)
            client.upsert_many("task", uploads)
        with Client(scratch) as client:
            for number, query in enumerate(queries[:: len(queries) // QUERIES]):
                feedback = {} if number % 4 else {"liked": [Query(id=uploads[number].id)], "mirror": True}
                for mode in MODES:
                    found = client.search_many("task", [query], mode=mode, top_k=RESULTS, **feedback)[0].results
                    yield f"{query.relative_to(task.parent)} {mode}", [[each.id, each.score] for each in found]


def main(tasks: Path, file: Path, model: str = "") -> None:
    found = {
        name: ranking for task in sorted(tasks.glob("*/gallery")) for name, ranking in rankings(task.parent, model)
    }
    if not file.exists():
        file.write_text(json.dumps(found))
        return
    recorded = json.loads(file.read_text())
    reordered = [name for name in recorded if list(dict(recorded[name])) != list(dict(found[name]))]
    gaps = [abs(old[1] - new[1]) for name in recorded for old, new in zip(recorded[name], found[name], strict=False)]
    print(*reordered, sep="\n")
    print(f"{len(reordered)} of {len(recorded)} rankings differ in order; scores differ by at most {max(gaps):.2g}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
