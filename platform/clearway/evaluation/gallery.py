"""The report's pictures. Scoring keeps none, so the few that are shown are restored again."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, zip_longest

import numpy as np

from clearway.evaluation.applications import Applications
from clearway.evaluation.detection.boxes import Box, Sighting
from clearway.evaluation.metrics import BOXES, METRICS, NOTHING
from clearway.evaluation.pages import Mark, Picture, Viewer
from clearway.evaluation.panel import draw_panel
from clearway.evaluation.results import INPUT, Evaluation
from clearway.evaluation.scoring import Models
from clearway.runtime.progress import progress_bar

CLOSE_UPS_PER_PICTURE = 4  # In each class, so that many lost cars never crowd out a lost person.
CLOSE_UP_SIDE, LEAST_CLOSE_UP = 256, 48
TRUTH_NAME = "ground truth"

Choice = tuple[int, str, str]  # A case, the model that it is shown for, and why.


@dataclass
class Loss:
    """An object that the detector found in the input, and not after `model`."""

    case: int
    photo: str
    model: str
    sighting: Sighting
    close_ups: list[Picture] = field(default_factory=list)
    anchor: str = ""  # Of the whole photo's viewer, if it has one.


def draw_gallery(
    scores: Evaluation, models: Models, count: int, applications: Applications | None = None
) -> tuple[list[Viewer], list[Viewer], dict[str, list[Loss]]]:
    """`count` of the worst cases, their panels if any, and every lost object by class."""
    worst, losses = worst_cases(scores, count), _losses(scores)
    cropped = defaultdict(list)
    for loss in chain(*(each[: CLOSE_UPS_PER_PICTURE * count] for each in losses.values())):
        cropped[loss.case].append(loss)
    viewers, panels, wanted = {}, {}, worst.keys() | cropped.keys()
    with progress_bar("Drawing the report", len(wanted)) as report:
        cases = (each for each in enumerate(scores.data.cases()) if each[0] in wanted)
        for done, (index, case) in enumerate(cases, 1):
            pictures = case.read()
            outputs = {row: restore(pictures.input) for row, restore in models.items()}
            outputs = {INPUT: pictures.input, **outputs}
            if index in worst:
                viewers[index] = _viewer(scores, index, outputs, pictures.truth, *worst[index])
            if index in worst and applications:
                truth = {} if pictures.truth is None else {TRUTH_NAME: pictures.truth}
                panels[index] = draw_panel(case.name, outputs | truth, applications)
            for loss in cropped[index]:
                loss.close_ups = _close_ups(loss, outputs)
                loss.anchor = viewers[index].anchor if index in viewers else ""
            report(done)
    return [viewers[index] for index in worst], [panels[n] for n in worst if n in panels], losses


def worst_cases(scores: Evaluation, count: int) -> dict[int, tuple[str, str]]:
    """By case, the model that it is shown for and why. Models, and ways to be bad, take turns."""
    by_model = [list(_ways_to_be_bad(scores, model)) for model in scores.rows[1:]]
    turns = zip_longest(*chain(*zip(*by_model, strict=True)))
    rest = ((index, scores.rows[1], "") for index in scores.worst_first())
    chosen: dict[int, tuple[str, str]] = {}
    for index, model, why in chain(filter(None, chain(*turns)), rest):
        if len(chosen) < count:
            chosen.setdefault(index, (model, why))
    return chosen


def _ways_to_be_bad(scores: Evaluation, model: str) -> Iterator[list[Choice]]:
    def most(harm: np.ndarray, why: str) -> list[Choice]:
        order = np.argsort(-harm, kind="stable").tolist()
        return [(index, model, why) for index in order if harm[index] > 0]

    def merit(row: str, name: str) -> np.ndarray:
        return METRICS[name].sign * scores.per_case(row, name)

    main, metric = scores.metrics[0], METRICS[scores.metrics[0]]
    if metric.needs == BOXES:
        yield most(scores.count(model, "lost"), f"{model} loses objects here.")
    elif metric.needs == NOTHING:
        for name in scores.metrics:
            why = f"{model} worsens {METRICS[name].label} here."
            yield most(merit(INPUT, name) - merit(model, name), why)
    else:
        ours, why = merit(model, main), f"Among the worst for {model} by {metric.label}."
        yield most(np.median(ours) - ours, why)
        best = np.max([merit(row, main) for row in scores.rows], axis=0)
        yield most(best - ours, f"{model} falls behind another version here.")


def _viewer(
    scores: Evaluation,
    index: int,
    outputs: Mapping[str, np.ndarray],
    truth: np.ndarray | None,
    model: str,
    why: str,
) -> Viewer:
    def caption(row: str, name: str) -> str:
        value = scores.per_case(row, name)[index]
        if METRICS[name].needs != BOXES:
            return f"{METRICS[name].label} {METRICS[name].show(value)}"
        changes = [f"{fate} {scores.count(row, fate)[index]}" for fate in ("lost", "gained")]
        found = f"Found {value} of {len(scores.sightings[row][index])}"
        return found if row == INPUT else ", ".join([found, *changes])

    versions = [
        Picture.of(
            row,
            output,
            "\n".join(caption(row, name) for name in scores.metrics),
            _marks(scores, row, index) if scores.detects else (),
        )
        for row, output in outputs.items()
    ]
    versions += [] if truth is None else [Picture.of(TRUTH_NAME, truth)]
    right = scores.rows.index(model)
    return Viewer(scores.cases[index].name, versions, why, right=right, anchor=f"case-{index}")


def _marks(scores: Evaluation, row: str, index: int) -> list[Mark]:
    """Changes come last, and so lie on top."""
    marks = [Mark(box, "unlabelled") for box in scores.matches[row].unlabelled(index)]
    for each in scores.sightings[row][index]:
        changed = each.fate in ("lost", "gained")
        marks.append(Mark(each.box, each.fate, f"{each.fate} {each.box.label}" if changed else ""))
    return sorted(marks, key=lambda mark: (bool(mark.text), mark.kind == "lost"))


def _losses(scores: Evaluation) -> dict[str, list[Loss]]:
    """The class with fewest comes first, and in each the steepest fall of confidence."""
    losses = [
        Loss(index, scores.cases[index].name, model, each)
        for model in (scores.rows[1:] if scores.detects else ())
        for index, photo in enumerate(scores.sightings[model])
        for each in photo
        if each.fate == "lost"
    ]
    by_class = defaultdict(list)
    for loss in sorted(losses, key=lambda loss: loss.sighting.after - loss.sighting.before):
        by_class[loss.sighting.box.label].append(loss)
    return dict(sorted(by_class.items(), key=lambda item: len(item[1])))


def _close_ups(loss: Loss, outputs: Mapping[str, np.ndarray]) -> list[Picture]:
    box, before, after = loss.sighting
    height, width = outputs[INPUT].shape[:2]
    side = max(int(1.6 * max(box.width, box.height)), LEAST_CLOSE_UP)
    left = max(min(int(box.left + box.right - side) // 2, width - side), 0)
    top = max(min(int(box.top + box.bottom - side) // 2, height - side), 0)
    moved = Box(box.label, box.left - left, box.top - top, box.right - left, box.bottom - top)
    return [
        Picture.of(
            row,
            outputs[row][top : top + side, left : left + side],
            f"{int(100 * confidence) / 100:.2f}",  # Rounded up, a lost object could read 0.50.
            [Mark(moved, kind)],
            CLOSE_UP_SIDE,
        )
        for row, confidence, kind in [(INPUT, before, "found"), (loss.model, after, "lost")]
    ]
