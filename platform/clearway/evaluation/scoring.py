"""Runs models over cases, one picture at a time, and keeps only the numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from skimage.util import img_as_float32, img_as_ubyte

from clearway.datasets.likeness import joined, picture_digest
from clearway.evaluation.cases import Case, CaseSet
from clearway.evaluation.metrics import BOXES, METRICS, VIEW, dark_channel
from clearway.evaluation.results import INPUT, CaseScores, Evaluation
from clearway.runtime import storage
from clearway.runtime.progress import progress_bar
from clearway_models.errors import ClearwayError

Restore = Callable[[np.ndarray], np.ndarray]
Models = Mapping[str, Restore]


def chain(steps: Sequence[Restore]) -> Restore:
    """Models run one after the other, scored as one."""

    def restore(picture: np.ndarray) -> np.ndarray:
        # Rounding a dark picture to 8 bits between the steps would handicap the chain.
        unit = img_as_float32(picture)
        for step in steps:
            unit = step(unit)
        return img_as_ubyte(unit)

    return restore


def score(
    models: Models, data: CaseSet, metrics: Sequence[str], device: torch.device
) -> Evaluation:
    """Score the untouched input and each model, by metrics that `choose_metrics` has checked."""
    if INPUT in models:
        raise ClearwayError(f"'{INPUT}' names the untouched input; write the model as ./{INPUT}")
    scored = []
    with progress_bar("Scoring", data.count) as report:
        for case in data.cases():
            scored.append(_score_case(case, models, data, metrics, device))
            report(len(scored))
    if not scored:
        raise ClearwayError(f"{storage.redact(data.uri)}: has no validation samples to score")
    # Copies of one truth are one scene whatever their names, or they would narrow the intervals.
    # Recordings are all of one view, and it is their weather that varies.
    if data.evidence != VIEW:
        scenes = joined([case.scene for case in scored], [case.digests[0] for case in scored])
        scored = [replace(case, scene=scene) for case, scene in zip(scored, scenes, strict=True)]
    return Evaluation(data, [INPUT, *models], list(metrics), scored)


def _score_case(
    case: Case, models: Models, data: CaseSet, metrics: Sequence[str], device: torch.device
) -> CaseScores:
    pictures = case.read()
    shown = pictures.truth, pictures.input, pictures.source
    digests = [picture_digest(each) for each in shown if each is not None]
    conditions = case.conditions or apparent_conditions(pictures.input)
    result = CaseScores(case.name, case.scene, conditions, digests)
    per_photo = [name for name in metrics if METRICS[name].needs != BOXES]
    for row in (INPUT, *models):
        output = pictures.input if row == INPUT else models[row](pictures.input)
        if data.detection and len(per_photo) < len(metrics):
            result.detections[row] = data.detection.detect(output)
        try:
            result.scores[row] = {
                m: METRICS[m].measure(output, pictures, device) for m in per_photo
            }
        except ClearwayError as error:
            raise ClearwayError(f"{case.name}: {error}") from error
    return result


def apparent_conditions(picture: np.ndarray) -> dict[str, float]:
    """Haze and darkness from 0 to 1, estimated. The brightest pixels stand in for the airlight."""
    luma = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    airlight = max(float(np.percentile(luma, 99.9)), 1) / 255
    return {
        "haze": min(dark_channel(picture) / airlight, 1),
        "darkness": 1 - luma.mean().item() / 255,
    }
