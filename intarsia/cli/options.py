"""Options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from intarsia.common.mode_names import ENUMERATED

if TYPE_CHECKING:
    from intarsia.client.client import Client

DEFAULT_COLLECTION = "default"
TYPES_HELP = "text, number, date, boolean, list or any."

Collection = Annotated[str, typer.Option("--collection", "-c", help="The collection's name.")]
Data = Annotated[Path | None, typer.Option(help="The embedded store's folder (INTARSIA_DATA).")]
Server = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Call this gateway (INTARSIA_SERVER).")]
Mode = Annotated[str | None, typer.Option(metavar="NAME", help=f"{', '.join(ENUMERATED)}, or a plugin's; see `modes`.")]
Model = Annotated[str | None, typer.Option(metavar="none|NAME|FOLDER", help="By default SigLIP 2; see `models`.")]
Where = Annotated[
    str | None, typer.Option(metavar="FILTER", help="Only these images: 'brand = \"Ace\" and price < 50'.")
]
Exact = Annotated[bool, typer.Option("--exact", help="Rank every image, with no candidate stage.")]
Candidates = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Rank this many candidates. More are slower and miss less.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Weights = Annotated[
    list[str] | None, typer.Option("--weight", "-w", metavar="NAME=N", help="Set a weight, such as color=0.")
]


def open_client(data: Path | None, server: str | None, **settings: Any) -> "Client":
    from intarsia.client.client import Client

    return Client(data, server=server, **settings)


def parse_weights(weights: list[str] | None) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in parse_pairs(weights).items()}
    except ValueError:
        raise typer.BadParameter("write a name and a number, such as color=0.5", param_hint="--weight") from None


def parse_pairs(pairs: list[str] | None) -> dict[str, str]:
    return {name: value for name, _, value in (pair.partition("=") for pair in pairs or [])}
