"""Commands that list, name and delete."""

from typing import Annotated

import typer

from intarsia.cli import options
from intarsia.cli.output import as_data, print_json, say

commands = typer.Typer()


@commands.command()
def collections(as_json: options.Json = False, data: options.Data = None, server: options.Server = None) -> None:
    """List the collections."""
    with options.open_client(data, server) as client:
        for listed in client.list_collections():
            collection = client.get_collection(listed.name)
            if as_json:
                print_json(as_data(collection))
            else:
                aliases = "".join(f", alias {alias}" for alias in collection.aliases)
                models = " and ".join(model.name for model in collection.models) or collection.model
                rough = f" ({collection.from_preview_count} from previews)" if collection.from_preview_count else ""
                say(f"{collection.name}: {collection.image_count} images{rough}, model {models}{aliases}")


@commands.command()
def fields(
    types: Annotated[list[str] | None, typer.Argument(metavar="[NAME=TYPE]...", help=options.TYPES_HELP)] = None,
    retype: Annotated[bool, typer.Option("--retype", help="Change a type, and convert the stored values.")] = False,
    collection: options.Collection = options.DEFAULT_COLLECTION,
    as_json: options.Json = False,
    data: options.Data = None,
    server: options.Server = None,
) -> None:
    """List a collection's metadata fields, after declaring any that are given."""
    with options.open_client(data, server) as client:
        if types:
            client.declare_fields(collection, options.parse_pairs(types), retype=retype)
        for name, declared in client.list_fields(collection).items():
            if as_json:
                print_json({"name": name, "type": declared})
            else:
                say(f"{name}: {declared or 'no values yet'}")


@commands.command("list")
def list_images(
    collection: options.Collection = options.DEFAULT_COLLECTION,
    where: options.Where = None,
    as_json: options.Json = False,
    data: options.Data = None,
    server: options.Server = None,
) -> None:
    """List the images of a collection."""
    with options.open_client(data, server) as client:
        for image in client.list_images(collection, where):
            if as_json:
                print_json(as_data(image))
            else:
                say(image.id)


@commands.command()
def count(
    collection: options.Collection = options.DEFAULT_COLLECTION,
    where: options.Where = None,
    data: options.Data = None,
    server: options.Server = None,
) -> None:
    """Count the images of a collection."""
    with options.open_client(data, server) as client:
        say(client.count_images(collection, where))


@commands.command()
def delete(
    ids: Annotated[list[str] | None, typer.Argument(help="Ids of stored images.")] = None,
    where: options.Where = None,
    collection: options.Collection = options.DEFAULT_COLLECTION,
    data: options.Data = None,
    server: options.Server = None,
) -> None:
    """Delete images from a collection."""
    if not ids and where is None:
        raise typer.BadParameter("give ids or --where")
    with options.open_client(data, server) as client:
        say(f"{collection}: {client.delete_images(collection, *ids or [], where=where)} deleted")


@commands.command()
def drop(collection: str, data: options.Data = None, server: options.Server = None) -> None:
    """Delete a collection and all its images."""
    with options.open_client(data, server) as client:
        client.delete_collection(collection)


@commands.command()
def alias(
    name: str,
    collection: Annotated[str | None, typer.Argument()] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the alias.")] = False,
    data: options.Data = None,
    server: options.Server = None,
) -> None:
    """Point an alias to a collection, atomically."""
    if remove == bool(collection):
        raise typer.BadParameter("give either a collection or --remove")
    with options.open_client(data, server) as client:
        say(f"{name}: {collection or 'removed'} (was {client.set_alias(name, collection) or 'unset'})")
