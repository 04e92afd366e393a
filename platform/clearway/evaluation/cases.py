"""What models are scored on. A kind of data is a function that returns a `CaseSet`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch

from clearway.datasets.manifest import read_manifest
from clearway.datasets.pairs import Pair, find_pairs, read_pair
from clearway.datasets.shards import Sample, read_samples
from clearway.evaluation.detection.task import DetectionOptions, DetectionTask
from clearway.evaluation.gates import MIN_SCENES
from clearway.evaluation.metrics import BOXES, NOTHING, TRUTH, Evidence
from clearway.media.photos import photos_among, read_rgb
from clearway.runtime import storage


@dataclass(frozen=True)
class Pictures:
    """8-bit RGB. A kind of data whose metric needs more, such as a mask, subclasses this."""

    input: np.ndarray
    truth: np.ndarray | None = None
    source: np.ndarray | None = None  # The photo that it was simulated from, where that is stored.


@dataclass(frozen=True)
class Case:
    name: str
    scene: str  # Cases of one scene are not independent, so intervals count them as one.
    read: Callable[[], Pictures]
    conditions: Mapping[str, float] = field(default_factory=dict)  # Haze and darkness, if known.


@dataclass(frozen=True)
class CaseSet:
    kind: str
    uri: str
    evidence: Evidence
    count: int
    cases: Callable[[], Iterator[Case]]
    detection: DetectionTask | None = None
    least_scenes: int = MIN_SCENES

    @property
    def name(self) -> str:
        return storage.redact(storage.absolute(self.uri))


@dataclass(frozen=True)
class Source:
    """Data as a user names it. Its `kind` is the option's name."""

    kind: str
    uri: str
    boxes: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    crop_truth: bool
    detection: DetectionOptions


def open_cases(source: Source, options: ReadOptions, device: torch.device) -> CaseSet:
    if source.kind == "pairs":
        return pair_cases(source.uri, options.crop_truth)
    if source.kind == "dataset":
        return dataset_cases(source.uri)
    if source.boxes:
        return labelled_cases(source.uri, source.boxes, options.detection, device)
    return photo_cases(source.uri)


def pair_cases(uri: str, crop_truth: bool = False) -> CaseSet:
    def read(pair: Pair) -> Pictures:
        return Pictures(*read_pair(pair, crop_truth))

    cases = [Case(pair.name, pair.scene, partial(read, pair)) for pair in find_pairs(uri)]
    return CaseSet("pairs", uri, TRUTH, len(cases), cases.__iter__)


def dataset_cases(uri: str, splits: Sequence[str] = ("validation",)) -> CaseSet:
    """The samples of a simulated dataset; by default only those held out from training."""

    def cases() -> Iterator[Case]:
        for split in splits:
            yield from map(_sample_case, read_samples(uri, split, ("low_hazy", "clear", "photo")))

    return CaseSet("dataset", uri, TRUTH, sum(map(read_manifest(uri).samples, splits)), cases)


def _sample_case(sample: Sample) -> Case:
    drawn = sample.parameters  # The examples of `adapt` have none.
    conditions = drawn and {
        "haze": 1 - drawn["mean_transmission"],
        "darkness": 1 - drawn["exposure"],
    }
    images = sample.images
    pictures = Pictures(images["low_hazy"], images["clear"], images.get("photo"))
    return Case(f"{sample.source}#{sample.draw}", sample.source, lambda: pictures, conditions)


def photo_cases(uri: str) -> CaseSet:
    def read(name: str) -> Pictures:
        return Pictures(read_rgb(storage.join(uri, name)))

    names = photos_among(uri, storage.list_files(uri))
    cases = [Case(name, name, partial(read, name)) for name in names]
    return CaseSet("images", uri, NOTHING, len(cases), cases.__iter__)


def labelled_cases(
    photos_uri: str, boxes_uri: str, options: DetectionOptions, device: torch.device
) -> CaseSet:
    photos = photo_cases(photos_uri)
    # Every photo is opened first, so that no fault in the labels waits behind slow detection.
    sizes = {case.name: case.read().input.shape[1::-1] for case in photos.cases()}
    task = DetectionTask(sizes, boxes_uri, options, device)
    return replace(photos, evidence=BOXES, detection=task)


def clear_cases(source: CaseSet) -> CaseSet:
    """Clear photos as their own truth: one from each scene of `source`, or its plain photos."""

    def read(case: Case) -> Pictures:
        pictures = case.read()
        clear = pictures.input if pictures.truth is None else pictures.truth
        return Pictures(clear, clear)

    def cases() -> Iterator[Case]:
        seen = set()
        for case in source.cases():
            if case.scene not in seen:
                seen.add(case.scene)
                yield Case(case.scene, case.scene, partial(read, case))

    return CaseSet("clear photos", source.uri, TRUTH, sum(1 for _ in cases()), cases)
