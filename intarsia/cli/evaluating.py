"""`intarsia evaluate`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from intarsia.cli import options
from intarsia.cli.output import print_json, progress_bar, say

if TYPE_CHECKING:
    from intarsia.client.client import SearchOptions

commands = typer.Typer()

_CUTOFFS = [1, 5, 10, 20]


@commands.command()
def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="TASK", help="Holds gallery/LABEL/ and maybe queries/LABEL/.")],
    queries: Annotated[Path | None, typer.Option(metavar="FOLDER", help="In place of TASK/queries.")] = None,
    mode: options.Mode = None,
    model: options.Model = None,
    weights: options.Weights = None,
    candidates: options.Candidates = None,
    exact: options.Exact = False,
    feedback: Annotated[bool, typer.Option("--feedback", help="Also measure one round on the top 20.")] = False,
    cutoffs: Annotated[list[int], typer.Option("--at", min=1, help="The k of precision and recall.")] = _CUTOFFS,
    report_file: Annotated[Path | None, typer.Option("--report", metavar="FILE", help="Write an HTML page.")] = None,
    as_json: options.Json = False,
    data: Annotated[Path | None, typer.Option(help="Keep the scratch collection in this store.")] = None,
    server: options.Server = None,
) -> None:
    """Measure search quality on labelled folders. A result is right when its label is the query's."""
    from intarsia.client.client import Client
    from intarsia.common.settings import load_settings
    from intarsia.evaluation.metrics import figures, thresholds
    from intarsia.evaluation.running import evaluator
    from intarsia.evaluation.task import load_task

    task = load_task(folder, queries)
    search: SearchOptions = {"mode": mode, "weights": options.parse_weights(weights)}
    search |= {"exact": exact, "candidate_budget": candidates}
    server = server or (None if data else load_settings().server)
    with (
        TemporaryDirectory() as scratch,
        Client(server=server) if server else Client(data or scratch) as client,
        evaluator(client, task, model or "", progress_bar) as loaded,
    ):
        run = loaded.run(**search)
        milliseconds = 1000 * loaded.seconds_per_query(**search)
        before, after = loaded.feedback(**search) if feedback else (0, 0)
    result = {"task": str(task.folder), "mode": mode or ", ".join(run.modes), "gallery": len(task.gallery)}
    result |= {"queries": len(run.outcomes), "exact": exact, "candidates": candidates, "exhaustive": run.exhaustive}
    result |= figures(run.outcomes, cutoffs) | thresholds(run.outcomes) | {"ms_per_query": milliseconds}
    if feedback:
        removed = (after - before) / (1 - before) if before < 1 else 0
        result["feedback"] = {"map_before": before, "map_after": after, "error_removed": removed}
    if as_json:
        print_json(result)
    else:
        say(*_summary(result).splitlines())
    if report_file:
        from intarsia.common.files import replacing
        from intarsia.evaluation.report import SIGNATURE, report

        with replacing(report_file, "a report", SIGNATURE) as file:
            file.write(report(task, _summary(result), run.outcomes).encode(errors="replace"))


def _summary(result: dict[str, Any]) -> str:
    stage = "candidate stage, which kept every image" if result["exhaustive"] else "candidate stage"
    lines = [
        f"{result['queries']} queries on {result['gallery']} images, mode {result['mode']}",
        f"search     {'exact, with no candidate stage' if result['exact'] else stage}",
        f"mAP        {result['map']:.3f}",
        f"bullseye   {result['bullseye']:.3f}",
        *(
            f"{f'at {k}':10} precision {precision:.3f}, recall {result['recall_at'][k]:.3f}"
            for k, precision in result["precision_at"].items()
        ),
        *(
            "{:10} score {threshold:.2f}: precision {precision:.3f}, recall {recall:.3f}, "
            "{unrelated:.1%} of unrelated pairs".format(name, **result[name])
            for name in ("borderline", "suggested")
        ),
        f"time       {result['ms_per_query']:.1f} ms per query (median, top 10)",
    ]
    if "feedback" in result:
        line = "feedback   mAP {map_before:.3f} before, {map_after:.3f} after: {error_removed:.0%} of the error removed"
        lines.append(line.format(**result["feedback"]))
    return "\n".join(lines)
