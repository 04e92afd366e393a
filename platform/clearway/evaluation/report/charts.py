"""Each photo's score against its haze or darkness."""

import io

from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from clearway.evaluation.metrics import METRICS
from clearway.evaluation.pages import data_uri
from clearway.evaluation.results import Evaluation
from clearway.evaluation.summary import Summary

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
        if metric != "map50":  # A single photo has none.
            axes.scatter(severity, evaluation.per_case(row, metric), 14, colour, alpha=0.4, lw=0)
        axes.plot(middles, [level["scores"][row][metric] for level in levels], "o-", color=colour)
    axes.set(xlabel=condition.capitalize(), ylabel=METRICS[metric].label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    encoded = io.BytesIO()
    figure.savefig(encoded, format="png", dpi=160, metadata={"Software": None})
    return data_uri(encoded.getvalue(), "image/png")
