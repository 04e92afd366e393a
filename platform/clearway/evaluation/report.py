"""Builds report.html."""

import io
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from clearway.evaluation.cases import Case
from clearway.evaluation.detection.boxes import CONFIDENT, Box
from clearway.evaluation.metrics import BOXES, METRICS
from clearway.evaluation.pages import data_uri, preview, render_page
from clearway.evaluation.results import INPUT, Evaluation
from clearway.evaluation.scoring import Models
from clearway.evaluation.summary import CONDITIONS, Summary, case_records
from clearway.evaluation.tables import Table, level_table, scope, score_tables
from clearway.runtime.progress import progress_bar


@dataclass(frozen=True)
class View:
    row: str
    picture: str
    scores: str
    detections: list[Box]


@dataclass(frozen=True)
class Exhibit:
    name: str
    width: int
    height: int
    views: list[View]  # The input first.
    truth: str | None
    labels: list[Box]


def worst_exhibits(evaluation: Evaluation, models: Models, count: int) -> list[Exhibit]:
    worst = {evaluation.cases[index].name: index for index in evaluation.worst_first()[:count]}
    exhibits = {}
    with progress_bar("Drawing the report", len(worst)) as report:
        for case in evaluation.data.cases():
            if case.name in worst:
                exhibits[case.name] = _exhibit(evaluation, models, case, worst[case.name])
                report(len(exhibits))
    return [exhibits[name] for name in worst]


def _exhibit(evaluation: Evaluation, models: Models, case: Case, index: int) -> Exhibit:
    pictures = case.read()
    picture, truth = pictures.input, pictures.truth
    task = evaluation.data.detection
    labels = [box for box in task.labels[case.name] if not box.ignored] if task else []
    detections = evaluation.cases[index].detections

    def caption(row: str, metric: str) -> str:
        value = evaluation.per_case(row, metric)[index]
        if METRICS[metric].needs == BOXES:
            return f"Found {value} of {len(labels)}"
        return f"{METRICS[metric].label} {METRICS[metric].show(value)}"

    views = [
        View(
            row,
            preview(picture if row == INPUT else models[row](picture)),
            " · ".join(caption(row, metric) for metric in evaluation.metrics),
            [box for box in detections.get(row, []) if box.confidence >= CONFIDENT],
        )
        for row in evaluation.rows
    ]
    height, width = picture.shape[:2]
    return Exhibit(
        case.name, width, height, views, None if truth is None else preview(truth), labels
    )


INPUT_COLOUR = "#8a8f98"


def row_colours(rows: list[str]) -> dict[str, str]:
    models = {row: to_hex(colormaps["tab10"](n % 10)) for n, row in enumerate(rows[1:])}
    return {rows[0]: INPUT_COLOUR, **models}


def condition_chart(evaluation: Evaluation, summary: Summary, condition: str) -> str:
    """Dots for photos and a line through the levels' means. The page draws the legend."""
    metric, levels = evaluation.metrics[0], summary["levels"][condition]
    figure = Figure(figsize=(5.6, 3.4), layout="constrained")
    axes = figure.subplots()
    severity = [case.conditions[condition] for case in evaluation.cases]
    middles = [(level["from"] + level["to"]) / 2 for level in levels]
    for row, colour in row_colours(evaluation.rows).items():
        if METRICS[metric].needs != BOXES:  # A single photo has none.
            axes.scatter(severity, evaluation.per_case(row, metric), 14, colour, alpha=0.4, lw=0)
        axes.plot(middles, [level["scores"][row][metric] for level in levels], "o-", color=colour)
    axes.set(xlabel=condition.capitalize(), ylabel=METRICS[metric].label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    encoded = io.BytesIO()
    figure.savefig(encoded, format="png", dpi=160, metadata={"Software": None})
    return data_uri(encoded.getvalue(), "image/png")


PAGE = "report.html"


def report_page(evaluation: Evaluation, summary: Summary, models: Models, pictures: int) -> bytes:
    return render_page(
        "report.html",
        summary=summary,
        scope=scope(summary),
        tables=score_tables(summary),
        colours=row_colours(evaluation.rows),
        conditions=[
            (condition_chart(evaluation, summary, condition), level_table(summary, condition))
            for condition in CONDITIONS
        ],
        exhibits=worst_exhibits(evaluation, models, pictures),
        main_metric=METRICS[evaluation.metrics[0]],
        photos=_photo_table(evaluation),
    )


def _photo_table(evaluation: Evaluation) -> Table:
    metrics = [METRICS[name] for name in evaluation.metrics]
    labels = ["Found" if metric.needs == BOXES else metric.label for metric in metrics]
    rows = []
    for name, group in groupby(case_records(evaluation), itemgetter("name")):
        records = list(group)
        scores = [
            str(record["found"]) if METRICS[key].needs == BOXES else METRICS[key].show(record[key])
            for key in evaluation.metrics
            for record in records
        ]
        rows.append([name, *(f"{records[0][c]:.2f}" for c in CONDITIONS), *scores])
    columns = [f"{label}\n{row}" for label in labels for row in evaluation.rows]
    return Table("Every photo, worst first", ["Photo", "Haze", "Darkness", *columns], rows)
