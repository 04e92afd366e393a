"""A summary's tables as text cells, for the terminal and the report alike."""

from collections.abc import Sequence
from typing import NamedTuple

from clearway.evaluation.metrics import METRICS
from clearway.evaluation.summary import Summary


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def score_tables(summary: Summary) -> list[Table]:
    """The means, the changes from the input and, after detection, each class's precision."""
    metrics = {name: METRICS[name] for name in summary["metrics"]}
    header = ["Model", *(m.label for m in metrics.values())]

    def cells(row: Summary, part: str) -> list[str]:
        shown = (m.show_estimate(row[part][name], part == "gains") for name, m in metrics.items())
        return [row["model"] + " (seen)" * bool(row["seen"]), *shown]

    tables = [
        Table("Scores", header, [cells(row, "scores") for row in summary["rows"]]),
        Table(
            "Change from the input", header, [cells(row, "gains") for row in summary["rows"][1:]]
        ),
    ]
    if "detection" in summary:
        rows = [
            [label, str(entry["objects"]), *map(METRICS["map50"].show, entry["ap50"].values())]
            for label, entry in summary["detection"]["classes"].items()
        ]
        tables.append(Table("AP50 by class", ["Class", "Objects", *_models(summary)], rows))
    return tables


def level_table(summary: Summary, condition: str) -> Table:
    """The main metric at each level of haze or darkness."""
    name = summary["metrics"][0]
    rows = [
        [
            f"{level['from']:.2f} to {level['to']:.2f}",
            str(level["count"]),
            *(
                "-" if scores[name] is None else METRICS[name].show(scores[name])
                for scores in level["scores"].values()
            ),
        ]
        for level in summary["levels"][condition]
    ]
    header = [condition.capitalize(), "Photos", *_models(summary)]
    return Table(f"{METRICS[name].label} by {condition}", header, rows)


def scope(summary: Summary) -> str:
    """A few words on what was scored and what the intervals mean."""
    intervals = (
        "Brackets hold 95% bootstrap intervals over scenes."
        if summary["scenes"] > 1
        else "One scene gives no interval."
    )
    lower = [METRICS[name].label for name in summary["metrics"] if METRICS[name].sign < 0]
    direction = f" Lower is better for {', '.join(lower)}." if lower else ""
    seen = "".join(
        f" {row['model']} was trained or tuned on {row['seen']} of the photos, which flatters it."
        for row in summary["rows"]
        if row["seen"]
    )
    return f"Photos: {summary['count']}. Scenes: {summary['scenes']}. {intervals}{direction}{seen}"


def _models(summary: Summary) -> list[str]:
    return [row["model"] for row in summary["rows"]]
