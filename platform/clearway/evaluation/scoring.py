"""Runs models over cases, one picture at a time, and keeps only the numbers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor

from clearway.datasets.likeness import joined, picture_digest
from clearway.datasets.samples import as_batch
from clearway.evaluation.cases import Case, CaseSet
from clearway.evaluation.chain import Models
from clearway.evaluation.picture_statistics import STATISTICS, apparent_conditions
from clearway.evaluation.results import INPUT, CaseScores, Evaluation
from clearway.runtime import storage
from clearway.runtime.progress import progress_bar
from clearway_models.errors import ClearwayError
from clearway_models.metrics import psnr, ssim


def evaluate(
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
    scenes = joined([case.scene for case in scored], [case.digests[0] for case in scored])
    scored = [replace(case, scene=scene) for case, scene in zip(scored, scenes, strict=True)]
    return Evaluation(data, [INPUT, *models], list(metrics), scored)


def _score_case(
    case: Case, models: Models, data: CaseSet, metrics: Sequence[str], device: torch.device
) -> CaseScores:
    picture, truth = case.read()
    digests = [picture_digest(each) for each in (truth, picture, case.source) if each is not None]
    conditions = case.conditions or apparent_conditions(picture)
    result = CaseScores(case.name, case.scene, conditions, digests)
    for row in (INPUT, *models):
        output = picture if row == INPUT else models[row](picture)
        scores = result.scores[row] = {}
        for metric in metrics:
            if metric in STATISTICS:
                scores[metric] = STATISTICS[metric](output)
            elif metric == "map50" and data.detection:
                result.detections[row] = data.detection.detect(output)
            elif truth is not None:
                compare = _comparison(metric, device)
                try:
                    scores[metric] = compare(as_batch(output), as_batch(truth)).item()
                except ClearwayError as error:
                    raise ClearwayError(f"{case.name}: {error}") from error
    return result


@cache
def _comparison(metric: str, device: torch.device) -> Callable[[Tensor, Tensor], Tensor]:
    if metric == "lpips":
        from clearway.evaluation.perceptual import Lpips  # Slow to import, and often not needed.

        return Lpips(device)
    return {"psnr": psnr, "ssim": ssim}[metric]
