"""`intarsia search`, `inspect` and `duplicates`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from intarsia.cli import options
from intarsia.cli.output import as_data, complain, print_json, say
from intarsia.common.boxes import parse_box
from intarsia.errors import IntarsiaError, naming
from intarsia.metadata import to_plain
from intarsia.v1 import intarsia_pb2 as api

if TYPE_CHECKING:
    from intarsia.client.client import SearchOptions
    from intarsia.client.queries import QuerySource

commands = typer.Typer()

_QUERY_FAULTS = {
    "UNDECODABLE_IMAGE",
    "UNREADABLE_FILE",
    "IMAGE_TOO_LARGE",
    "UNKNOWN_IMAGE",
    "BAD_QUERY",
    "TEXT_TOO_LONG",
}


@commands.command()
def search(
    queries: Annotated[
        list[str] | None, typer.Argument(help="Images, sketches as SVG, PNG or JSON, or words in .txt.")
    ] = None,
    text: Annotated[str | None, typer.Option(metavar="WORDS", help="Alone, or with the queries or colours.")] = None,
    collection: options.Collection = options.DEFAULT_COLLECTION,
    mode: options.Mode = None,
    top: Annotated[int, typer.Option(min=1, max=10_000, help="The most results per query.")] = 10,
    threshold: Annotated[float, typer.Option(help="Drop results that score less.")] = 0,
    weights: options.Weights = None,
    by_id: Annotated[bool, typer.Option("--id", help="The queries are ids of stored images.")] = False,
    home: Annotated[str, typer.Option("--from", metavar="NAME", help="They are ids in this other collection.")] = "",
    where: options.Where = None,
    group_by: Annotated[str, typer.Option(metavar="FIELD", help="Show the best image for each value.")] = "",
    page_token: Annotated[str, typer.Option(help="The next_page_token in the page before's --json.")] = "",
    colours: Annotated[
        list[str] | None, typer.Option("--color", metavar="COLOR[:PERCENT]", help="Search by colours.")
    ] = None,
    box: Annotated[
        str | None, typer.Option(metavar="L,T,R,B", help="Look only for this part, in shares (0 to 1) of the sides.")
    ] = None,
    objects: Annotated[
        list[int] | None, typer.Option("--object", metavar="ID", help="Look only for this object; see inspect.")
    ] = None,
    liked: Annotated[list[str] | None, typer.Option("--like", help="A stored id or a file that is wanted.")] = None,
    disliked: Annotated[list[str] | None, typer.Option("--dislike", help="One that is not.")] = None,
    mirror: Annotated[bool, typer.Option("--mirror", help="Also try the query flipped left to right.")] = False,
    candidates: options.Candidates = None,
    exact: options.Exact = False,
    as_json: options.Json = False,
    data: options.Data = None,
    server: options.Server = None,
) -> None:
    """Find the stored images closest to each query."""
    from intarsia.common.pipeline import Workers

    if (queries and colours) or not (queries or colours or text is not None):
        raise typer.BadParameter("give either queries or --color, or --text, or that with one of them")
    given = None if queries else api.Query(palette=_palette(colours) if colours else None)
    queries = queries or [" ".join(filter(None, [text, *(colours or [])]))]
    asked: SearchOptions = {"mode": mode, "top_k": top, "score_threshold": threshold, "exact": exact, "mirror": mirror}
    asked["text"] = text or ""
    asked |= {
        "weights": options.parse_weights(weights),
        "box": parse_box(box) if box else None,
        "object_ids": objects or (),
    }
    asked |= {"where": where, "group_by": group_by, "page_token": page_token, "candidate_budget": candidates}
    failed = False
    with options.open_client(data, server) as client, closing(Workers(client.settings.workers)) as workers:
        asked["liked"], asked["disliked"] = ([_example(name) for name in names or []] for names in (liked, disliked))

        def answer(query: str) -> api.SearchResponse | IntarsiaError:
            try:
                source = given or (api.Query(id=query, collection=home) if by_id or home else Path(query))
                return client.search(collection, source, **asked)
            except IntarsiaError as error:
                if error.reason not in _QUERY_FAULTS:
                    raise
                return error

        for query, response in zip(queries, workers.map(answer, queries), strict=True):
            if isinstance(response, IntarsiaError):
                failed = True
                complain(f"{query}: {response}")
                if as_json:
                    print_json({"query": query, "results": [], "error": as_data(response.as_message())})
            elif as_json:
                print_json({"query": query} | as_data(response))
            else:
                _print_results(query, response, group_by, with_boxes=mode == "part")
    raise typer.Exit(failed)


@commands.command()
def inspect(
    image: Annotated[Path, typer.Argument(help="An image file.")],
    mode: options.Mode = None,
    picture: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the objects to this file.")] = None,
    as_json: options.Json = False,
    data: options.Data = None,
    server: options.Server = None,
) -> None:
    """Show the objects that a mode sees in an image."""
    from intarsia.common.files import DRAWING_MARK, replacing

    with options.open_client(data, server) as client, naming(image):
        analysis = client.analyze(image, mode=mode, draw=picture is not None)
    if picture:
        with replacing(picture, "a drawing of objects", b"\x89PNG.*" + DRAWING_MARK.encode()) as file:
            file.write(analysis.drawing)
    if as_json:
        print_json({name: value for name, value in as_data(analysis).items() if name != "drawing"})
        return
    say(f"{image}: {analysis.width} × {analysis.height}, {len(analysis.objects)} objects")
    say("palette: " + ", ".join(f"{colour.color} {colour.share:.0%}" for colour in analysis.palette))
    for found in analysis.objects:
        say(f"{found.id:4}  {found.color}  {found.area:6.1%}  box {_box_text(found.box)}")


@commands.command()
def modes(as_json: options.Json = False, data: options.Data = None, server: options.Server = None) -> None:
    """List the modes of search."""
    with options.open_client(data, server) as client:
        for mode in client.list_modes():
            if as_json:
                print_json(as_data(mode))
            else:
                say(f"{mode.name}: {mode.description}")


@commands.command()
def duplicates(
    collection: options.Collection = options.DEFAULT_COLLECTION,
    as_json: options.Json = False,
    data: options.Data = None,
    server: options.Server = None,
) -> None:
    """Group the near-duplicates of a collection."""
    with options.open_client(data, server) as client:
        for ids in client.find_duplicates(collection):
            if as_json:
                print_json({"ids": ids})
            else:
                say(*ids, "")


def _example(text: str) -> "QuerySource":
    return Path(text) if Path(text).is_file() else api.Query(id=text)


def _palette(colours: list[str]) -> api.Palette:
    try:
        parts = [colour.partition(":") for colour in colours]
        percents = [float(percent.removesuffix("%") or 0) for _, _, percent in parts]
    except ValueError:
        raise typer.BadParameter("write a colour and its percentage, such as navy:30", param_hint="--color") from None
    whole = max(100, sum(percents))
    return api.Palette(
        colors=[api.ColorShare(color=part[0], share=share / whole) for part, share in zip(parts, percents, strict=True)]
    )


def _print_results(query: str, response: api.SearchResponse, group_by: str, with_boxes: bool) -> None:
    say(query)
    for result in response.results:
        why = [f"{field.name} {cost:.2f}" for field, cost in result.explanation.costs.ListFields()]
        shares = [f"{part} {share:.0%}" for part, share in sorted(result.explanation.shares.items())]
        group = f"  {group_by}={to_plain(result.metadata)[group_by]}" if group_by in result.metadata else ""
        line = f"  {result.score:.3f}  {result.id}{group}" + (f"  (costs: {', '.join(why)})" if why else "")
        line += f"  (shares: {', '.join(shares)})" if shares else ""
        say(line + (f"  at {_box_text(result.box)}" if with_boxes and result.HasField("box") else ""))
    if not response.results:
        say("  no results")


def _box_text(box: api.Box) -> str:
    return f"{box.left:.2f},{box.top:.2f},{box.right:.2f},{box.bottom:.2f}"
