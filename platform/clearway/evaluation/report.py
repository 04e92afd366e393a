"""Builds report.html."""

import io
from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from clearway.evaluation.applications import Applications
from clearway.evaluation.gallery import draw_gallery
from clearway.evaluation.metrics import BOXES, METRICS
from clearway.evaluation.pages import Table, Viewer, data_uri, render_page
from clearway.evaluation.results import Evaluation
from clearway.evaluation.scoring import Models
from clearway.evaluation.summary import CONDITIONS, Summary, case_columns
from clearway.evaluation.tables import glossary, level_table, scope, score_tables

PAGE = "report.html"
INPUT_COLOUR = "#8a8f98"


def report_page(
    evaluation: Evaluation,
    summary: Summary,
    models: Models,
    pictures: int,
    applications: Applications | None = None,
) -> bytes:
    viewers, panels, losses = draw_gallery(evaluation, models, pictures, applications)
    return render_page(
        "report.html",
        summary=summary,
        scope=scope(summary),
        glossary=glossary(summary),
        tables=score_tables(summary),
        losses=losses,
        viewers=viewers,
        panels=panels,
        readers=applications.names if applications else {},
        colours=_row_colours(evaluation.rows),
        conditions=[
            (_chart(evaluation, summary, condition), level_table(summary, condition))
            for condition in CONDITIONS
        ],
        photos=_photo_table(evaluation, viewers),
    )


def _photo_table(evaluation: Evaluation, viewers: Sequence[Viewer]) -> Table:
    by_row = {row: case_columns(evaluation, row) for row in evaluation.rows}
    columns = {
        condition.capitalize(): [f"{case.conditions[condition]:.2f}" for case in evaluation.cases]
        for condition in CONDITIONS
    }
    for name in by_row[evaluation.rows[1]]:
        metric = METRICS.get(name)  # The rest count objects.
        for row in evaluation.rows[1:] if name in ("lost", "gained") else evaluation.rows:
            title = f"{metric.label if metric else name.capitalize()}\n{row}"
            columns[title] = [metric.show(v) if metric else str(v) for v in by_row[row][name]]
    rows = [
        [evaluation.cases[index].name, *(column[index] for column in columns.values())]
        for index in evaluation.worst_first()
    ]
    links = {viewer.title: viewer.anchor for viewer in viewers}
    return Table("Every photo", ["Photo", *columns], rows, links=links)


def _row_colours(rows: list[str]) -> dict[str, str]:
    models = {row: to_hex(colormaps["tab10"](n % 10)) for n, row in enumerate(rows[1:])}
    return {rows[0]: INPUT_COLOUR, **models}


def _chart(evaluation: Evaluation, summary: Summary, condition: str) -> str:
    """Dots for photos and a line through the levels' means. The page draws the legend."""
    metric, levels = evaluation.metrics[0], summary["levels"][condition]
    figure = Figure(figsize=(5.6, 3.4), layout="constrained")
    axes = figure.subplots()
    severity = [case.conditions[condition] for case in evaluation.cases]
    middles = [(level["from"] + level["to"]) / 2 for level in levels]
    for row, colour in _row_colours(evaluation.rows).items():
        if METRICS[metric].needs != BOXES:  # A single photo has no such score.
            axes.scatter(severity, evaluation.per_case(row, metric), 14, colour, alpha=0.4, lw=0)
        axes.plot(middles, [level["scores"][row][metric] for level in levels], "o-", color=colour)
    axes.set(xlabel=condition.capitalize(), ylabel=METRICS[metric].label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    encoded = io.BytesIO()
    figure.savefig(encoded, format="png", dpi=160, metadata={"Software": None})
    return data_uri(encoded.getvalue(), "image/png")
