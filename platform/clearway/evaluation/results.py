"""Every photo's scores, and the means, gains and intervals that follow from them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr, stdtrit

from clearway.datasets.likeness import found_among
from clearway.evaluation.detection.boxes import Box, Sighting
from clearway.evaluation.metrics import BOXES, METRICS, NOTHING, Estimate

if TYPE_CHECKING:  # Scores and gates need neither torch nor the detection extra.
    from clearway.evaluation.cases import CaseSet
    from clearway.evaluation.detection.precision import Matches

INPUT = "input"
RESAMPLES = 1000


def replicate(statistic: Callable[[np.ndarray], float], scenes: Sequence[str]) -> np.ndarray:
    """`statistic(indices)` of all the photos, then of each resample.

    Whole scenes are resampled, since photos of one scene are not independent.
    The same scenes always give the same resamples, so the difference of two results is paired.
    """
    return np.array([statistic(indices) for indices in _resamples(tuple(scenes))])


@lru_cache(maxsize=1)
def _resamples(scenes: tuple[str, ...]) -> list[np.ndarray]:
    members = defaultdict(list)
    for index, scene in enumerate(scenes):
        members[scene].append(index)
    groups = [np.array(indices, np.int32) for indices in members.values()]
    random, count = np.random.default_rng(0), len(groups)
    draws = (random.integers(count, size=count) for _ in range(RESAMPLES if count > 1 else 0))
    return [
        np.arange(len(scenes)),
        *(np.concatenate([groups[g] for g in drawn]) for drawn in draws),
    ]


def estimate(replicates: np.ndarray, scenes: int) -> Estimate:
    """A value and its 95% percentile interval. Resamples on which it is undefined do not count."""
    value = float(replicates[0])
    if len(replicates) == 1:
        return Estimate(value=value, low=None, high=None)
    # The plain 2.5% is too narrow for few scenes, as the normal's is beside Student's t.
    tail = ndtr(np.sqrt(scenes / (scenes - 1)) * stdtrit(scenes - 1, 0.025))
    low, high = np.nanquantile(replicates[1:], [tail, 1 - tail])
    return Estimate(value=value, low=float(low), high=float(high))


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
    data: "CaseSet"
    rows: list[str]  # The input, then the models.
    metrics: list[str]
    cases: list[CaseScores]

    @property
    def detects(self) -> bool:
        return any(METRICS[name].needs == BOXES for name in self.metrics)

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
        return self._statistic(row, metric)(indices)

    def per_case(self, row: str, metric: str) -> np.ndarray:
        """Each case's score. For mAP50, which no single photo has, the objects found in it."""
        if METRICS[metric].needs == BOXES:
            return self.count(row, "found", "gained")
        return np.array([case.scores[row][metric] for case in self.cases])

    def count(self, row: str, *fates: str) -> np.ndarray:
        """The objects in each case that met one of these fates."""
        return np.array([sum(each.fate in fates for each in case) for case in self.sightings[row]])

    def class_precision(self, row: str) -> list[float]:
        return self.matches[row].average_precision(np.arange(len(self.cases))).tolist()

    def worst_first(self) -> list[int]:
        """Case indices by the first model's main score or, without truth, by the harm it did."""
        model, metric = self.rows[1], self.metrics[0]
        quality = self.per_case(model, metric)
        if METRICS[metric].needs == BOXES:
            return np.argsort(-self.count(model, "lost"), kind="stable").tolist()
        if METRICS[metric].needs == NOTHING:
            quality = quality - self.per_case(INPUT, metric)
        return np.argsort(METRICS[metric].sign * quality, kind="stable").tolist()

    @cached_property
    def _replicates(self) -> dict[tuple[str, str], np.ndarray]:
        scenes = [case.scene for case in self.cases]
        return {
            key: replicate(self._statistic(*key), scenes)
            for key in product(self.rows, self.metrics)
        }

    def _statistic(self, row: str, metric: str) -> Callable[[np.ndarray], float]:
        if METRICS[metric].needs == BOXES:
            return partial(METRICS[metric].measure, self.matches[row])
        values = self.per_case(row, metric)
        return lambda indices: float(values[indices].mean())

    @cached_property
    def sightings(self) -> dict[str, list[list[Sighting]]]:
        """By row and case, what became of each labelled object."""

        def in_case(row: str, index: int) -> list[Sighting]:
            both = (self.matches[each].confidences(index) for each in (INPUT, row))
            return [Sighting(box, was, now) for (box, was), (_, now) in zip(*both, strict=True)]

        return {row: [in_case(row, n) for n in range(len(self.cases))] for row in self.rows}

    @cached_property
    def matches(self) -> dict[str, "Matches"]:
        from clearway.evaluation.detection.precision import Matches  # Needs the optional extra.

        task = self.data.detection
        assert task is not None
        labelled = [task.labels[case.name] for case in self.cases]
        return {
            row: Matches(labelled, [case.detections[row] for case in self.cases], task.classes)
            for row in self.rows
        }
