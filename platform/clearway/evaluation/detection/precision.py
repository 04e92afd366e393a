"""Average precision at an overlap of 0.5, as pycocotools computes it."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import chain

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from clearway.evaluation.detection.boxes import CONFIDENT, Box

PhotoBoxes = Sequence[Sequence[Box]]


class Matches:
    """Detections matched to labels once, so that any resample of the photos is cheap to score."""

    def __init__(self, labelled: PhotoBoxes, detected: PhotoBoxes, classes: Sequence[str]) -> None:
        self.labelled, self.detected = (list(chain(*each)) for each in (labelled, detected))
        with redirect_stdout(io.StringIO()):  # pycocotools narrates on stdout.
            self.coco = COCOeval(_as_coco(labelled, classes), _as_coco(detected, classes), "bbox")
            settings = self.coco.params
            settings.iouThrs, settings.maxDets = np.array([0.5]), [100]
            settings.areaRng, settings.areaRngLbl = [[0, np.inf]], ["all"]
            self.coco.evaluate()
        self.table = np.array(self.coco.evalImgs, dtype=object).reshape(len(classes), len(labelled))

    def average_precision(self, photos: np.ndarray) -> np.ndarray:
        """AP50 from 0 to 100 by class, NaN for a class absent from `photos`, which may repeat."""
        # `accumulate` reads its entries class by class, with this many photos to each.
        self.coco.params.imgIds = self.coco._paramsEval.imgIds = list(range(len(photos)))
        self.coco.evalImgs = list(self.table[:, photos].flat)
        with redirect_stdout(io.StringIO()):
            self.coco.accumulate()
        precision = self.coco.eval["precision"][0, :, :, 0, 0].mean(0)
        return np.where(precision < 0, np.nan, 100 * precision)

    def confidences(self, photo: int) -> list[tuple[Box, float]]:
        """Each labelled object that counts, with its detection's confidence, or 0 without one."""
        return [
            (self.labelled[label - 1], self.detected[int(match) - 1].confidence if match else 0.0)
            for entry in filter(None, self.table[:, photo])
            for label, match in zip(entry["gtIds"], entry["gtMatches"][0], strict=True)
            if not self.labelled[label - 1].ignored
        ]

    def unlabelled(self, photo: int) -> list[Box]:
        """The confident detections that match no label."""
        return [
            self.detected[detection - 1]
            for entry in filter(None, self.table[:, photo])
            for detection, match in zip(entry["dtIds"], entry["dtMatches"][0], strict=True)
            if not match and self.detected[detection - 1].confidence >= CONFIDENT
        ]


def _as_coco(photos: PhotoBoxes, classes: Sequence[str]) -> COCO:
    placed = [(photo, box) for photo, boxes in enumerate(photos) for box in boxes]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": photo} for photo in range(len(photos))],
        "categories": [{"id": number} for number in range(len(classes))],
        "annotations": [
            {
                "id": number,  # From 1: an id of 0 reads as "unmatched".
                "image_id": photo,
                "category_id": classes.index(box.label),
                "bbox": [box.left, box.top, box.width, box.height],
                "area": box.width * box.height,
                "score": box.confidence,
                "iscrowd": int(box.ignored),
            }
            for number, (photo, box) in enumerate(placed, 1)
        ],
    }
    coco.createIndex()
    return coco
