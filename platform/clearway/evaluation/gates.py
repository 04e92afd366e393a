"""What a candidate must show to become the champion. Each gate is a pure function of scores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clearway.evaluation.metrics import METRICS, NOTHING, tolerances
from clearway.evaluation.results import Evaluation
from clearway.runtime.timing import Size
from clearway_models.errors import ClearwayError, some, suggestion

CLEAR_TOLERANCES = {"clear": 1.0, "clear_worst": 6.0}
# With fewer, chance alone too often makes every one of them gain.
MIN_SCENES = 5
# A photo this near to itself is unharmed. Uncapped, a model that does nothing could not be beaten.
UNHARMED_PSNR = 30.0
FULL_HD = Size(1920, 1080)


@dataclass(frozen=True)
class Rules:
    metric: str | None = None
    min_gain: float = 0.0
    significant: bool = False
    tolerances: Mapping[str, float] = field(default_factory=dict)
    max_latency_ms: float | None = None
    latency_size: Size = FULL_HD

    def __post_init__(self) -> None:
        known = tolerances() | CLEAR_TOLERANCES
        for name in self.tolerances.keys() - known.keys():
            raise ClearwayError(f"--tolerance {name}: unknown; {suggestion(name, known)}")
        limits = {f"--tolerance {name}": value for name, value in self.tolerances.items()}
        limits |= {"--min-gain": self.min_gain, "--max-latency-ms": self.max_latency_ms or 0}
        for option, value in limits.items():
            if not 0 <= value < math.inf:
                raise ClearwayError(f"{option} must be a finite number, 0 or more, not {value}")

    def tolerance(self, name: str) -> float:
        return {**tolerances(), **CLEAR_TOLERANCES, **self.tolerances}[name]


@dataclass(frozen=True)
class Gate:
    name: str
    passed: bool
    finding: str  # For people.
    evidence: Mapping[str, Any]  # Its figures, as JSON.


def better(scores: Evaluation, candidate: str, baseline: str, rules: Rules) -> Gate:
    name = (rules.metric or scores.metrics[0]).lower()
    finding, evidence = _compare(scores, candidate, baseline, name)
    metric, change = METRICS[name], evidence["change"]
    passed, least = False, rules.min_gain
    if metric.needs == NOTHING:
        rule = "a score without truth cannot show which is better, since harm can improve it"
    elif (scenes := scores.scenes) < (enough := scores.data.least_scenes):
        rule = f"too few scenes to tell a gain from noise: {scenes}, and it takes {enough}"
    else:
        gain, floor = metric.sign * change["value"], least if rules.significant else 0
        surely = min(metric.sign * change["low"], metric.sign * change["high"])
        passed = gain > least and surely > floor
        rule = f"the gain must exceed {least:g}, and its whole interval {floor:g}"
    return Gate("main metric", passed, f"{finding}; {rule}", evidence)


def no_regression(scores: Evaluation, candidate: str, baseline: str, rules: Rules) -> Gate:
    name = scores.metrics[0]
    finding, evidence = _compare(scores, candidate, baseline, name)
    loss, allowed = -METRICS[name].sign * evidence["change"]["value"], rules.tolerance(name)
    finding += f"; may lose {allowed:g} (--tolerance {name}=)"
    return Gate(f"no regression on {scores.data.name}", loss <= allowed, finding, evidence)


def spares_clear_photos(scores: Evaluation, candidate: str, baseline: str, rules: Rules) -> Gate:
    """Judged on the mean and on each photo, since a mean hides a few ruined ones."""
    ours, theirs = (
        np.minimum(scores.per_case(row, "psnr"), UNHARMED_PSNR) for row in (candidate, baseline)
    )
    losses, allowed = theirs - ours, rules.tolerance("clear")
    allowed_once = max(allowed, rules.tolerance("clear_worst"))
    worst = scores.cases[int(losses.argmax())].name
    finding = (
        f"kept at {ours.mean():.2f} dB against {theirs.mean():.2f} for {baseline} (each photo "
        f"counts up to {UNHARMED_PSNR:g}); may lose {allowed:g} (--tolerance clear=). The "
        f"worst, {worst}, loses {losses.max():.2f}; may lose {allowed_once:g} (clear_worst=)"
    )
    evidence = {
        "data": scores.data.name,
        "count": len(losses),
        "candidate": float(ours.mean()),
        "baseline": float(theirs.mean()),
        "worst": {"name": worst, "loss": float(losses.max())},
    }
    passed = bool(losses.mean() <= allowed and losses.max() <= allowed_once)
    return Gate("clear photos", passed, finding, evidence)


def unseen(scored_sets: Sequence[Evaluation], seen: Sequence[str]) -> Gate:
    """`seen` has the digests of the pictures that the candidate was trained or tuned on."""
    overlaps: dict[str, list[str]] = {}
    for scores in scored_sets:
        if names := scores.cases_among(seen):
            overlaps.setdefault(scores.data.name, names)
    places = [f"{some(names, 3)} in {data}" for data, names in overlaps.items()]
    finding = f"it was trained or tuned on {'; '.join(places) or 'none of these photos'}"
    counts = {data: len(names) for data, names in overlaps.items()}
    return Gate("unseen photos", not overlaps, finding, {"seen": counts})


def fast_enough(milliseconds: float, budget: float, size: Size, device: str) -> Gate:
    finding = f"{milliseconds:.1f} ms at {size} on {device}; the budget is {budget:g}"
    evidence = {"milliseconds": milliseconds, "size": list(size), "device": device}
    return Gate("latency", milliseconds <= budget, finding, evidence)


def _compare(
    scores: Evaluation, candidate: str, baseline: str, name: str
) -> tuple[str, dict[str, Any]]:
    metric, change = METRICS[name], scores.change(candidate, name, baseline)
    ours, theirs = (scores.mean(row, name)["value"] for row in (candidate, baseline))
    finding = (
        f"{metric.label} {metric.show(ours)} against {metric.show(theirs)} for {baseline}, "
        f"a change of {metric.show_estimate(change, signed=True)}"
    )
    return finding, {
        "data": scores.data.name,
        "count": len(scores.cases),
        "metric": name,
        "candidate": ours,
        "baseline": theirs,
        "change": change,
    }
