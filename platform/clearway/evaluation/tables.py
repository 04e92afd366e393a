"""A summary's tables and notes, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any

from clearway.evaluation.metrics import METRICS, Estimate
from clearway.evaluation.pages import Table
from clearway.evaluation.summary import Summary


def score_tables(summary: Summary) -> list[Table]:
    """The means, the changes and, after detection, each class's precision and objects."""
    metrics = {name: METRICS[name] for name in summary["metrics"]}
    header = ["Model", *(m.label for m in metrics.values())]
    hints = {m.label: m.direction for m in metrics.values()}
    names = {row["model"]: row["model"] + " (seen)" * bool(row["seen"]) for row in summary["rows"]}

    def cells(title: str, estimates: Mapping[str, Estimate], signed: bool = True) -> list[str]:
        return [title, *(m.show_estimate(estimates[name], signed) for name, m in metrics.items())]

    means = [cells(names[row["model"]], row["scores"], signed=False) for row in summary["rows"]]
    gains = [cells(names[row["model"]], row["gains"]) for row in summary["rows"][1:]]
    pairs = [
        cells(f"{names[pair['model']]} minus {names[pair['baseline']]}", pair["changes"])
        for pair in summary["comparisons"]
    ]
    tables = [
        Table("Scores", header, means, hints),
        Table("Change from the input", header, gains, hints),
        Table("One model against another", header, pairs, hints),
        *(_detection_tables(summary) if "detection" in summary else ()),
    ]
    return [table for table in tables if table.rows]


def score_records(summary: Summary) -> list[dict[str, Any]]:
    """For each row, every metric's mean and its change from the input, with their intervals."""
    return [
        {"model": row["model"], "seen": row["seen"]}
        | {
            metric + kind + end: row[group][metric][part]
            for metric in summary["metrics"]
            for group, kind in (("scores", ""), ("gains", "_gain"))
            for part, end in (("value", ""), ("low", "_low"), ("high", "_high"))
        }
        for row in summary["rows"]
    ]


def _detection_tables(summary: Summary) -> list[Table]:
    classes, models = summary["detection"]["classes"], _models(summary)
    precision = [
        [label, str(entry["objects"]), *map(METRICS["map50"].show, entry["ap50"].values())]
        for label, entry in classes.items()
    ]
    objects = [
        [
            f"{label}, {model}",
            *(str(entry[count][model]) for count in ("lost", "gained", "found")),
            str(entry["found"][models[0]]),
            str(entry["objects"]),
        ]
        for label, entry in classes.items()
        for model in models[1:]
    ]
    counts = ["Class and model", "Lost", "Gained", "Found", "Found before", "Objects"]
    return [
        Table("Objects lost and gained", counts, objects),
        Table("AP50 by class", ["Class", "Objects", *models], precision),
    ]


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


def glossary(summary: Summary) -> dict[str, str]:
    metrics = [METRICS[name] for name in summary["metrics"]]
    return {m.label: f"{m.direction.capitalize()}. {m.meaning}" for m in metrics}


def scope(summary: Summary) -> str:
    """A few words on what was scored and what the intervals mean."""
    intervals = (
        "Brackets hold 95% intervals over scenes; a change whose interval spans 0 may be chance."
        if summary["scenes"] > 1
        else "One scene gives no interval."
    )
    seen = "".join(
        f" {row['model']} was trained or tuned on {row['seen']} of the photos, which flatters it."
        for row in summary["rows"]
        if row["seen"]
    )
    return f"Photos: {summary['count']}. Scenes: {summary['scenes']}. {intervals}{seen}"


def _models(summary: Summary) -> list[str]:
    return [row["model"] for row in summary["rows"]]
