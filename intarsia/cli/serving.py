"""Commands that run services."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from intarsia.cli import options
from intarsia.cli.output import say

if TYPE_CHECKING:
    from intarsia.common.settings import Settings

commands = typer.Typer()

ServiceName = Literal["gateway", "extractor", "indexer", "matcher"]
Redis = Annotated[str | None, typer.Option(metavar="URL", help="Store in this Redis (INTARSIA_REDIS).")]
Host = Annotated[str | None, typer.Option(help="Listen on this address and not on loopback.")]
HttpPort = Annotated[int | None, typer.Option(min=0, max=65535, help="The gateway's HTTP port; default 8080.")]
GrpcPort = Annotated[int | None, typer.Option(min=0, max=65535, help="The gRPC port; 0 takes a free one.")]


@commands.command()
def serve(
    folder: Annotated[Path | None, typer.Argument(exists=True, help="Index this folder first.")] = None,
    collection: options.Collection = options.DEFAULT_COLLECTION,
    model: options.Model = None,
    redis: Redis = None,
    host: Host = None,
    grpc_port: GrpcPort = None,
    http_port: HttpPort = None,
    data: options.Data = None,
) -> None:
    """Run all four services, the HTTP API and the web page in this process."""
    from intarsia.runtime.serving import run_until_signalled

    settings = _settings(redis=redis, host=host, grpc_port=grpc_port, http_port=http_port, data=data, model=model)
    if folder:
        from intarsia.cli.indexing import ensure_collection, store
        from intarsia.client.client import Client
        from intarsia.client.uploads import uploads_of

        with Client(**dict(settings) | {"server": None}) as client:
            ensure_collection(client, collection, model)
            store(client, collection, uploads_of([folder]))
    run_until_signalled(None, settings)


@commands.command()
def service(
    name: ServiceName,
    redis: Redis = None,
    host: Host = None,
    grpc_port: GrpcPort = None,
    http_port: HttpPort = None,
    data: options.Data = None,
) -> None:
    """Run one service. INTARSIA_EXTRACTOR, INTARSIA_INDEXER and INTARSIA_MATCHER say where the others are."""
    from intarsia.runtime.serving import run_until_signalled

    run_until_signalled(name, _settings(redis=redis, host=host, grpc_port=grpc_port, http_port=http_port, data=data))


@commands.command()
def health(
    name: Annotated[ServiceName, typer.Argument()] = "gateway",
    server: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="By default, on this machine.")] = None,
) -> None:
    """Exit with 0 if a service is serving."""
    from intarsia.runtime.assembly import remote

    settings = _settings()
    host = "localhost" if settings.host in ("0.0.0.0", "::") else settings.url_host
    known = settings.server if name == "gateway" else None
    remote(name, server or known or f"{host}:{settings.port_of(name)}", settings).check()
    say("serving")


def _settings(**given: Any) -> "Settings":
    from intarsia.common.settings import load_settings

    chosen = {name: value for name, value in given.items() if value is not None}
    return load_settings(**({"redis": None} if "data" in chosen else {}) | chosen)
