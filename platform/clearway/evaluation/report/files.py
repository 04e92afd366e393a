"""Builds report.html, scores.csv and scores.json."""

import csv
import io
import json
from itertools import groupby
from operator import itemgetter
from typing import Any

from clearway.evaluation.chain import Models
from clearway.evaluation.metrics import METRICS
from clearway.evaluation.pages import render_page
from clearway.evaluation.report.charts import condition_chart, row_colours
from clearway.evaluation.report.gallery import worst_exhibits
from clearway.evaluation.results import Evaluation
from clearway.evaluation.summary import CONDITIONS, Summary, case_records
from clearway.evaluation.tables import Table, level_table, scope, score_tables

PAGE = "report.html"
Records = list[dict[str, Any]]


def score_files(evaluation: Evaluation, summary: Summary) -> dict[str, bytes]:
    records = case_records(evaluation)
    document = json.dumps({**summary, "photos": records}, indent=1, allow_nan=False)
    return {"scores.json": document.encode(), "scores.csv": _spreadsheet(records)}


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
    labels = ["Found" if metric.needs == "boxes" else metric.label for metric in metrics]
    rows = []
    for name, group in groupby(case_records(evaluation), itemgetter("name")):
        records = list(group)
        scores = [
            str(record["found"]) if key == "map50" else METRICS[key].show(record[key])
            for key in evaluation.metrics
            for record in records
        ]
        rows.append([name, *(f"{records[0][c]:.2f}" for c in CONDITIONS), *scores])
    columns = [f"{label}\n{row}" for label in labels for row in evaluation.rows]
    return Table("Every photo, worst first", ["Photo", "Haze", "Darkness", *columns], rows)


def _spreadsheet(records: Records) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0].keys())
    writer.writeheader()
    writer.writerows({key: _as_text(value) for key, value in row.items()} for row in records)
    return text.getvalue().encode("utf-8-sig", "replace")  # Excel needs the mark to read UTF-8.


def _as_text(value: Any) -> Any:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
