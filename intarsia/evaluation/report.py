"""An evaluation as one self-contained HTML page."""

import base64
import os
from collections.abc import Sequence
from html import escape
from pathlib import Path

from intarsia.client.queries import as_query, is_text
from intarsia.common.files import media_type
from intarsia.evaluation.metrics import RECALL_LEVELS, Outcome, precision_curve
from intarsia.evaluation.task import Task
from intarsia.extractor.decoding.decode import decode
from intarsia.extractor.previews import preview

SIGNATURE = rb"<!doctype html>.*<title>Evaluation of "
_WORST = 20
_THUMBNAIL_SIDE = 160
_STYLE = """
body { font: 15px system-ui, sans-serif; color: #222; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
svg { width: 30rem; max-width: 100%; font-size: 12px } line { stroke: #ddd }
section { display: flex; gap: .5rem; overflow-x: auto } h3 { font-size: 1rem; margin: 1.5rem 0 .5rem }
figure { margin: 0; width: 7rem; flex: none; font-size: 12px; overflow-wrap: anywhere }
figure:first-child { margin-right: 1rem }
img { width: 100%; aspect-ratio: 1; object-fit: contain; background: #e8e8e8; border-bottom: 4px solid #222 }
.right img { border-color: #1a7f37 } .wrong img { border-color: #cf222e }
"""


def report(task: Task, summary: str, outcomes: Sequence[Outcome]) -> str:
    worst = sorted(outcomes, key=lambda outcome: outcome.average_precision)[:_WORST]
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Evaluation of {escape(task.folder.name)}</title><style>{_STYLE}</style>
<h1>Evaluation of {escape(task.folder.name)}</h1><pre>{escape(summary)}</pre>
<h2>Precision and recall</h2>{_curve(outcomes)}
<h2>The worst queries</h2>{"".join(_row(task, outcome) for outcome in worst)}
</html>"""


def _curve(outcomes: Sequence[Outcome]) -> str:
    points = zip(RECALL_LEVELS, precision_curve(outcomes), strict=True)
    line = " ".join(f"{400 * recall:.1f},{300 - 300 * precision:.1f}" for recall, precision in points)
    grid = "".join(
        f'<line x2="400" y1="{300 - 60 * step}" y2="{300 - 60 * step}"/>'
        f'<line x1="{80 * step}" x2="{80 * step}" y2="300"/>'
        f'<text x="-26" y="{304 - 60 * step}">{step / 5}</text><text x="{80 * step - 8}" y="318">{step / 5}</text>'
        for step in range(6)
    )
    return f"""<svg viewBox="-55 -10 470 355" role="img" aria-label="Precision against recall">{grid}
<text x="184" y="338">recall</text><text transform="translate(-38 175) rotate(-90)">precision</text>
<polyline points="{line}" fill="none" stroke="#2456c4" stroke-width="2.5"/></svg>"""


def _row(task: Task, outcome: Outcome) -> str:
    label = task.queries[outcome.query]
    figures = [_figure(outcome.query, "query", label)]
    figures += [
        _figure(path, "right" if task.gallery[path] == label else "wrong", task.gallery[path]) for path in outcome.first
    ]
    rank = f"first right result at {outcome.ranks[0]}" if len(outcome.ranks) else "no right result"
    name = escape(os.path.relpath(outcome.query, task.folder))
    return f"<h3>{name}: AP {outcome.average_precision:.3f}, {rank}</h3><section>{''.join(figures)}</section>"


def _figure(path: Path, kind: str, label: str) -> str:
    caption = f"<figcaption>{kind}: {escape(label)}</figcaption>"
    if is_text(path):
        return f'<figure class="{kind}"><q>{escape(as_query(path, path.stat().st_size).text)}</q>{caption}</figure>'
    thumbnail = preview(decode(path.read_bytes(), side=_THUMBNAIL_SIDE).picture)
    source = f"data:{media_type(thumbnail)};base64,{base64.b64encode(thumbnail).decode()}"
    return f'<figure class="{kind}"><img src="{source}" alt="{escape(path.name)}">{caption}</figure>'
