"""What commands print. Results go to standard output; progress and faults to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TextIO

from intarsia.metadata import to_plain
from intarsia.rpc.json_form import as_json

# Control characters, line separators, and the marks that reverse the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def say(*lines: object, file: TextIO | None = None) -> None:
    """Ids and metadata are anyone's text, and must not steer the terminal or forge a line."""
    for line in lines:
        print(_UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(line)), file=file)


def complain(message: str) -> None:
    say(f"error: {message}", file=sys.stderr)


def remark(message: str) -> None:
    say(f"note: {message}", file=sys.stderr)


def as_data(message: Any) -> dict[str, Any]:
    """The HTTP API's JSON, except that metadata is plain."""
    data = as_json(message)
    for part, shown in (message, data), *zip(getattr(message, "results", ()), data.get("results", ()), strict=True):
        if shown.get("metadata"):
            shown["metadata"] = to_plain(part.metadata)
    return data


def print_json(data: Any) -> None:
    print(json.dumps(data, default=datetime.isoformat), flush=True)


@contextmanager
def progress_bar(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yields a function that counts one step, or else takes how much is `completed` and a new `total`."""
    if not sys.stderr.isatty():
        yield lambda **_: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(description, total=total)
        yield lambda **state: progress.update(task, **state or {"advance": 1})
