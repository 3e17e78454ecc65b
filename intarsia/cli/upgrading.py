"""`intarsia upgrade` and `intarsia reindex`."""

from pathlib import Path
from typing import Annotated

import typer

from intarsia.cli import options
from intarsia.cli.output import progress_bar, remark, say
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.intarsia_pb2 import ReindexProgress

commands = typer.Typer()


@commands.command()
def upgrade(
    originals: Annotated[list[Path] | None, typer.Argument(help="Folders with the originals, under any names.")] = None,
    collection: options.Collection = options.DEFAULT_COLLECTION,
    model: Annotated[str | None, typer.Option(metavar="NAME|FOLDER", help="Also use this model.")] = None,
    data: options.Data = None,
    server: options.Server = None,
) -> None:
    """Add the sections that a collection lacks, while it serves. Run it again to resume."""
    with options.open_client(data, server) as client:
        with progress_bar("Upgrading") as show:
            client.upgrade(
                collection,
                *originals or [],
                model=model or "",
                progress=lambda report: show(completed=report.done, total=report.total),
            )
        upgraded = client.get_collection(collection)
    say(f"{collection}: {upgraded.image_count} images up to date")
    _remark_on_previews(upgraded)


@commands.command()
def reindex(
    source: Annotated[str, typer.Argument(help="The collection to copy. It goes on serving.")],
    target: Annotated[str, typer.Argument(help="The new collection.")],
    model: Annotated[str | None, typer.Option(metavar="none|NAME|FOLDER", help="By default the source's.")] = None,
    alias: Annotated[str | None, typer.Option(help="Point this alias to the target when it is complete.")] = None,
    data: options.Data = None,
    server: options.Server = None,
) -> None:
    """Copy a collection with another model. Run it again to resume."""
    with options.open_client(data, server) as client:
        with progress_bar("Reindexing") as show:
            *_, last = (
                ReindexProgress(),
                *client.reindex(
                    source,
                    target,
                    model=model or "",
                    alias=alias or "",
                    progress=lambda report: show(completed=report.copied, total=report.total),
                ),
            )
        copy = client.get_collection(target)
    say(f"{target}: {last.copied} copied" + (f", {last.kept} kept as they were changed there" if last.kept else ""))
    _remark_on_previews(copy)


def _remark_on_previews(collection: api.Collection) -> None:
    if count := collection.from_preview_count:
        remark(f"{count} images have features made from previews; `index` or `upgrade` with their files replaces those")
