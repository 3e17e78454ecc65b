"""`intarsia export` and `intarsia import`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from intarsia.cli import options
from intarsia.cli.output import say

commands = typer.Typer()


@commands.command()
def export(
    file: Annotated[Path, typer.Argument(allow_dash=True, help="The file to write, or - for standard output.")],
    collection: options.Collection = options.DEFAULT_COLLECTION,
    data: options.Data = None,
    server: options.Server = None,
) -> None:
    """Write a collection, whole, as one file. It replaces an earlier export, and no other file."""
    with options.open_client(data, server) as client:
        client.export_collection(collection, sys.stdout.buffer if str(file) == "-" else file)


@commands.command("import")
def import_file(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="An exported file, or - for standard input.")],
    collection: Annotated[str, typer.Option("--collection", "-c", help="By default, the name that it had.")] = "",
    data: options.Data = None,
    server: options.Server = None,
) -> None:
    """Make a new collection from an exported file."""
    with options.open_client(data, server) as client:
        imported = client.import_collection(file, collection)
    say(f"{imported.name}: {imported.image_count} imported")
