"""An evaluation as plain data: what `--json` prints, and what scores.json and MLflow keep."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from clearway.evaluation.metrics import BOXES, METRICS
from clearway.evaluation.results import INPUT, Evaluation
from clearway.evaluation.table_formats import as_csv
from clearway.evaluation.verdict import judge
from clearway.runtime import storage

FORMAT_VERSION = 1
CONDITIONS = ("haze", "darkness")
LEVELS = 4

Summary = dict[str, Any]


def summarize(evaluation: Evaluation, seen: Mapping[str, Sequence[str]] | None = None) -> Summary:
    """The first model's scores are repeated at the top level, beside the input's.

    `seen` has, by row, the digests of the pictures that it was trained or tuned on.
    """
    overlaps = {
        row: len(evaluation.cases_among(each)) for row, each in (seen or {}).items() if each
    }
    data, first = evaluation.data, evaluation.rows[1]
    summary: Summary = {
        "format": "clearway-evaluation",
        "version": FORMAT_VERSION,
        "data": {"kind": data.kind, "uri": data.name},
        "count": len(evaluation.cases),
        "scenes": evaluation.scenes,
        "model": first,
        "metrics": evaluation.metrics,
    }
    for metric in evaluation.metrics:
        summary[metric] = evaluation.mean(first, metric)["value"]
        summary[f"{metric}_input"] = evaluation.mean(INPUT, metric)["value"]
    summary["rows"] = [
        {
            "model": row,
            "seen": overlaps.get(row),
            "scores": {metric: evaluation.mean(row, metric) for metric in evaluation.metrics},
            "gains": {metric: evaluation.change(row, metric) for metric in evaluation.metrics},
        }
        for row in evaluation.rows
    ]
    summary["comparisons"] = [
        {
            "model": row,
            "baseline": baseline,
            "changes": {m: evaluation.change(row, m, baseline) for m in evaluation.metrics},
        }
        for row, baseline in combinations(evaluation.rows[1:], 2)
    ]
    summary["verdict"] = asdict(judge(evaluation, overlaps))
    summary["levels"] = {condition: _levels(evaluation, condition) for condition in CONDITIONS}
    if evaluation.detects:
        summary["detection"] = _detection(evaluation)
    return summary


def case_columns(evaluation: Evaluation, row: str) -> dict[str, list[float]]:
    """Each case's scores. A detector's are counts of objects."""
    columns: dict[str, list[float]] = {}
    for metric in evaluation.metrics:
        values = evaluation.per_case(row, metric).tolist()
        if METRICS[metric].needs == BOXES:
            columns |= {fate: evaluation.count(row, fate).tolist() for fate in ("lost", "gained")}
        columns["found" if METRICS[metric].needs == BOXES else metric] = values
    return columns


def case_records(evaluation: Evaluation) -> list[dict[str, Any]]:
    """One record for each photo and row, worst photo first."""
    columns = {row: case_columns(evaluation, row) for row in evaluation.rows}
    return [
        {
            "name": evaluation.cases[index].name,
            "scene": evaluation.cases[index].scene,
            "model": row,
            **evaluation.cases[index].conditions,
            **{column: values[index] for column, values in columns[row].items()},
        }
        for index in evaluation.worst_first()
        for row in evaluation.rows
    ]


def _levels(evaluation: Evaluation, condition: str) -> list[dict[str, Any]]:
    """Scores in groups of about equal size, from the mildest to the most severe."""
    values = np.array([case.conditions[condition] for case in evaluation.cases])
    edges = [*np.quantile(values, np.arange(LEVELS) / LEVELS), np.inf]
    groups = [np.flatnonzero((values >= low) & (values < high)) for low, high in pairwise(edges)]
    return [
        {
            "from": float(values[group].min()),
            "to": float(values[group].max()),
            "count": len(group),
            "scores": {
                row: {m: _defined(evaluation.mean_of(group, row, m)) for m in evaluation.metrics}
                for row in evaluation.rows
            },
        }
        for group in groups
        if len(group)
    ]


def _detection(evaluation: Evaluation) -> dict[str, Any]:
    task = evaluation.data.detection
    assert task is not None
    labels = [box.label for boxes in task.labels.values() for box in boxes if not box.ignored]

    def count(label: str, *fates: str) -> dict[str, int]:
        return {
            row: sum(s.box.label == label and s.fate in fates for case in cases for s in case)
            for row, cases in evaluation.sightings.items()
        }

    return {
        "detector": storage.redact(task.options.detector),
        "short_side": task.options.short_side,
        "class_map": dict(task.options.renames),
        "classes": {
            label: {
                "objects": labels.count(label),
                "found": count(label, "found", "gained"),
                "lost": count(label, "lost"),
                "gained": count(label, "gained"),
                "ap50": {row: evaluation.class_precision(row)[number] for row in evaluation.rows},
            }
            for number, label in enumerate(task.classes)
        },
    }


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else value


def score_files(evaluation: Evaluation, summary: Summary) -> dict[str, bytes]:
    records = case_records(evaluation)
    document = json.dumps({**summary, "photos": records}, indent=1, allow_nan=False)
    return {"scores.json": document.encode(), "scores.csv": as_csv(records)}
