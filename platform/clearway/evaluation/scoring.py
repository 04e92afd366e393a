"""Runs models over cases, one picture at a time, and keeps only the numbers."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from clearway import storage
from clearway.evaluation.cases import Case, CaseSet
from clearway.evaluation.chain import Models
from clearway.evaluation.picture_statistics import STATISTICS, apparent_conditions
from clearway.evaluation.results import INPUT, CaseScores, Evaluation
from clearway.progress import progress_bar
from clearway_models.errors import ClearwayError
from clearway_models.metrics import psnr, ssim

SSIM_WINDOW, STRIP_ROWS = 11, 256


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
    return Evaluation(data, [INPUT, *models], list(metrics), scored)


def _score_case(
    case: Case, models: Models, data: CaseSet, metrics: Sequence[str], device: torch.device
) -> CaseScores:
    picture, truth = case.read()
    result = CaseScores(case.name, case.scene, case.conditions or apparent_conditions(picture))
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
                    scores[metric] = compare(_tensor(output), _tensor(truth)).item()
                except ClearwayError as error:
                    raise ClearwayError(f"{case.name}: {error}") from error
    return result


@cache
def _comparison(metric: str, device: torch.device) -> Callable[[Tensor, Tensor], Tensor]:
    if metric == "lpips":
        from clearway.evaluation.perceptual import Lpips  # Slow to import, and often not needed.

        return Lpips(device)
    return {"psnr": psnr, "ssim": _ssim_in_strips}[metric]


def _ssim_in_strips(image: Tensor, truth: Tensor) -> Tensor:
    """The same score as for the whole picture, which at 24 megapixels would take 5 GB."""
    overlap = min(SSIM_WINDOW, (image.shape[3] - 1) | 1) - 1
    centres = max(image.shape[2] - overlap, 1)  # The rows on which a whole window fits.
    total = torch.zeros(1)
    for top in range(0, centres, STRIP_ROWS):
        rows = slice(top, top + STRIP_ROWS + overlap)
        total += ssim(image[:, :, rows], truth[:, :, rows]) * min(STRIP_ROWS, centres - top)
    return total / centres


def _tensor(picture: np.ndarray) -> Tensor:
    # On the CPU: a GPU's TF32 convolutions are too coarse for the variances in SSIM.
    return torch.tensor(picture).permute(2, 0, 1)[None] / 255
