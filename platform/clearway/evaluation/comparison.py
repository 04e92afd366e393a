"""The table of an experiment: each row's scores on each test set, averaged over seeds."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import torch

from clearway.evaluation import table_formats
from clearway.evaluation.cases import CaseSet
from clearway.evaluation.pages import Table
from clearway.evaluation.results import INPUT
from clearway.evaluation.scoring import chain, score
from clearway.evaluation.summary import Summary, summarize
from clearway.restoration.restorer import Restorer
from clearway_models.weights import Weights

FORMAT_VERSION = 1
METRICS = ("psnr", "ssim")


def _one_set(summaries: Sequence[Summary]) -> dict[str, Any]:
    first, rows = summaries[0], []
    for index, name in enumerate(row["model"] for row in first["rows"]):
        scores = [summary["rows"][index]["scores"] for summary in summaries]
        by_seed = {metric: [each[metric]["value"] for each in scores] for metric in METRICS}
        levels = zip(*(summary["levels"]["darkness"] for summary in summaries), strict=True)
        rows.append(
            {
                "model": name,
                **{metric: fmean(values) for metric, values in by_seed.items()},
                "psnr_by_seed": by_seed["psnr"],
                "psnr_by_darkness": [
                    fmean(each["scores"][name]["psnr"] for each in level) for level in levels
                ],
            }
        )
    darkness = [[level["from"], level["to"]] for level in first["levels"]["darkness"]]
    return {"count": first["count"], "darkness": darkness, "rows": rows}


def compare(
    rows: Mapping[str, Sequence[str]],
    seeds: Sequence[Mapping[str, Weights]],
    sets: Mapping[str, CaseSet],
    device: torch.device,
) -> dict[str, Any]:
    summaries: dict[str, list[Summary]] = {name: [] for name in sets}
    for weights in seeds:
        restore = {run: Restorer(each.build(), device).restore for run, each in weights.items()}
        models = {row: chain([restore[run] for run in runs]) for row, runs in rows.items()}
        for name, cases in sets.items():
            summaries[name].append(summarize(score(models, cases, METRICS, device)))
    tables = {name: _one_set(each) for name, each in summaries.items()}
    return {"format": "clearway-experiment", "version": FORMAT_VERSION, "sets": tables}


def as_markdown(comparison: Mapping[str, Any]) -> str:
    return table_formats.as_markdown(_tables(comparison))


def comparison_files(stem: str, comparison: Mapping[str, Any]) -> dict[str, bytes]:
    records = [
        {
            "set": name,
            "samples": table["count"],
            "model": row["model"],
            **{metric: row[metric] for metric in METRICS},
            "seeds": len(row["psnr_by_seed"]),
            "psnr_stdev": _spread(row),
            **{f"psnr_darkness_{n}": value for n, value in enumerate(row["psnr_by_darkness"], 1)},
        }
        for name, table in comparison["sets"].items()
        for row in table["rows"]
    ]
    return table_formats.table_files(stem, _tables(comparison), records)


def _spread(row: Mapping[str, Any]) -> float | None:
    seeds = row["psnr_by_seed"]
    return stdev(seeds) if len(seeds) > 1 and row["model"] != INPUT else None


def _tables(comparison: Mapping[str, Any]) -> list[Table]:
    tables = []
    for name, table in comparison["sets"].items():
        dark = len(table["darkness"]) > 1
        levels = [f"Darkness {low:.2f}-{high:.2f}" for low, high in table["darkness"] if dark]
        cells = []
        for row in table["rows"]:
            spread = _spread(row)
            psnr = f"{row['psnr']:.2f}" + ("" if spread is None else f" ± {spread:.2f}")
            by_level = [f"{value:.2f}" for value in row["psnr_by_darkness"] if dark]
            cells.append([row["model"], psnr, f"{row['ssim']:.3f}", *by_level])
        title = f"{name} ({table['count']} samples)"
        tables.append(Table(title, ["Model", "PSNR", "SSIM", *levels], cells))
    return tables
