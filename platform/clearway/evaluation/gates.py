"""What a candidate must show to become the champion."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from clearway.evaluation.cases import CaseSet
from clearway.evaluation.chain import Models
from clearway.evaluation.metrics import METRICS, choose_metrics
from clearway.evaluation.results import INPUT, Evaluation
from clearway.evaluation.scoring import evaluate
from clearway.runtime.timing import median_ms
from clearway_models.errors import ClearwayError, some, suggestion

TOLERANCES = {
    "psnr": 0.2,
    "ssim": 0.005,
    "lpips": 0.005,
    "map50": 0.5,
    "clear": 1.0,
    "clear_worst": 6.0,
}
# With fewer, chance alone too often makes every one of them gain.
MIN_SCENES = 5
# A photo this near to itself is unharmed. Uncapped, a model that does nothing could not be beaten.
UNHARMED_PSNR = 30.0


@dataclass(frozen=True)
class Rules:
    metric: str | None = None
    min_gain: float = 0.0
    significant: bool = False
    tolerances: Mapping[str, float] = field(default_factory=dict)
    max_latency_ms: float | None = None
    latency_size: tuple[int, int] = (1920, 1080)

    def __post_init__(self) -> None:
        for name in self.tolerances.keys() - TOLERANCES.keys():
            raise ClearwayError(f"--tolerance {name}: unknown; {suggestion(name, TOLERANCES)}")
        limits = {f"--tolerance {name}": value for name, value in self.tolerances.items()}
        limits |= {"--min-gain": self.min_gain, "--max-latency-ms": self.max_latency_ms or 0}
        for option, value in limits.items():
            if not 0 <= value < math.inf:
                raise ClearwayError(f"{option} must be a finite number, 0 or more, not {value}")

    def tolerance(self, name: str) -> float:
        return self.tolerances.get(name, TOLERANCES[name])


class GateData(NamedTuple):
    main: CaseSet
    others: Sequence[CaseSet] = ()
    clear: CaseSet | None = None


@dataclass(frozen=True)
class Gate:
    name: str
    passed: bool
    finding: str
    evidence: Mapping[str, Any]


@dataclass(frozen=True)
class Contest:
    """A candidate and the rows that it must beat. The first rival is the model now in use."""

    candidate: str
    rivals: Sequence[str]
    models: Models
    seen: Sequence[str]  # The digests of the pictures that the candidate was trained or tuned on.
    rules: Rules
    device: torch.device

    def run(self, sets: GateData) -> tuple[list[Gate], Evaluation]:
        """Every gate, even after one fails, and the scores on the main set."""
        metrics = _main_metrics(self.rules.metric, sets.main)
        main = evaluate(self.models, sets.main, metrics, self.device)
        others = [
            evaluate(self.models, data, [_metric_for(data, metrics[0])], self.device)
            for data in sets.others
        ]
        gates = [self._better(main, rival) for rival in self.rivals]
        gates += [self._no_regression(each, self.rivals[0]) for each in others]
        # No model leaves a clear photo as well alone as doing nothing does.
        if sets.clear and self.rivals[0] != INPUT:
            others.append(evaluate(self.models, sets.clear, ["psnr"], self.device))
            gates.append(self._clear_photos(others[-1], self.rivals[0]))
        if self.seen:
            gates.append(self._unseen([main, *others]))
        if self.rules.max_latency_ms is not None:
            gates.append(self._latency(self.rules.max_latency_ms))
        return gates, main

    def _better(self, evaluation: Evaluation, rival: str) -> Gate:
        finding, evidence = self._compare(evaluation, rival)
        metric, change = METRICS[evidence["metric"]], evidence["change"]
        passed, least = False, self.rules.min_gain
        if metric.needs == "nothing":
            rule = "a score without truth cannot show which is better, since noise can improve it"
        elif (scenes := evaluation.scenes) < MIN_SCENES:
            rule = f"too few scenes to tell a gain from noise: {scenes}, and it takes {MIN_SCENES}"
        else:
            gain, floor = metric.sign * change["value"], least if self.rules.significant else 0
            surely = min(metric.sign * change["low"], metric.sign * change["high"])
            passed = gain > least and surely > floor
            rule = f"the gain must exceed {least:g}, and its whole interval {floor:g}"
        return Gate("main metric", passed, f"{finding}; {rule}", evidence)

    def _no_regression(self, evaluation: Evaluation, rival: str) -> Gate:
        finding, evidence = self._compare(evaluation, rival)
        name = evidence["metric"]
        loss = -METRICS[name].sign * evidence["change"]["value"]
        allowed = self.rules.tolerance(name)
        finding += f"; may lose {allowed:g} (--tolerance {name}=)"
        return Gate(f"no regression on {evaluation.data.name}", loss <= allowed, finding, evidence)

    def _clear_photos(self, evaluation: Evaluation, rival: str) -> Gate:
        """Judged on the mean and on each photo, since a mean hides a few ruined ones."""
        ours, theirs = (
            np.minimum(evaluation.per_case(row, "psnr"), UNHARMED_PSNR)
            for row in (self.candidate, rival)
        )
        losses, allowed = theirs - ours, self.rules.tolerance("clear")
        allowed_once = max(allowed, self.rules.tolerance("clear_worst"))
        worst = evaluation.cases[int(losses.argmax())].name
        finding = (
            f"kept at {ours.mean():.2f} dB against {theirs.mean():.2f} for {rival} (each photo "
            f"counts up to {UNHARMED_PSNR:g}); may lose {allowed:g} (--tolerance clear=). The "
            f"worst, {worst}, loses {losses.max():.2f}; may lose {allowed_once:g} (clear_worst=)"
        )
        evidence = {
            "data": evaluation.data.name,
            "count": len(losses),
            "candidate": float(ours.mean()),
            "baseline": float(theirs.mean()),
            "worst": {"name": worst, "loss": float(losses.max())},
        }
        passed = bool(losses.mean() <= allowed and losses.max() <= allowed_once)
        return Gate("clear photos", passed, finding, evidence)

    def _unseen(self, evaluations: Sequence[Evaluation]) -> Gate:
        overlaps: dict[str, list[str]] = {}
        for each in evaluations:
            if names := each.cases_among(self.seen):
                overlaps.setdefault(each.data.name, names)
        places = [f"{some(names, 3)} in {data}" for data, names in overlaps.items()]
        finding = f"it was trained or tuned on {'; '.join(places) or 'none of these photos'}"
        counts = {data: len(names) for data, names in overlaps.items()}
        return Gate("unseen photos", not overlaps, finding, {"seen": counts})

    def _latency(self, budget: float) -> Gate:
        width, height = self.rules.latency_size
        frame = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
        # From array to array, so a GPU's copies and its waiting are included.
        taken, _ = median_ms(lambda: self.models[self.candidate](frame), 0, warm_up=2, runs=5)
        finding = f"{taken:.1f} ms at {width}x{height} on {self.device}; the budget is {budget:g}"
        evidence = {"milliseconds": taken, "size": [width, height], "device": str(self.device)}
        return Gate("latency", taken <= budget, finding, evidence)

    def _compare(self, evaluation: Evaluation, baseline: str) -> tuple[str, dict[str, Any]]:
        name = evaluation.metrics[0]
        metric, change = METRICS[name], evaluation.change(self.candidate, name, baseline)
        ours, theirs = (evaluation.mean(row, name)["value"] for row in (self.candidate, baseline))
        finding = (
            f"{metric.label} {metric.show(ours)} against {metric.show(theirs)} for {baseline}, "
            f"a change of {metric.show_estimate(change, signed=True)}"
        )
        return finding, {
            "data": evaluation.data.name,
            "count": len(evaluation.cases),
            "metric": name,
            "candidate": ours,
            "baseline": theirs,
            "change": change,
        }


def _metric_for(data: CaseSet, main_metric: str) -> str:
    fits = METRICS[main_metric].needs == data.evidence
    return main_metric if fits else choose_metrics([], data.evidence)[0]


def _main_metrics(named: str | None, main: CaseSet) -> list[str]:
    """The metric that decides, then the usual ones for the record."""
    if named is None and main.evidence == "nothing":
        raise ClearwayError(
            "photos alone cannot show which model is better: add --boxes, or use --pairs or "
            "--dataset"
        )
    usual = choose_metrics([], main.evidence)
    return choose_metrics([named, *usual], main.evidence) if named else usual
