"""Average precision at an overlap of 0.5, as pycocotools computes it."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from clearway.evaluation.detection.boxes import CONFIDENT, Box

PhotoBoxes = Sequence[Sequence[Box]]


class Matches:
    """Detections matched to labels once, so that any resample of the photos is cheap to score."""

    def __init__(self, labelled: PhotoBoxes, detected: PhotoBoxes, classes: Sequence[str]) -> None:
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

    def found(self, photo: int) -> int:
        """How many of a photo's labelled objects were detected with confidence."""
        return sum(
            int(match > 0 and not ignored and confidence >= CONFIDENT)
            for entry in filter(None, self.table[:, photo])
            for match, ignored, confidence in zip(
                entry["dtMatches"][0], entry["dtIgnore"][0], entry["dtScores"], strict=True
            )
        )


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
