"""Labelled photos and a detector, agreed on the classes to score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec

import numpy as np
import torch

from clearway.evaluation.detection.boxes import Box, Vocabulary
from clearway.evaluation.detection.labels import read_labels
from clearway.media.hub import load_vision_model
from clearway_models.errors import ClearwayError

LEAST_CONFIDENCE = 0.01  # Average precision needs the doubtful detections too.


class Detector:
    def __init__(self, name: str, device: torch.device, short_side: int | None = None) -> None:
        if not (find_spec("transformers") and find_spec("pycocotools")):
            raise ClearwayError("--boxes needs the detection extra: pip install '.[detection]'")
        self.processor, self.model = load_vision_model(
            name, "AutoModelForObjectDetection", "detector"
        )
        self.model.to(device)
        self.labels: dict[int, str] = self.model.config.id2label
        # DETR's own proportion of the long side to the short: 1333 to 800.
        self.resizing = (
            {"size": {"shortest_edge": short_side, "longest_edge": short_side * 5 // 3}}
            if short_side
            else {}
        )

    @torch.inference_mode()
    def __call__(self, picture: np.ndarray) -> list[Box]:
        inputs = self.processor(
            images=picture, input_data_format="channels_last", return_tensors="pt", **self.resizing
        )
        (found,) = self.processor.post_process_object_detection(
            self.model(**inputs.to(self.model.device)),
            threshold=LEAST_CONFIDENCE,
            target_sizes=[picture.shape[:2]],
        )
        return [
            Box(self.labels[label], left, top, right, bottom, confidence)
            for label, (left, top, right, bottom), confidence in zip(
                *(found[key].tolist() for key in ("labels", "boxes", "scores")), strict=True
            )
        ]


@dataclass(frozen=True)
class DetectionOptions:
    detector: str
    short_side: int | None = None
    classes: Sequence[str] = ()
    renames: Mapping[str, str] = field(default_factory=dict)


class DetectionTask:
    def __init__(
        self,
        sizes: Mapping[str, tuple[float, float]],
        boxes_uri: str,
        options: DetectionOptions,
        device: torch.device,
    ) -> None:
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
