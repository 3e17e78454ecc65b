"""The entry point. Commands import what they need when they run, which keeps `--help` quick."""

import io
import sys
from typing import Annotated

import typer

from intarsia.cli import evaluating, indexing, managing, models, searching, serving, transferring, upgrading
from intarsia.cli.output import complain, say
from intarsia.errors import IntarsiaError

app = typer.Typer(
    help="Image search by example, by words, by sketch and by part.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in indexing, searching, evaluating, managing, models, upgrading, transferring, serving:
    app.add_typer(module.commands)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        say(f"intarsia {version('intarsia')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not fit the terminal's encoding.
    try:
        app()
    except IntarsiaError as error:
        complain(str(error))
        sys.exit(1)
    except UnicodeEncodeError as error:  # Arguments arrive as any bytes, and the API's text is UTF-8.
        complain(f"{error.object!r} is not valid UTF-8")
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
