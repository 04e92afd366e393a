"""The pictures of the worst cases. Scoring keeps none, so these few are restored again."""

from dataclasses import dataclass

from clearway.evaluation.cases import Case
from clearway.evaluation.chain import Models
from clearway.evaluation.detection.boxes import CONFIDENT, Box
from clearway.evaluation.metrics import METRICS
from clearway.evaluation.pages import preview
from clearway.evaluation.results import INPUT, Evaluation
from clearway.runtime.progress import progress_bar


@dataclass(frozen=True)
class View:
    row: str
    picture: str
    scores: str
    detections: list[Box]


@dataclass(frozen=True)
class Exhibit:
    name: str
    width: int
    height: int
    views: list[View]  # The input first.
    truth: str | None
    labels: list[Box]


def worst_exhibits(evaluation: Evaluation, models: Models, count: int) -> list[Exhibit]:
    worst = {evaluation.cases[index].name: index for index in evaluation.worst_first()[:count]}
    exhibits = {}
    with progress_bar("Drawing the report", len(worst)) as report:
        for case in evaluation.data.cases():
            if case.name in worst:
                exhibits[case.name] = _exhibit(evaluation, models, case, worst[case.name])
                report(len(exhibits))
    return [exhibits[name] for name in worst]


def _exhibit(evaluation: Evaluation, models: Models, case: Case, index: int) -> Exhibit:
    picture, truth = case.read()
    task = evaluation.data.detection
    labels = [box for box in task.labels[case.name] if not box.ignored] if task else []
    detections = evaluation.cases[index].detections

    def caption(row: str, metric: str) -> str:
        value = evaluation.per_case(row, metric)[index]
        if metric == "map50":
            return f"Found {value} of {len(labels)}"
        return f"{METRICS[metric].label} {METRICS[metric].show(value)}"

    views = [
        View(
            row,
            preview(picture if row == INPUT else models[row](picture)),
            " · ".join(caption(row, metric) for metric in evaluation.metrics),
            [box for box in detections.get(row, []) if box.confidence >= CONFIDENT],
        )
        for row in evaluation.rows
    ]
    height, width = picture.shape[:2]
    return Exhibit(
        case.name, width, height, views, None if truth is None else preview(truth), labels
    )
