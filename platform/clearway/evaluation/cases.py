"""What models are scored on: pairs, a simulated dataset, or photos. Pictures are read lazily."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from clearway.datasets.manifest import read_manifest
from clearway.datasets.pairs import find_pairs, read_pair
from clearway.datasets.shards import Sample, read_samples
from clearway.evaluation.metrics import Evidence
from clearway.media.photos import photos_among, read_rgb
from clearway.runtime import storage

if TYPE_CHECKING:
    from clearway.evaluation.detection.task import DetectionTask

Pictures = tuple[np.ndarray, np.ndarray | None]


@dataclass(frozen=True)
class Case:
    name: str
    scene: str
    read: Callable[[], Pictures]  # The input and its ground truth, as 8-bit RGB.
    conditions: Mapping[str, float] = field(default_factory=dict)  # Haze and darkness, if known.
    source: np.ndarray | None = None  # The photo that it was simulated from, where that is stored.


@dataclass(frozen=True)
class CaseSet:
    kind: str
    uri: str
    has_truth: bool
    count: int
    cases: Callable[[], Iterator[Case]]
    detection: "DetectionTask | None" = None

    @property
    def evidence(self) -> Evidence:
        return "truth" if self.has_truth else "boxes" if self.detection else "nothing"

    @property
    def name(self) -> str:
        return storage.redact(storage.absolute(self.uri))


def pair_cases(uri: str, crop_truth: bool = False) -> CaseSet:
    pairs = find_pairs(uri)
    cases = [Case(pair.name, pair.scene, partial(read_pair, pair, crop_truth)) for pair in pairs]
    return CaseSet("pairs", uri, True, len(cases), cases.__iter__)


def dataset_cases(uri: str, splits: Sequence[str] = ("validation",)) -> CaseSet:
    """The samples of a simulated dataset; by default only those held out from training."""

    def cases() -> Iterator[Case]:
        for split in splits:
            yield from map(_sample_case, read_samples(uri, split, ("low_hazy", "clear", "photo")))

    return CaseSet("dataset", uri, True, sum(map(read_manifest(uri).samples, splits)), cases)


def photo_cases(uri: str) -> CaseSet:
    names = photos_among(uri, storage.list_files(uri))
    cases = [Case(name, name, partial(_alone, storage.join(uri, name))) for name in names]
    return CaseSet("images", uri, False, len(cases), cases.__iter__)


def clear_cases(source: CaseSet) -> CaseSet:
    """Clear photos as their own truth: one from each scene of `source`, or its plain photos."""

    def cases() -> Iterator[Case]:
        seen = set()
        for case in source.cases():
            if case.scene not in seen:
                seen.add(case.scene)
                yield Case(case.scene, case.scene, partial(_clear_twice, case))

    return CaseSet("clear photos", source.uri, True, sum(1 for _ in cases()), cases)


def _sample_case(sample: Sample) -> Case:
    conditions = {
        "haze": 1 - sample.parameters["mean_transmission"],
        "darkness": 1 - sample.parameters["exposure"],
    }
    pictures = sample.images["low_hazy"], sample.images["clear"]
    name = f"{sample.source}#{sample.draw}"
    return Case(name, sample.source, lambda: pictures, conditions, sample.images.get("photo"))


def _alone(uri: str) -> Pictures:
    return read_rgb(uri), None


def _clear_twice(case: Case) -> Pictures:
    picture, truth = case.read()
    clear = picture if truth is None else truth
    return clear, clear
