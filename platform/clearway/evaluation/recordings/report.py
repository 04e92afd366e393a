"""Builds the page that `adapt` ends with."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from clearway.datasets.recordings.corrections import KINDS
from clearway.datasets.recordings.frames import Frame, evenly, read_frames
from clearway.datasets.recordings.site import Site
from clearway.evaluation.detection.boxes import Box
from clearway.evaluation.metrics import METRICS
from clearway.evaluation.pages import Mark, Picture, Viewer, render_page
from clearway.evaluation.recordings.cases import SIZE
from clearway.evaluation.recordings.painting import PaintingTest
from clearway.evaluation.recordings.proof import Proof
from clearway.evaluation.results import INPUT
from clearway.evaluation.scoring import Models
from clearway.evaluation.tables import glossary, score_tables

MOST_SHOWN, MOST_UNPAIRED = 8, 4


def report_page(
    proof: Proof, models: Models, frames: Sequence[Frame], site: Site, notes: Sequence[str]
) -> bytes:
    model, shipped = models
    names = {INPUT: "before", shipped: "shipped", model: "adapted"}
    tests = proof.checks.painting
    worst_return = max(tests, key=lambda t: max(t.returned[model], default=0), default=None)
    worst_object = min(tests, key=lambda t: min(t.gains[model], default=9), default=None)
    return render_page(
        "adapt.html",
        proof=proof,
        model=model,
        notes=notes,
        tables=score_tables(proof.summary) if proof.summary else [],
        glossary=glossary(proof.summary) if proof.summary else {},
        viewers=[*_scored(proof, models, names), *_unpaired(proof, models, names)],
        painting=[_wiped(worst_return, names), _pasted(worst_object, names)]
        if worst_return and worst_object
        else [],
        site=site,
        sorting={
            kind: [
                (number, frame, Picture.of(frame.name, frame.thumbnail, quality=70))
                for number, frame in enumerate(frames, 1)
                if frame.kind == kind
            ]
            for kind in KINDS
        },
    )


def _restored(rgb: np.ndarray, models: Models) -> dict[str, np.ndarray]:
    return {INPUT: rgb} | {row: restore(rgb) for row, restore in models.items()}


def _scored(proof: Proof, models: Models, names: Mapping[str, str]) -> Iterator[Viewer]:
    """From the frame that gains least over the shipped model to the one that gains most."""
    if (scores := proof.scores) is None:
        return
    ours, theirs = (scores.per_case(row, scores.metrics[0]) for row in models)
    least, *rest = np.argsort(ours - theirs).tolist()
    cases = list(scores.data.cases())
    for index in [least, *evenly(rest, MOST_SHOWN - 1)]:
        pictures, own = cases[index].read(), scores.cases[index].scores
        outputs = _restored(pictures.input, models)
        versions = [
            Picture.of(
                name,
                outputs[row],
                "\n".join(f"{METRICS[m].label} {METRICS[m].show(v)}" for m, v in own[row].items()),
            )
            for row, name in names.items()
        ]
        assert pictures.truth is not None
        note = "The fog is simulated." if proof.checks.data.simulated else ""
        yield Viewer(
            cases[index].name, [*versions, Picture.of("clear view", pictures.truth)], note, 0, 2
        )


def _unpaired(proof: Proof, models: Models, names: Mapping[str, str]) -> Iterator[Viewer]:
    chosen = evenly(proof.checks.data.unpaired, MOST_UNPAIRED)
    for frame, rgb in zip(chosen, read_frames(chosen, SIZE), strict=True):
        outputs = _restored(rgb, models)
        versions = [Picture.of(name, outputs[row]) for row, name in names.items()]
        yield Viewer(frame.name, versions, "Real fog with no clear view, so not scored.", 0, 2)


def _marks(boxes: Sequence[tuple[slice, slice]], texts: Sequence[str]) -> list[Mark]:
    return [
        Mark(Box("", across.start, down.start, across.stop, down.stop), "found", text)
        for (down, across), text in zip(boxes, texts, strict=True)
    ]


def _wiped(test: PaintingTest, names: Mapping[str, str]) -> Viewer:
    texts = {row: [f"{max(0, x):.0%} back" for x in each] for row, each in test.returned.items()}
    texts[INPUT] = ["wiped"] * len(test.landmarks)
    versions = [
        Picture.of(name, test.wiped[row], marks=_marks(test.landmarks, texts[row]))
        for row, name in names.items()
    ]
    return Viewer("Landmarks wiped out", versions, f"The boxes must stay empty. {test.name}", 0, 2)


def _pasted(test: PaintingTest, names: Mapping[str, str]) -> Viewer:
    gains = {INPUT: [1.0] * len(test.objects), **test.gains}
    versions = [
        Picture.of(
            name, test.pasted[row], marks=_marks(test.objects, [f"x{g:.1f}" for g in gains[row]])
        )
        for row, name in names.items()
    ]
    note = f"Each box has a faint boat, and its gain in contrast. {test.name}"
    return Viewer("Faint objects pasted in", versions, note, 1, 2)
