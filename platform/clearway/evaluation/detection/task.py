"""Labelled photos and a detector, agreed on the classes to score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from clearway.evaluation.cases import CaseSet, photo_cases
from clearway.evaluation.detection.boxes import Box
from clearway.evaluation.detection.classes import Vocabulary
from clearway.evaluation.detection.detector import Detector
from clearway.evaluation.detection.labels import read_labels


@dataclass(frozen=True)
class DetectionOptions:
    detector: str
    short_side: int | None = None
    classes: Sequence[str] = ()
    renames: Mapping[str, str] = field(default_factory=dict)


class DetectionTask:
    def __init__(
        self, photos: CaseSet, boxes_uri: str, options: DetectionOptions, device: torch.device
    ) -> None:
        # Every photo is opened first, so that no fault in the labels waits behind slow detection.
        sizes = {case.name: case.read()[0].shape[1::-1] for case in photos.cases()}
        labels = read_labels(boxes_uri, sizes)
        self.options = options
        self._detector = Detector(options.detector, device, options.short_side)
        self._vocabulary = Vocabulary(options.renames)
        self.classes = self._vocabulary.scored_classes(
            (box for boxes in labels.values() for box in boxes),
            self._detector.labels.values(),
            options.classes,
        )
        self.labels = {
            name: self._vocabulary.translate(boxes, self.classes) for name, boxes in labels.items()
        }

    def detect(self, picture: np.ndarray) -> list[Box]:
        return self._vocabulary.translate(self._detector(picture), self.classes)


def labelled_cases(
    photos_uri: str, boxes_uri: str, options: DetectionOptions, device: torch.device
) -> CaseSet:
    photos = photo_cases(photos_uri)
    return replace(photos, detection=DetectionTask(photos, boxes_uri, options, device))
