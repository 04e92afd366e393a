"""Every photo's scores, and the means, gains and intervals that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from clearway.datasets.likeness import found_among
from clearway.evaluation.bootstrap import Estimate, estimate, replicate
from clearway.evaluation.cases import CaseSet
from clearway.evaluation.detection.boxes import Box
from clearway.evaluation.metrics import METRICS

if TYPE_CHECKING:
    from clearway.evaluation.detection.precision import Matches

INPUT = "input"


@dataclass(frozen=True)
class CaseScores:
    name: str
    scene: str
    conditions: Mapping[str, float]
    digests: Sequence[str]  # Of its pictures; first the one that shows the scene best.
    scores: dict[str, dict[str, float]] = field(default_factory=dict)  # By row, then by metric.
    detections: dict[str, list[Box]] = field(default_factory=dict)  # By row.


@dataclass(frozen=True)
class Evaluation:
    data: CaseSet
    rows: list[str]  # The input, then the models.
    metrics: list[str]
    cases: list[CaseScores]

    @property
    def detects(self) -> bool:
        return "map50" in self.metrics

    @property
    def scenes(self) -> int:
        return len({case.scene for case in self.cases})

    def cases_among(self, known: Sequence[str]) -> list[str]:
        """The names of the cases whose scene has a picture with one of these digests."""
        pictures = [(case.scene, digest) for case in self.cases for digest in case.digests]
        found = found_among([digest for _, digest in pictures], known)
        scenes = {scene for (scene, _), hit in zip(pictures, found, strict=True) if hit}
        return [case.name for case in self.cases if case.scene in scenes]

    def mean(self, row: str, metric: str) -> Estimate:
        return estimate(self._replicates[row, metric], self.scenes)

    def change(self, row: str, metric: str, baseline: str = INPUT) -> Estimate:
        """`row` minus `baseline`, with a paired interval."""
        changes = self._replicates[row, metric] - self._replicates[baseline, metric]
        return estimate(changes, self.scenes)

    def mean_of(self, indices: np.ndarray, row: str, metric: str) -> float:
        """The score over some of the cases. mAP50 is NaN if they show no object."""
        if metric == "map50":
            return float(_mean_over_classes(self._matches[row].average_precision(indices)))
        return float(self.per_case(row, metric)[indices].mean())

    def per_case(self, row: str, metric: str) -> np.ndarray:
        """Each case's score. For mAP50, which no single photo has, the objects found in it."""
        if metric == "map50":
            return np.array([self._matches[row].found(index) for index in range(len(self.cases))])
        return np.array([case.scores[row][metric] for case in self.cases])

    def class_precision(self, row: str) -> list[float]:
        return self._class_replicates[row][0].tolist()

    def worst_first(self) -> list[int]:
        """Case indices by the first model's main score or, without truth, by the harm it did."""
        model, metric = self.rows[1], self.metrics[0]
        quality = self.per_case(model, metric)
        if METRICS[metric].needs != "truth":
            quality = quality - self.per_case(INPUT, metric)
        return np.argsort(METRICS[metric].sign * quality, kind="stable").tolist()

    @cached_property
    def _replicates(self) -> dict[tuple[str, str], np.ndarray]:
        return {(row, m): self._replicate(row, m) for row in self.rows for m in self.metrics}

    def _replicate(self, row: str, metric: str) -> np.ndarray:
        if metric == "map50":
            return _mean_over_classes(self._class_replicates[row])
        values = self.per_case(row, metric)
        return replicate(lambda drawn: values[drawn].mean(), [case.scene for case in self.cases])

    @cached_property
    def _class_replicates(self) -> dict[str, np.ndarray]:
        scenes = [case.scene for case in self.cases]
        return {row: replicate(self._matches[row].average_precision, scenes) for row in self.rows}

    @cached_property
    def _matches(self) -> dict[str, "Matches"]:
        from clearway.evaluation.detection.precision import Matches  # Needs the optional extra.

        task = self.data.detection
        assert task is not None
        labelled = [task.labels[case.name] for case in self.cases]
        return {
            row: Matches(labelled, [case.detections[row] for case in self.cases], task.classes)
            for row in self.rows
        }


def _mean_over_classes(precision: np.ndarray) -> np.ndarray:
    return np.ma.filled(np.ma.masked_invalid(precision).mean(-1), np.nan)
