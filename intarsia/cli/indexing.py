"""`intarsia index`."""

import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from intarsia.cli import options
from intarsia.cli.output import complain, progress_bar, remark, say
from intarsia.errors import AlreadyExistsError, FailedPreconditionError, NotFoundError
from intarsia.v1.intarsia_pb2 import UpsertResult

if TYPE_CHECKING:
    from intarsia.client.client import Client
    from intarsia.client.pruning import Gone
    from intarsia.client.uploads import Upload

commands = typer.Typer()


@commands.command()
def index(
    paths: Annotated[list[Path] | None, typer.Argument(help="Image files, and folders to walk.")] = None,
    collection: options.Collection = options.DEFAULT_COLLECTION,
    model: options.Model = None,
    preview_size: Annotated[
        int | None, typer.Option(help="For a new collection: the side of its previews, 0 (none) to 256.")
    ] = None,
    manifest: Annotated[Path | None, typer.Option(help="CSV or JSON Lines with path, id, box and metadata.")] = None,
    types: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="COLUMN=TYPE", help=f"Declare or retype a field: {options.TYPES_HELP}"),
    ] = None,
    encoding: Annotated[str, typer.Option(help="Of the manifest.")] = "utf-8",
    prune: Annotated[bool, typer.Option("--prune", help="Remove images gone from the folders or manifest.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Prune even all or a large share of the images.")] = False,
    clear_boxes: Annotated[bool, typer.Option("--clear-boxes", help="Index whole any image given no box.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what --prune would remove.")] = False,
    data: options.Data = None,
    server: options.Server = None,
) -> None:
    """Store images. Unchanged files are skipped. Unless a manifest gives ids, an image's id is its absolute path."""
    from intarsia.client.manifest import Manifest, read_manifest
    from intarsia.client.pruning import gone_from_folders, gone_from_manifest
    from intarsia.client.uploads import uploads_of
    from intarsia.common.boxes import WHOLE

    if bool(paths) == bool(manifest):
        raise typer.BadParameter("give either paths or --manifest")
    if types and not manifest:
        raise typer.BadParameter("--type goes with --manifest")
    if (dry_run or force) and not prune:
        raise typer.BadParameter("--dry-run and --force go with --prune")
    with options.open_client(data, server) as client:
        uploads, declared = (
            read_manifest(manifest, options.parse_pairs(types), encoding, _known_fields(client, collection))
            if manifest
            else Manifest(uploads_of(paths or []), {})
        )
        if clear_boxes:
            uploads = [upload._replace(box=upload.box or WHOLE) for upload in uploads]
        if not dry_run:
            ensure_collection(client, collection, model, preview_size)
            if declared:
                client.declare_fields(collection, declared, retype=True)
            if not store(client, collection, uploads):
                if prune:
                    complain("nothing was removed, since some images failed")
                raise typer.Exit(1)
        if prune:
            gone = (
                gone_from_folders(client, collection, paths)
                if paths
                else gone_from_manifest(client, collection, uploads)
            )
            _prune(client, collection, gone._replace(doubts=[]) if force else gone, dry_run)


def store(client: "Client", collection: str, uploads: list["Upload"]) -> bool:
    """Report each failure and the totals. Returns whether every image was stored."""
    outcomes: Counter[int] = Counter()

    def report(result: UpsertResult) -> None:
        upload = uploads[outcomes.total()]
        outcomes[result.outcome] += 1
        step()
        if result.outcome == result.FAILED:
            file = "" if str(upload.source) == upload.id else f" ({upload.source!s})"
            complain(f"{result.id}{file}: {result.error.message}")

    with progress_bar("Indexing", len(uploads)) as step:
        client.upsert_many(collection, uploads, progress=report)
    counts = (f"{outcomes[number]} {name.lower()}" for name, number in UpsertResult.Outcome.items() if number)
    say(f"{collection}: {', '.join(counts)}")
    sys.stdout.flush()  # A server may start now, and run for long.
    return not outcomes[UpsertResult.FAILED]


def _known_fields(client: "Client", collection: str) -> dict[str, str]:
    try:
        return client.list_fields(collection)
    except NotFoundError:
        return {}


def _prune(client: "Client", collection: str, gone: "Gone", dry_run: bool) -> None:
    refusal = gone.doubts and f"{gone.doubts[0]}; to remove {len(gone.ids)} images all the same, add --force"
    if refusal and not dry_run:
        raise FailedPreconditionError(f"nothing was removed: {refusal}")
    removed = f"{len(gone.ids)} would be" if dry_run else client.delete_images(collection, *gone.ids)
    say(*gone.ids, f"{collection}: {removed} removed")
    if refusal:
        remark(refusal)


def ensure_collection(client: "Client", name: str, model: str | None, preview_size: int | None = None) -> None:
    from intarsia.common.files import absolute

    with suppress(AlreadyExistsError):
        client.create_collection(name, model=model or "", preview_size=preview_size)
        return
    stored = client.get_collection(name)
    if model and not {model, str(absolute(model))} & {stored.model, *(each.name for each in stored.models)}:
        raise FailedPreconditionError(
            f"collection {name!r} has the model {stored.model}; leave out --model, or change it with `intarsia reindex`"
        )
