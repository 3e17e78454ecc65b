"""`intarsia models`: the downloaded models of this machine."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from intarsia.cli import options
from intarsia.cli.output import print_json, say
from intarsia.errors import InvalidArgumentError

if TYPE_CHECKING:
    from intarsia.models.published import Published

commands, models = typer.Typer(), typer.Typer()
commands.add_typer(models, name="models")


@models.callback(invoke_without_command=True)
def _listing(context: typer.Context, as_json: options.Json = False) -> None:
    """List, fetch or remove the models in INTARSIA_CACHE."""
    if not context.invoked_subcommand:
        list_models(as_json)


@models.command("list")
def list_models(as_json: options.Json = False) -> None:
    """Show each model's download, and the room that it takes here."""
    for name, model in _published().items():
        size = sum(path.stat().st_size for path in model.home(_cache()).rglob("*") if path.is_file())
        is_ready = model.built(_cache()).exists()
        if as_json:
            print_json({"name": name, "ready": is_ready, "download_bytes": model.download_bytes, "bytes": size})
        else:
            state = "ready" if is_ready else "not fetched"
            say(f"{name}: {state}, {size / 1e6:,.0f} MB on disk, {model.download_bytes / 1e6:,.0f} MB to download")


@models.command()
def fetch(name: Annotated[str | None, typer.Argument(help="By default, that of new collections.")] = None) -> None:
    """Download and prepare a model and its companions, so that they need no network later. Run it again to resume."""
    from intarsia.common.settings import load_settings
    from intarsia.extractor.encoders import naming_the_ways_out
    from intarsia.search.registry import load_registry

    name = name or load_settings().model
    for each in name, *(model.name for model in load_registry(load_settings()).companions_of(name)):
        model = _named(each)
        with naming_the_ways_out(each):
            model.fetch(_cache())
        say(f"{each}: ready")


@models.command()
def remove(name: str) -> None:
    """Delete a model's files. Collections stay as they are, and fetch it again when they need it."""
    _named(name).remove(_cache())
    say(f"{name}: removed")


def _cache() -> Path:
    from intarsia.common.settings import load_settings

    return load_settings().cache.expanduser()


def _published() -> dict[str, "Published"]:
    from intarsia.common.settings import load_settings
    from intarsia.search.registry import load_registry

    return {model.name: model.published for model in load_registry(load_settings()).models if model.published}


def _named(name: str) -> "Published":
    if name not in (known := _published()):
        raise InvalidArgumentError(f"there is no published model {name!r}; use {', '.join(known)}", "UNKNOWN_MODEL")
    return known[name]
