"""What a candidate must show to replace the champion."""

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
from clearway.progress import console
from clearway.timing import median_ms
from clearway_models.errors import ClearwayError, suggestion

TOLERANCES = {"psnr": 0.2, "ssim": 0.005, "lpips": 0.005, "map50": 0.5, "clear": 1.0}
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
    """A candidate and the champion, if there is one, by their names in `models`."""

    candidate: str
    champion: str | None
    models: Models
    rules: Rules
    device: torch.device

    def run(self, sets: GateData) -> tuple[list[Gate], Evaluation]:
        """Every gate, even after one fails, and the scores on the main set."""
        main, others, clear = sets
        metrics = _main_metrics(self.rules.metric, main)
        evaluation = evaluate(self.models, main, metrics, self.device)
        if self.champion is None:
            gates = [self._unopposed(evaluation)]
        else:
            gates = [self._better(evaluation, self.champion)]
            gates += [self._no_regression(data, metrics[0], self.champion) for data in others]
            gates += [self._clear_photos(clear, self.champion)] if clear else []
        if self.rules.max_latency_ms is not None:
            gates.append(self._latency(self.rules.max_latency_ms))
        return gates, evaluation

    def _unopposed(self, evaluation: Evaluation) -> Gate:
        finding, evidence = self._compare(evaluation, INPUT)
        if METRICS[evidence["metric"]].sign * evidence["change"]["value"] < 0:
            console.print(f"warning: {self.candidate} scores worse than the untouched input")
        return Gate("main metric", True, f"no champion to beat; {finding}", evidence)

    def _better(self, evaluation: Evaluation, champion: str) -> Gate:
        finding, evidence = self._compare(evaluation, champion)
        metric, change = METRICS[evidence["metric"]], evidence["change"]
        gain, subject = metric.sign * change["value"], "the gain"
        if self.rules.significant:
            if change["low"] is None:
                raise ClearwayError(
                    f"{evaluation.data.name}: --significant needs two scenes or more"
                )
            gain = min(metric.sign * change["low"], metric.sign * change["high"])
            subject = "the gain's whole interval"
        finding += f"; {subject} must exceed {self.rules.min_gain:g}"
        return Gate("main metric", gain > self.rules.min_gain, finding, evidence)

    def _no_regression(self, data: CaseSet, main_metric: str, champion: str) -> Gate:
        fits = METRICS[main_metric].needs == data.evidence
        name = main_metric if fits else choose_metrics([], data.evidence)[0]
        finding, evidence = self._compare(
            evaluate(self.models, data, [name], self.device), champion
        )
        loss, allowed = (
            -METRICS[name].sign * evidence["change"]["value"],
            self.rules.tolerance(name),
        )
        finding += f"; may lose {allowed:g} (--tolerance {name}=)"
        return Gate(f"no regression on {data.name}", loss <= allowed, finding, evidence)

    def _clear_photos(self, clear: CaseSet, champion: str) -> Gate:
        evaluation = evaluate(self.models, clear, ["psnr"], self.device)
        ours, theirs = (
            float(np.minimum(evaluation.per_case(row, "psnr"), UNHARMED_PSNR).mean())
            for row in (self.candidate, champion)
        )
        allowed = self.rules.tolerance("clear")
        finding = (
            f"kept at {ours:.2f} dB against the champion's {theirs:.2f} (each photo counts up to "
            f"{UNHARMED_PSNR:g}); may lose {allowed:g} (--tolerance clear=)"
        )
        evidence = {"data": clear.name, "count": clear.count, "candidate": ours, "baseline": theirs}
        return Gate("clear photos", theirs - ours <= allowed, finding, evidence)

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


def _main_metrics(named: str | None, main: CaseSet) -> list[str]:
    """The metric that decides, then the usual ones for the record."""
    if named is None and main.evidence == "nothing":
        raise ClearwayError(
            "photos alone cannot show which model is better: add --boxes, use --pairs or "
            "--dataset, or name a statistic to go by, such as --metric contrast"
        )
    usual = choose_metrics([], main.evidence)
    return choose_metrics([named, *usual], main.evidence) if named else usual
